// SPDX-License-Identifier: MIT
/* The files that one command reads and writes, so that none of its outputs replaces any of them. */
#pragma once

#include "util/string_map.h"

#include <sys/stat.h>

struct file_id {
    uint64_t device, inode;
};

/*
 * Start from a zeroed struct. Files are identified by inode, so links are recognised. The functions
 * accept NULL.
 */
struct file_uses {
    struct string_map roles; /* of the inputs, by struct file_id */
    struct written_file {
        char *path;        /* with links resolved; NULL for a descriptor or a pipe */
        struct file_id id; /* zero if the file does not exist */
        bool is_binary;
    } * outputs;
    size_t output_count;
};

/*
 * Notes an input, if it is a regular file. `role` completes "NAME is ...", and must last. False if
 * the file has been noted before.
 */
bool file_uses_read(struct file_uses *uses, const char *path, const char *role);

/* Like file_uses_read(), but a folder is accepted too, and covers the files in it. */
void file_uses_read_all(struct file_uses *uses, const char *path, const char *role);

/* The role of `path` if it is an input, or an existing file in an input folder; otherwise NULL. */
const char *file_uses_role(const struct file_uses *uses, const char *path);

/* Notes an output. False if it collides with another output, or with that output's NAME.old. */
bool file_uses_write(struct file_uses *uses, const char *path, bool is_binary);

void file_uses_free(struct file_uses *uses);
