// SPDX-License-Identifier: MIT
/* The child process's work: runs one case, and compares its results with the captured ones. */
#pragma once
#include "tool/cases/capture/folder.h"
#include "tool/cases/replay/verdict.h"

_Noreturn void trial_run(const struct case_folder *folder, struct test_case *test,
                         const struct replay_options *options, struct verdict *verdict);
