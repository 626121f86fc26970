// SPDX-License-Identifier: MIT
#include "util/demangle.h"

#include "util/alloc.h"

#include <dlfcn.h>

typedef char *demangler_fn(const char *symbol, char *buffer, size_t *size, int *status);

/* Where there are C++ programs there is their library, and elsewhere flyrec need not have it. */
char *demangle(const char *symbol)
{
    static demangler_fn *demangler;
    bool is_mangled = strncmp(symbol, "_Z", 2) == 0;

    if (is_mangled && !demangler) {
        void *library = dlopen("libstdc++.so.6", RTLD_LAZY);

        demangler = library ? (demangler_fn *)dlsym(library, "__cxa_demangle") : NULL;
    }

    char *name = is_mangled && demangler ? demangler(symbol, NULL, NULL, NULL) : NULL;

    return name ? name : xstrdup(symbol);
}
