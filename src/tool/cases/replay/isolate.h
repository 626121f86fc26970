// SPDX-License-Identifier: MIT
/* Runs a case in a process of its own, so that it may crash or hang. */
#pragma once
#include "tool/cases/capture/folder.h"
#include "tool/cases/replay/verdict.h"

/* Always fills in the verdict: a case that is damaged, or cannot run, gets one too. */
void replay_case(const struct case_folder *folder, struct folder_case *entry,
                 const struct replay_options *options, struct verdict *verdict);
