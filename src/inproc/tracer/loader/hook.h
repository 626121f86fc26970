// SPDX-License-Identifier: MIT
/*
 * The dlsym hook, for programs that load their accelerator library at run time. dlsym's answer
 * depends on who calls it, so any look-up that is not flyrec's business jumps on to the next one.
 */
#pragma once

#include <stdbool.h>

typedef void *dlsym_fn(void *handle, const char *name);

/* The C library's dlsym. */
void *real_dlsym(void *handle, const char *name);

/* The one that the program would have called without flyrec, which may be another hook. */
void *next_dlsym(void *handle, const char *name);

/*
 * Called by hook_entry.S: the function to jump to, with the caller's arguments and return
 * address.
 */
dlsym_fn *hook_choose(void *handle, const char *name);

/* Whether two addresses are in the same shared object. */
bool same_module(const void *a, const void *b);

bool is_own_code(const void *address);

/* Keeps the shared object that holds `address` loaded for good. */
void pin_module(const void *address);

/* What the program would have bound `name` to without flyrec, in any scope; or NULL. */
void *find_next_definition(const char *name);
