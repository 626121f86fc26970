// SPDX-License-Identifier: MIT
/* The compiler's demangler, from libsupc++.a. That one object of it needs libc alone. */
#pragma once

#include <stddef.h>
#include <string.h>

#define DEMANGLE_MAX_SYMBOL 1024

/* Gives the text to `take`, and uses no heap. Returns 0 on success. */
int demangle_in_pieces(const char *symbol, void (*take)(const char *, size_t, void *),
                       void *context) __asm__("__gcclibcxx_demangle_callback");

char *cxa_demangle(const char *symbol, char *buffer, size_t *size,
                   int *status) __asm__("__cxa_demangle");

/* The caller frees the result. NULL unless `symbol` is a C++ symbol of up to 1,024 characters. */
static inline char *demangled(const char *symbol)
{
    return strncmp(symbol, "_Z", 2) == 0 ? cxa_demangle(symbol, NULL, NULL, NULL) : NULL;
}
