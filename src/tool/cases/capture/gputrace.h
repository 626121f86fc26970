// SPDX-License-Identifier: MIT
/*
 * gpuTrace's layout: kernel_test_data/KERNEL/[PREFIX_]LAUNCH/ holds problem_size, and the plain
 * bytes of each argument in NAME.in and NAME.out. It has no program, and no types.
 */
#pragma once
#include "tool/cases/capture/folder.h"
#include "util/file_uses.h"

#define GPUTRACE_FOLDER "kernel_test_data"

/* Adds the cases at or under the folder's root. */
void gputrace_find_cases(struct case_folder *folder);

/* Why the layout cannot hold the case, or NULL. */
const char *gputrace_obstacle(const struct test_case *test);

/* Writes the case under `target`. Returns its folder, which the caller frees; NULL on failure. */
char *gputrace_write(const struct case_folder *folder, const struct folder_case *entry,
                     const char *target, struct file_uses *files, struct error *error);
