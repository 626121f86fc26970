// SPDX-License-Identifier: MIT
/*
 * dlsym for the functions of libflyrec. A program that opens the library by its path, as ctypes
 * does, must get the same recorder as code that is linked with it; see inproc/recorder/entries.def.
 */
#pragma once

#include <stdbool.h>

bool library_hooks_symbol(const char *name);

void *library_dlsym(void *handle, const char *name);
