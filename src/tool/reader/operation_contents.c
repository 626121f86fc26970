// SPDX-License-Identifier: MIT
/* Finds an operation's values and digests through an index, since it may have thousands. */
#include "tool/reader/lookup.h"
#include "tool/reader/operation.h"
#include "util/alloc.h"

#include <stdlib.h>

struct contents_entry {
    uint64_t launch; /* in a command buffer or a graph, the launch's command; otherwise 0 */
    uint64_t argument;
    const struct part *part;
    unsigned when;
};

static int compare_entries(const void *first, const void *second)
{
    const struct contents_entry *a = first, *b = second;

    if (a->launch != b->launch)
        return a->launch < b->launch ? -1 : 1;
    if (a->argument != b->argument)
        return a->argument < b->argument ? -1 : 1;
    return a->part->index < b->part->index ? -1 : 1;
}

static bool is_of_batch(const struct operation *operation)
{
    return operation->command && event_is(operation->command, &command_schema);
}

static void build_index(const struct operation *operation)
{
    struct contents_index *index = operation->contents;
    bool is_batch = is_of_batch(operation);

    index->count = 0;
    index->has_digests = false;
    index->is_built = true;
    for (const struct part *part = operation->parts; part; part = part->next) {
        const struct event *event = &part->event;

        if (!event_is(event, &digest_schema) && !event_is(event, &values_schema))
            continue;

        struct contents_entry entry = {.launch = is_batch ? named_number(event, "launch") : 0,
                                       .argument = (uint32_t)named_number(event, "argument"),
                                       .when = (uint16_t)named_number(event, "when"),
                                       .part = part};

        if (index->count == index->capacity) {
            index->capacity = max_u64(16, 2 * index->count);
            index->entries = xrealloc(index->entries, index->capacity * sizeof entry);
        }
        index->entries[index->count++] = entry;
        index->has_digests |= event_is(event, &digest_schema);
    }
    if (index->count > 1)
        qsort(index->entries, index->count, sizeof *index->entries, compare_entries);
}

/* The next part for that launch and argument, or NULL. `*next` starts as SIZE_MAX. */
static const struct contents_entry *next_match(const struct operation *operation, uint64_t command,
                                               size_t argument, size_t *next)
{
    const struct contents_index *index = operation->contents;
    uint64_t launch = is_of_batch(operation) ? command : 0;

    if (!index->is_built)
        build_index(operation);
    if (*next == SIZE_MAX) {
        size_t high = index->count;

        for (*next = 0; *next < high;) {
            const struct contents_entry *middle = &index->entries[(*next + high) / 2];

            if (middle->launch != launch ? middle->launch < launch : middle->argument < argument)
                *next = (*next + high) / 2 + 1;
            else
                high = (*next + high) / 2;
        }
    }
    if (*next == index->count || index->entries[*next].launch != launch ||
        index->entries[*next].argument != argument)
        return NULL;
    return &index->entries[(*next)++];
}

bool operation_digest(const struct operation *operation, uint64_t launch, size_t argument,
                      unsigned when, struct digest_event *digest)
{
    size_t next = SIZE_MAX;

    if (operation->contents->is_built && !operation->contents->has_digests)
        return false;
    for (const struct contents_entry *entry;
         (entry = next_match(operation, launch, argument, &next));) {
        if (entry->when != when || !event_is(&entry->part->event, &digest_schema))
            continue;
        event_decode(&entry->part->event, digest);
        if (digest->launch == launch)
            return true;
    }
    return false;
}

const struct values_event *operation_values(const struct operation *operation, uint64_t command,
                                            size_t argument, unsigned moments,
                                            struct values_event *values)
{
    size_t next = SIZE_MAX;

    for (const struct contents_entry *entry;
         (entry = next_match(operation, command, argument, &next));) {
        if (!(entry->when & moments) || !event_is(&entry->part->event, &values_schema))
            continue;
        event_decode(&entry->part->event, values);
        if (command == values->command || command == values->launch)
            return values;
    }
    return NULL;
}
