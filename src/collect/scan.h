// SPDX-License-Identifier: MIT
/* Finds arenas in any file, at any offset, by the trailers of their pages. */
#pragma once

#include "collect/image.h"
#include "util/text.h"

struct scan {
    struct image image;
    bool is_arena_file;
    struct text others; /* "ID (pid N), ..." of the arenas that were passed over */
    int problem;        /* the errno that ended the reading early, or 0 */
};

/*
 * Makes the image of the arena whose id is `wanted`, in hexadecimal; or if that is NULL, of the
 * newest. Unless it fails, free the scan.
 */
bool scan_file(struct scan *scan, const char *path, const char *wanted, struct error *error);

void scan_free(struct scan *scan);
