// SPDX-License-Identifier: MIT
#include "inproc/tracer/values/recycling.h"

#include "shared/base/basics.h"

#include <stdlib.h>

#define SMALLEST 64u
#define SIZES 15 /* each is twice the one before */
/* A shelf keeps so many bytes, or so many blocks if that is more. */
#define SHELF_BYTES (512u << 10)
#define SHELF_BLOCKS 8

struct spare {
    struct spare *next;
};

/* Nobody waits for a shelf, so one that was in use at a fork is merely of no use to the child. */
static struct OWN_CACHE_LINE shelf {
    bool is_in_use;
    size_t count;
    struct spare *first;
} shelves[SIZES];

static unsigned shelf_for(size_t size)
{
    return size <= SMALLEST ? 0 : 64 - (unsigned)__builtin_clzll((size - 1) / SMALLEST);
}

static bool try_shelf(struct shelf *shelf)
{
    /* Pairs with the release in leave_shelf(). */
    return !__atomic_exchange_n(&shelf->is_in_use, true, __ATOMIC_ACQUIRE);
}

static void leave_shelf(struct shelf *shelf)
{
    /* Pairs with the acquire in try_shelf(). */
    __atomic_store_n(&shelf->is_in_use, false, __ATOMIC_RELEASE);
}

void *recycled_malloc(size_t size)
{
    unsigned index = shelf_for(size);
    struct spare *spare = NULL;

    if (index >= SIZES)
        return malloc(size);

    struct shelf *shelf = &shelves[index];

    if (try_shelf(shelf)) {
        if ((spare = shelf->first)) {
            shelf->first = spare->next;
            shelf->count--;
            __builtin_prefetch(shelf->first, 1);
        }
        leave_shelf(shelf);
    }
    return spare ? spare : malloc(SMALLEST << index);
}

void recycled_free(void *block, size_t size)
{
    unsigned index = shelf_for(size);
    struct spare *spare = block;

    if (spare && index < SIZES && try_shelf(&shelves[index])) {
        struct shelf *shelf = &shelves[index];

        if (shelf->count < max_u64(SHELF_BYTES / SMALLEST >> index, SHELF_BLOCKS)) {
            spare->next = shelf->first;
            shelf->first = spare;
            shelf->count++;
            spare = NULL;
        }
        leave_shelf(shelf);
    }
    free(spare);
}
