// SPDX-License-Identifier: MIT
#include "intercept/library_lookup.h"

#include "base/affix.h"
#include "base/basics.h"
#include "intercept/hook.h"

#include <dlfcn.h>

bool library_hooks_symbol(const char *name)
{
    static const char *const entries[] = {
#define ENTRY(name) "flyrec_" #name,
#include "recorder/entries.def"
#undef ENTRY
    };

    if (!starts_with(name, "flyrec_"))
        return false;
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (strcmp(name, entries[i]) == 0)
            return true;
    return false;
}

void *library_dlsym(void *handle, const char *name)
{
    return next_dlsym(handle, name) ? next_dlsym(RTLD_DEFAULT, name) : NULL;
}
