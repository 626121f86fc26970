// SPDX-License-Identifier: MIT
/*
 * The executable or library that holds a return address. Nothing here takes a lock of the loader,
 * since a forked child may have inherited it from a thread that it does not have.
 */
#pragma once

#include "shared/base/basics.h"

#include <limits.h>

struct native_module {
    const char *name;     /* as it was loaded, so perhaps relative; "" for the program itself */
    const void *start;    /* of its mappings */
    uintptr_t bias;       /* what was added to the file's addresses */
    struct span build_id; /* empty if it has none */
};

/* False if the address is in none, as with a JIT compiler's code. */
bool native_module_at(const void *address, struct native_module *module);

/* Returns an absolute path if there is one, which may be in `buffer`. */
const char *native_module_path(const struct native_module *module, char buffer[static PATH_MAX]);

/* The number of calls of dlclose(). After one, an address may be in another module. */
extern uint64_t native_module_closes;
