// SPDX-License-Identifier: MIT
/* The allocations that a process uses by address, so that a pointer can be told from a number. */
#pragma once
#include "tracedat/event.h"
#include "util/map.h"

struct allocation {
    uint64_t address, bytes;
};

/* In order of address. All zero is empty. */
struct addresses {
    struct allocation *list;
    size_t count;
};

void addresses_add(struct addresses *addresses, struct allocation allocation);

/* The allocation that `pointer` is in, or just past the end of; or NULL. */
const struct allocation *addresses_find(const struct addresses *addresses, uint64_t pointer);

/*
 * Replaces each aligned pointer in `data` by a number that depends only on its offset in its
 * allocation, so that the data of two runs can be compared.
 */
void addresses_remove_from(const struct addresses *addresses, uint8_t *data, size_t size);

/* The live allocations of each process of a run. All zero is empty. */
struct address_book {
    struct map by_process, by_memory;
};

/* Takes `allocate` and `release` events. It skips blocks, which would hide their whole pool. */
void address_book_feed(struct address_book *book, const struct event *event);
const struct addresses *address_book_of(const struct address_book *book, uint32_t process);
void address_book_free(struct address_book *book);
