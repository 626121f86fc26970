// SPDX-License-Identifier: MIT
/* Says why a result is empty or doubtful, and what to try next. */
#pragma once

#include "model/catalog.h"

/* For a run, or a trace, without a single accelerator call or without a platform. */
void diagnose_emptiness(const struct catalog *catalog, const char *program);

/*
 * `launches` passed the selection. Returns false if the user has named a kernel that is not
 * there.
 */
bool diagnose_selection(const struct catalog *catalog, const struct settings *settings,
                        uint64_t launches);

/* For what is asked of a trace but was not recorded. `calls` passed the selection. */
void diagnose_recording(const struct catalog *catalog, const struct settings *settings,
                        uint64_t calls);

void diagnose_loss(const struct catalog *catalog);
