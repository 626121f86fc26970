// SPDX-License-Identifier: MIT
/* The misuses of `flyrec check`, as warnings in the live view. */
#pragma once

#include "tool/reader/analysis.h"

/*
 * Prints a `warning:` line for the first misuse of each group, as soon as its call has returned. It
 * leaves out hints, and the misuses that only digests show. Its memory is bounded: it forgets the
 * run's objects and commands after every MISUSE_MAX_CALLS calls, and wherever events were lost.
 *
 * At the end it warns of reads that nothing waited for and of mappings that are still open, unless
 * reader->lacks has LACKS_END, or the caller has set `was_killed`.
 */
extern const struct analysis misuse_warnings_analysis;

#define MISUSE_MAX_CALLS 100000

/* The beginning of the analysis's state. */
struct misuse_warnings {
    bool was_killed; /* the program did not end where it meant to */
};
