// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/stains.h"

#include "util/alloc.h"

#include <stdlib.h>

/* In an allocation with more stains than this, those of one group grow together. */
#define MAX_SEPARATE_STAINS 64

static void free_list(void *list)
{
    free(((struct stain_list *)list)->stains);
    free(list);
}

void stains_add(struct stains *stains, const struct stain *stain)
{
    struct stain_list *list = map_get(&stains->by_memory, stain->range.memory);

    if (!stain->range.memory)
        return;
    if (!list)
        map_set(&stains->by_memory, stain->range.memory, list = xzalloc(sizeof *list));
    for (size_t i = 0; i < list->count; i++) {
        struct stain *old = &list->stains[i];

        if (old->group == stain->group && old->is_faint == stain->is_faint &&
            (list->count >= MAX_SEPARATE_STAINS ||
             (old->range.start == stain->range.start && old->range.end == stain->range.end))) {
            old->range.start = min_u64(old->range.start, stain->range.start);
            old->range.end = max_u64(old->range.end, stain->range.end);
            old->host_reads = max_u64(old->host_reads, stain->host_reads);
            return;
        }
    }
    list->stains = xrealloc(list->stains, (list->count + 1) * sizeof *list->stains);
    list->stains[list->count++] = *stain;
}

void stains_clear(struct stains *stains, struct run_range range)
{
    struct stain_list *list = map_get(&stains->by_memory, range.memory);
    size_t kept = 0;

    if (!list)
        return;
    for (size_t i = 0; i < list->count; i++) {
        struct run_range *own = &list->stains[i].range;

        if (range.start <= own->start)
            own->start = max_u64(own->start, range.end);
        else if (range.end >= own->end)
            own->end = min_u64(own->end, range.start);
        if (own->start < own->end)
            list->stains[kept++] = list->stains[i];
    }
    list->count = kept;
    if (!kept) {
        free_list(list);
        map_set(&stains->by_memory, range.memory, NULL);
    }
}

const struct stain *stains_next(const struct stains *stains, struct run_range range,
                                const struct stain *after)
{
    const struct stain_list *list = map_get(&stains->by_memory, range.memory);

    for (size_t i = list && after ? (size_t)(after - list->stains) + 1 : 0; list && i < list->count;
         i++)
        if (list->stains[i].range.start < range.end && range.start < list->stains[i].range.end)
            return &list->stains[i];
    return NULL;
}

void stains_copy(struct stains *stains, struct run_range source, struct run_range target,
                 bool has_gaps)
{
    struct stain_list copied = {0};

    for (const struct stain *stain = NULL; (stain = stains_next(stains, source, stain));)
        *APPEND(copied.stains, copied.count) = *stain;
    if (!has_gaps)
        stains_clear(stains, target);
    for (size_t i = 0; i < copied.count; i++) {
        copied.stains[i].range = target;
        stains_add(stains, &copied.stains[i]);
    }
    free(copied.stains);
}

void stains_free(struct stains *stains)
{
    map_free(&stains->by_memory, free_list);
}
