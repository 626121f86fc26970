// SPDX-License-Identifier: MIT
#include "tool/reader/addresses.h"

#include "tool/reader/lookup.h"
#include "util/alloc.h"

#include <stdlib.h>

/* The number of allocations that start at or below `pointer`. */
static size_t rank(const struct addresses *addresses, uint64_t pointer)
{
    size_t low = 0, high = addresses->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (addresses->list[middle].address <= pointer)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void addresses_add(struct addresses *addresses, struct allocation allocation)
{
    size_t at = rank(addresses, allocation.address);

    if (!at || addresses->list[at - 1].address != allocation.address) {
        addresses->list = xrealloc(addresses->list, (addresses->count + 1) * sizeof allocation);
        memmove(&addresses->list[at + 1], &addresses->list[at],
                (addresses->count++ - at) * sizeof allocation);
        at++;
    }
    addresses->list[at - 1] = allocation;
}

const struct allocation *addresses_find(const struct addresses *addresses, uint64_t pointer)
{
    const struct allocation *last =
        addresses->count ? &addresses->list[addresses->count - 1] : NULL;

    if (!last || pointer < addresses->list[0].address || pointer > last->address + last->bytes)
        return NULL;

    const struct allocation *below = &addresses->list[rank(addresses, pointer) - 1];

    return pointer - below->address <= below->bytes ? below : NULL;
}

void addresses_remove_from(const struct addresses *addresses, uint8_t *data, size_t size)
{
    for (size_t at = 0; addresses->count && at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word = load_unsigned(data + at, sizeof word);
        const struct allocation *allocation = addresses_find(addresses, word);

        word = allocation ? ~(word - allocation->address) : word;
        memcpy(data + at, &word, sizeof word);
    }
}

void address_book_feed(struct address_book *book, const struct event *event)
{
    struct addresses *addresses = map_get(&book->by_process, event->owner.process);
    struct allocate_event allocation;
    struct release_event release;

    if (event_is(event, &allocate_schema)) {
        event_decode(event, &allocation);
        if (!memory_has_address(allocation.kind) || allocation.block)
            return;
        if (!addresses)
            map_set(&book->by_process, event->owner.process,
                    addresses = xzalloc(sizeof *addresses));
        addresses_add(addresses, (struct allocation){allocation.handle, allocation.bytes});
        map_set(&book->by_memory, object_key(event, allocation.memory), (void *)allocation.handle);
    } else if (addresses && event_is(event, &release_schema)) {
        event_decode(event, &release);

        uint64_t address = (uintptr_t)map_get(&book->by_memory, object_key(event, release.memory));
        size_t at = rank(addresses, address);

        map_set(&book->by_memory, object_key(event, release.memory), NULL);
        if (at && addresses->list[at - 1].address == address)
            memmove(&addresses->list[at - 1], &addresses->list[at],
                    (addresses->count-- - at) * sizeof *addresses->list);
    }
}

const struct addresses *address_book_of(const struct address_book *book, uint32_t process)
{
    static const struct addresses none;
    const struct addresses *addresses = map_get(&book->by_process, process);

    return addresses ? addresses : &none;
}

static void free_addresses(void *data)
{
    free(((struct addresses *)data)->list);
    free(data);
}

void address_book_free(struct address_book *book)
{
    map_free(&book->by_process, free_addresses);
    map_free(&book->by_memory, NULL);
}
