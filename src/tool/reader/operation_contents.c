// SPDX-License-Identifier: MIT
/* Finds an operation's values and digests through an index, since it may have thousands. */
#include "tool/reader/operation.h"
#include "util/alloc.h"

#include <stdlib.h>

struct contents_entry {
    uint64_t launch; /* in a command buffer or a graph, the launch's command; otherwise 0 */
    uint64_t argument;
    const struct part *part;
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

/* The `launch` of a contents_entry for the launch or transfer with that id. */
static uint64_t key_of(const struct operation *operation, uint64_t command)
{
    return operation->command && event_is(operation->command, &command_schema) ? command : 0;
}

static void build_index(const struct operation *operation)
{
    struct contents_index *index = operation->contents;
    struct digest_event digest;
    struct values_event values;

    index->count = 0;
    index->is_built = true;
    for (const struct part *part = operation->parts; part; part = part->next) {
        struct contents_entry entry;

        if (event_is(&part->event, &digest_schema)) {
            event_decode(&part->event, &digest);
            entry =
                (struct contents_entry){key_of(operation, digest.launch), digest.argument, part};
        } else if (event_is(&part->event, &values_schema)) {
            event_decode(&part->event, &values);
            entry =
                (struct contents_entry){key_of(operation, values.launch), values.argument, part};
        } else {
            continue;
        }
        if (index->count == index->capacity) {
            index->capacity = max_u64(16, 2 * index->count);
            index->entries = xrealloc(index->entries, index->capacity * sizeof entry);
        }
        index->entries[index->count++] = entry;
    }
    if (index->count > 1)
        qsort(index->entries, index->count, sizeof *index->entries, compare_entries);
}

/* The next part for that launch and argument, or NULL. `*next` starts as SIZE_MAX. */
static const struct event *next_match(const struct operation *operation, uint64_t command,
                                      size_t argument, size_t *next)
{
    const struct contents_index *index = operation->contents;
    uint64_t launch = key_of(operation, command);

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
    return &index->entries[(*next)++].part->event;
}

bool operation_digest(const struct operation *operation, uint64_t launch, size_t argument,
                      unsigned when, struct digest_event *digest)
{
    size_t next = SIZE_MAX;

    for (const struct event *event; (event = next_match(operation, launch, argument, &next));) {
        if (!event_is(event, &digest_schema))
            continue;
        event_decode(event, digest);
        if (digest->launch == launch && digest->when == when)
            return true;
    }
    return false;
}

const struct values_event *operation_values(const struct operation *operation, uint64_t command,
                                            size_t argument, unsigned moments,
                                            struct values_event *values)
{
    size_t next = SIZE_MAX;

    for (const struct event *event; (event = next_match(operation, command, argument, &next));) {
        if (!event_is(event, &values_schema))
            continue;
        event_decode(event, values);
        if ((command == values->command || command == values->launch) && (values->when & moments))
            return values;
    }
    return NULL;
}
