// SPDX-License-Identifier: MIT
/*
 * Many libraries build a source once, keep its binary, and load that from then on. So when a
 * program asks for a binary, what its source said (shared/code/kernels/facts.h) is stored under the
 * binary's hash, in $XDG_CACHE_HOME/flyrec. Failures are silent: the facts are then unknown.
 */
#pragma once

#include "shared/base/basics.h"

/* `hash` is hash_bytes() of the binary. */
void binary_facts_store(uint64_t hash, const char *facts);

/* On the heap, or NULL. */
char *binary_facts_load(uint64_t hash);
