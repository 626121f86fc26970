// SPDX-License-Identifier: MIT
/* Finds the program to run, and anything that would stop the tracer from loading into it. */
#pragma once

#include "shared/base/basics.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* Searches PATH as a shell does. On the heap; or NULL, with the exit status to use. */
char *executable_find(const char *name, int *status, struct error *error);

/* Why LD_PRELOAD will not reach it ("is statically linked"), or NULL. */
const char *executable_obstacle(const char *path);
