// SPDX-License-Identifier: MIT
/*
 * lib/flyrec-runner is the only part of flyrec, outside traced programs, that opens a driver.
 *
 * The loader gives a driver whichever library of a name is in the process already. The command has
 * many, down to libstdc++, and a driver that brings a newer one of its own would then fail to load.
 * So the runner is linked with the C library alone.
 */
#pragma once

#include "shared/base/basics.h"

#define RUNNER_NAME "flyrec-runner"

/* The first argument that makes it print what devices_list() gives. The other one is "replay". */
#define RUNNER_LIST_DEVICES "devices"

/* Replaces this process with the runner. It returns only if that fails. */
void runner_exec(char *const argv[], struct error *error);
