// SPDX-License-Identifier: MIT
/*
 * The bytes of a file or a pipe, without the holes of a sparse one, and unpacked if it is zstd. Of
 * a compressed kdump file, the pages of memory that it holds.
 */
#pragma once

#include "util/text.h"

struct input {
    const char *path;
    int fd;
    bool seekable;
    uint64_t offset;
    char start[16]; /* the file's first bytes, as they are stored */
    char ahead[16]; /* the first bytes to return, which were read to detect the format */
    size_t ahead_bytes;
    struct kdump *kdump;
    uint64_t promised; /* the size that its ELF headers give it */
    uint64_t yielded;
    bool is_cut;
    void *decompressor;
    struct text packed;
    size_t packed_used;
    int problem; /* an errno; EBADMSG for compressed data that is damaged */
};

/* "-" is standard input. */
bool input_open(struct input *input, const char *path, struct error *error);

/* Fills `buffer`, unless the input ends or has a `problem`. A hole is shortened to `max_hole`. */
size_t input_read(struct input *input, char *buffer, size_t size, size_t max_hole);

/* After the end of the input: whether its headers describe more than could be read. */
bool input_is_truncated(const struct input *input);

void input_close(struct input *input);
