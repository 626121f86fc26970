// SPDX-License-Identifier: MIT
/*
 * Tries each format in a child process before this process parses it. On bad input libtraceevent's
 * parser dereferences NULL, divides by zero and frees memory twice, in too many ways to foresee.
 * One child serves many formats, and is replaced after a parse that may have corrupted its heap.
 */
#pragma once

#include "tracedat/print_guard.h"

#include <sys/types.h>

/* A zeroed struct has no child yet. */
struct trial_parser {
    pid_t child;
    int socket;
};

enum trial_result {
    TRIAL_SAFE,      /* the text may be parsed, and print_guard_add_event() will accept it */
    TRIAL_BAD_PRINT, /* libtraceevent rejects the `print fmt`, on a path that is not safe to repeat
                      */
    TRIAL_DAMAGED,
    TRIAL_UNUSABLE, /* no sign of damage: a constant divisor is unknown, or no child could start */
};

#define TRIAL_MAX_BYTES (64u << 10)

/* The child works on its copy of `tep` and `guard`. Parse each safe text, to stay in step with it.
 */
enum trial_result trial_parse(struct trial_parser *parser, struct tep_handle *tep,
                              struct print_guard *guard, const char *system, struct span text);

/* Ends the child, if there is one, and returns its wait status. */
int trial_parser_stop(struct trial_parser *parser);
