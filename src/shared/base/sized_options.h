// SPDX-License-Identifier: MIT
/* Public structs of options whose first member, a size_t, holds the size of the struct. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* A larger size is taken for an uninitialised member, and the struct is not read. */
#define SIZED_OPTIONS_MAX_BYTES 4096

/*
 * Copies a caller's struct, which may come from an older or a newer header, into this release's.
 * As in libbpf, members that a shorter struct lacks become zero, and a longer struct is accepted
 * only if all the members unknown here are zero. Returns false, and leaves `known` unchanged, if
 * one is not, or if `given_size` cannot be the size of such a struct.
 */
static inline bool sized_options_copy(void *known, size_t known_size, const void *given,
                                      size_t given_size)
{
    if (given_size < sizeof(size_t) || given_size > SIZED_OPTIONS_MAX_BYTES)
        return false;
    for (size_t i = known_size; i < given_size; i++)
        if (((const char *)given)[i])
            return false;
    memset(known, 0, known_size);
    memcpy(known, given, given_size < known_size ? given_size : known_size);
    return true;
}
