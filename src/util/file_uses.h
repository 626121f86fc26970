// SPDX-License-Identifier: MIT
/* The files that one command reads and writes, so that none of its outputs replaces any of them. */
#pragma once

#include "util/string_map.h"

#include <sys/stat.h>

struct file_id {
    uint64_t device, inode;
};

/* Zero it. Files are known by their inodes, so no link hides one. The functions take NULL too. */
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

/* The same, but a folder counts too, and stands for the files that are in it. */
void file_uses_read_all(struct file_uses *uses, const char *path, const char *role);

/* Its role if that is an input, or is there in a folder that is one; otherwise NULL. */
const char *file_uses_role(const struct file_uses *uses, const char *path);

/* Notes an output. False if it would replace or spoil another, or the older file of another. */
bool file_uses_write(struct file_uses *uses, const char *path, bool is_binary);

void file_uses_free(struct file_uses *uses);
