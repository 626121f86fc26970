// SPDX-License-Identifier: MIT
#include "tool/reader/variants.h"

#include "util/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

static uint32_t *counter_in(struct string_map *map, const char *key)
{
    if (!string_map_get(map, key))
        string_map_set(map, key, xzalloc(sizeof(uint32_t)));
    return string_map_get(map, key);
}

static void assign_number(struct variants *variants, uint64_t id,
                          const struct kernel_signature *signature)
{
    char *identity = xasprintf("%" PRIx64 " %s", signature->program,
                               signature->symbol ? signature->symbol : signature->name);
    uint32_t *number = counter_in(&variants->by_identity, identity);

    if (!*number)
        *number = ++*counter_in(&variants->counts, signature->name);
    map_set(&variants->by_signature, id, number);
    free(identity);
}

static int by_id(const void *first, const void *second)
{
    const struct map_slot *a = first, *b = second;

    return (a->key > b->key) - (a->key < b->key);
}

/* Numbers all the signatures that are new, including those that are never asked about. */
static void catch_up(struct variants *variants, const struct catalog *catalog)
{
    struct map_slot *added = xzalloc(catalog->signatures.count * sizeof *added);
    size_t count = 0;

    map_for_each (slot, &catalog->signatures)
        if (!map_get(&variants->by_signature, slot->key))
            added[count++] = *slot;
    qsort(added, count, sizeof *added, by_id);
    for (size_t i = 0; i < count; i++)
        assign_number(variants, added[i].key, added[i].value);
    free(added);
}

uint32_t variant_of(struct variants *variants, const struct catalog *catalog, uint32_t signature)
{
    const uint32_t *number = map_get(&variants->by_signature, signature);

    if (!number && catalog_signature(catalog, signature)) {
        catch_up(variants, catalog);
        number = map_get(&variants->by_signature, signature);
    }
    return number ? *number : 0;
}

void text_add_variant(struct text *out, uint32_t variant)
{
    if (variant > 1)
        text_printf(out, " (variant %" PRIu32 ")", variant);
}

void variants_free(struct variants *variants)
{
    map_free(&variants->by_signature, NULL);
    string_map_free(&variants->by_identity, free);
    string_map_free(&variants->counts, free);
}
