// SPDX-License-Identifier: MIT
/*
 * Preprocesses a build's source. A condition that only the compiler can decide, such as
 * `#ifdef cl_khr_fp64`, is assumed to be false in one pass and true in another, so that one of the
 * passes sees what the compiler saw.
 */
#pragma once

#include "shared/code/kernels/scan.h"
#include "shared/code/source/files.h"

/* The most undecided conditions that one pass may meet. */
#define MAX_ASSUMPTIONS 16

/* Starts zeroed, with `scan` and `compilation` set. */
struct preprocessor {
    struct source_scan *scan;
    const struct compilation *compilation;
    /* Private: */
    struct macros options;
    struct source_files *files;
    struct resolved_include *includes;
    size_t include_count, include_capacity;
    struct scanned_file *scanned; /* in the order of `files` */
    struct open_file *file;
    bool met_error;
    struct assumption {
        uint64_t condition; /* a hash of its text */
        bool holds;
    } assumptions[MAX_ASSUMPTIONS];
    size_t assumption_count;
};

/*
 * Makes one pass. Returns false if it meets an #error, since the compiler then saw something else.
 * Abandons the scan at what it cannot follow, such as a header that is not found.
 */
bool preprocess(struct preprocessor *preprocessor, struct lexemes *out);

/* Changes the assumptions for the next pass. False once every combination has been tried. */
bool preprocessor_assume_next(struct preprocessor *preprocessor);

void preprocessor_free(struct preprocessor *preprocessor);
