// SPDX-License-Identifier: MIT
/* Finds arenas and the kernel's traces in any file, at any offset, by their pages' trailers. */
#pragma once

#include "tool/collect/kernel/load.h"
#include "util/text.h"

struct scan {
    struct image image;
    struct kernel_load kernel; /* used instead of `image`, if it has pages */
    bool is_truncated;
    bool is_arena_file;
    struct text others; /* "ID (pid N), ..." of what was passed over */
    int problem;        /* the errno that ended the reading early, or 0 */
};

/*
 * Takes the arena, or the load of flyrec.ko, whose id is `wanted` in hexadecimal. If that is NULL,
 * it takes the newest load; or if that has no traces, the newest arena. Unless it fails, free it.
 */
bool scan_file(struct scan *scan, const char *path, const char *wanted, struct error *error);

void scan_free(struct scan *scan);
