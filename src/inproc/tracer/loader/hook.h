// SPDX-License-Identifier: MIT
/*
 * The dlsym hook, for programs that load their accelerator library at run time. dlsym's answer
 * depends on its caller's address, so look-ups that flyrec ignores go on by a jump, not a call.
 */
#pragma once

#include <stdbool.h>

typedef void *dlsym_fn(void *handle, const char *name);

/* The C library's dlsym. */
void *real_dlsym(void *handle, const char *name);

/* The function that flyrec's own of that name wraps. `cache` starts as NULL, and keeps it. */
void *wrapped_function(const char *name, void **cache);

/* The dlsym that the program would have called without flyrec, which may be another hook. */
void *next_dlsym(void *handle, const char *name);

/* Returns the dlsym that hook_entry.S is to jump to, with the caller's return address intact. */
dlsym_fn *hook_choose(void *handle, const char *name);

/* Whether two addresses are in the same shared object. */
bool same_module(const void *a, const void *b);

bool is_own_code(const void *address);

/* Keeps the shared object that holds `address` from ever being unloaded. */
void pin_module(const void *address);

/* What the program would have bound `name` to without flyrec, in any scope; or NULL. */
void *find_next_definition(const char *name);
