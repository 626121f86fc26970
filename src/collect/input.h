// SPDX-License-Identifier: MIT
/* The bytes of a file or a pipe, without the holes of a sparse one, and unpacked if it is zstd. */
#pragma once

#include "util/text.h"

struct input {
    const char *path;
    int fd;
    bool seekable;
    uint64_t offset;
    char start[16]; /* the file's first bytes, as they are stored */
    void *decompressor;
    struct text packed;
    size_t packed_used;
    int problem; /* an errno; EBADMSG for compressed data that is damaged */
};

/* "-" is standard input. */
bool input_open(struct input *input, const char *path, struct error *error);

/* Fills `buffer`, unless the input ends or has a `problem`. A hole is shortened to `max_hole`. */
size_t input_read(struct input *input, char *buffer, size_t size, size_t max_hole);

void input_close(struct input *input);
