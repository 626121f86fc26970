// SPDX-License-Identifier: MIT
/* Splitting, resolving and comparing paths. A returned `char *` is on the heap. */
#pragma once

#include <stdbool.h>

#define OLD_SUFFIX ".old" /* added to the name of a file that an output replaces */

/* What follows the last slash, in the same string. */
const char *path_name(const char *path);

/* The folder that contains `path`. */
char *path_folder(const char *path);

/* Absolute, with links resolved as far as the path exists. */
char *path_resolve(const char *path);

/* Whether two paths, which need not exist, name one file. Devices and pipes never count. */
bool path_is_same_file(const char *a, const char *b);

/* The descriptor that "-", /dev/stdout, /dev/stderr or /dev/fd/N stands for in an output; or -1. */
int path_descriptor(const char *path);

/* Whether writing to that name is writing to the file, pipe or socket that `fd` is open on. */
bool path_shares_stream(const char *path, int fd);
