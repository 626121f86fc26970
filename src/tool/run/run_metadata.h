// SPDX-License-Identifier: MIT
/* The metadata that describes a run: its command line, environment, configuration and end. */
#pragma once

#include "tool/run/config.h"
#include "tool/run/launch.h"
#include "tracedat/metadata.h"

/* `config` is NULL without --config-file and --max-size; `path` is the file or NULL. */
void run_metadata_add(struct metadata *metadata, const struct launch *launch,
                      const struct config *config, const char *path);

/* Prints the configuration in effect to standard error, as a run with --config-file does. */
void run_metadata_echo(const struct config *config, const struct settings *settings);
