// SPDX-License-Identifier: MIT
#include "shared/code/image/unpack.h"

#include <dlfcn.h>

#define LZ4_LONG 15
#define LZ4_MIN_MATCH 4

/* A length of LZ4_LONG goes on in the following bytes, up to the first below 255. */
static size_t whole_length(size_t length, const uint8_t **at, const uint8_t *end)
{
    for (bool more = length == LZ4_LONG; more && *at < end; more = *(*at)++ == 255)
        length += **at;
    return length;
}

bool unpack_lz4(struct span packed, uint8_t *to, size_t size)
{
    const uint8_t *at = packed.data, *end = at ? at + packed.size : at;
    size_t done = 0;

    while (at < end) {
        unsigned token = *at++;
        size_t length = whole_length(token >> 4, &at, end);

        if (length > (size_t)(end - at) || length > size - done)
            return false;
        memcpy(to + done, at, length);
        at += length;
        done += length;
        if (done == size || end - at < 2)
            break;

        size_t distance = load_unsigned(at, 2);

        at += 2;
        length = whole_length(token & LZ4_LONG, &at, end) + LZ4_MIN_MATCH;
        if (!distance || distance > done || length > size - done)
            return false;
        for (; length; length--, done++)
            to[done] = to[done - distance];
    }
    return done == size;
}

bool unpack_zstd(struct span packed, uint8_t *to, size_t size)
{
    void *library = dlopen("libzstd.so.1", RTLD_LAZY | RTLD_LOCAL);
    size_t (*decompress)(void *, size_t, const void *, size_t) =
        library ? dlsym(library, "ZSTD_decompress") : NULL;
    bool whole = decompress && decompress(to, size, packed.data, packed.size) == size;

    if (library)
        dlclose(library);
    if (!decompress)
        dlerror();
    return whole;
}
