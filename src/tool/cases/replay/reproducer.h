// SPDX-License-Identifier: MIT
/*
 * Writes a case as a C program that needs only its API, with its kernel and its buffers beside it.
 */
#pragma once

#include "tool/cases/capture/folder.h"
#include "tool/cases/replay/verdict.h"
#include "util/file_uses.h"

/* Returns its folder under `target`, on the heap; or NULL. */
char *reproducer_write(const struct case_folder *folder, const struct folder_case *entry,
                       const struct replay_options *options, const char *target,
                       struct file_uses *files, struct error *error);

/* The rest is for the back ends. In the code, argument N's memory is the variable mN. */

struct reproducer {
    const struct case_folder *folder;
    const struct test_case *test;
    const struct replay_options *options;
    char *path;
    struct text code;
    struct file_uses *files;
    struct error *error;
};

/* Up to the call of open_device() in main(). */
void reproducer_add_opening(struct reproducer *to, const char *build, const char *definitions,
                            const char *prelude);

/* The calls of fill() and of expect(), with their files. */
bool reproducer_add_inputs(struct reproducer *to);
bool reproducer_add_checks(struct reproducer *to);

/* Only an array has a `head`. */
bool reproducer_put_file(const struct reproducer *to, const char *name, struct span head,
                         struct span body);

/* Nothing from a case gets into the code but through these, add_safe_name(), or as a number. */
void code_add_literal(struct text *out, const char *string);
void code_add_bytes(struct text *out, const struct text *bytes);

/* Closes the call that sets an argument, and names it in a comment. */
void code_end_setting(struct text *out, const struct case_argument *argument);
