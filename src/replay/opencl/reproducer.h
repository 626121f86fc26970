// SPDX-License-Identifier: MIT
/*
 * Writes a case as a C program that needs only OpenCL, with its kernel and its buffers beside it.
 */
#pragma once
#include "capture/folder.h"
#include "replay/verdict.h"

/* Returns its folder under `target`, on the heap; or NULL. */
char *reproducer_write(const struct case_folder *folder, const struct folder_case *entry,
                       const struct replay_options *options, const char *target,
                       struct error *error);
