// SPDX-License-Identifier: MIT
/* What a trace says of the run that it is of. */
#pragma once

#include "tool/run/config.h"
#include "tool/run/launch.h"
#include "tracedat/metadata.h"

/* `config` is NULL without --config-file, whose name is `path`. */
void run_metadata_add(struct metadata *metadata, const struct launch *launch,
                      const struct config *config, const char *path);

/* Says on standard error what is in effect, as the start of a run with --config-file does. */
void run_metadata_echo(const struct config *config, const struct settings *settings);
