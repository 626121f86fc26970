// SPDX-License-Identifier: MIT
/*
 * Gives the program wrappers for the functions that it looks up, by dlsym or by
 * clGetExtensionFunctionAddress*. Where there is no wrapper it gets the real function, and the
 * trace says so, since the program can then do things that the trace does not show.
 */
#pragma once

#include <stdbool.h>

/* The dlsym hook's part for OpenCL. */
bool opencl_hooks_symbol(void *handle, const char *name);
void *opencl_dlsym(void *handle, const char *name);

/* Whether this process has been given a function that is not traced. */
bool lookup_has_given_untraced(void);
