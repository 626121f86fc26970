// SPDX-License-Identifier: MIT
#include "tool/analysis/check/sendings.h"

#include "util/alloc.h"

#include <stdlib.h>

static void add(struct sendings *sendings, const struct work *work, struct extent bytes)
{
    struct history_search writers;

    if (!sendings->ring)
        sendings->ring = xzalloc(SENDINGS_MAX * sizeof *sendings->ring);

    struct sending *sending = &sendings->ring[sendings->count++ % SENDINGS_MAX];

    if (sending->by.id)
        order_count_references(sendings->order, (int64_t)sending->by.id, -1);
    history_search(&buffers_get(sendings->buffers, OBJECT_NONE)->writes, sendings->order, bytes,
                   &writers);
    *sending = (struct sending){.by = work->by,
                                .bytes = bytes,
                                .is_explained = writers.count || sendings->holds_host_writes};
}

/* The tracer itself stops following bytes that a later transfer is given by their address. */
static void note_write(struct sendings *sendings, const struct access *access)
{
    sendings->holds_host_writes = true;
    for (size_t i = 0; access->named != OBJECT_NONE && i < min_u64(sendings->count, SENDINGS_MAX);
         i++)
        sendings->ring[i].is_explained |= overlap(sendings->ring[i].bytes, access->bytes);
}

bool sendings_feed(struct sendings *sendings, const struct work *work)
{
    const struct access *first = work->accesses;
    bool sends = work->count && !work->is_launch && !(work->by.flags & COMMAND_BLOCKING) &&
                 first->named == OBJECT_NONE && !first->writes;

    sendings->holds_host_writes &= sendings->order->held != 0;
    if (sends)
        add(sendings, work, first->bytes);
    for (const struct access *access = first; access < first + work->count; access++)
        if (access->memory == OBJECT_NONE && access->writes)
            note_write(sendings, access);
    return sends;
}

void sendings_judge_change(struct sendings *sendings, uint64_t command)
{
    if (!order_is_pending(sendings->order, (int64_t)command))
        return;
    for (size_t age = 1; age <= min_u64(sendings->count, SENDINGS_MAX); age++) {
        const struct sending *sending = &sendings->ring[(sendings->count - age) % SENDINGS_MAX];

        if (sending->by.id != command)
            continue;
        if (!sending->is_explained)
            flaws_add(
                sendings->buffers->flaws,
                &(struct flaw){.cause = CAUSE_SOURCE_CHANGED,
                               .doubt = sendings->runs_host_code ? DOUBT_HOST_CODE : DOUBT_NONE,
                               .is_hint = sendings->runs_host_code,
                               .commands[1] = sending->by,
                               .memory = OBJECT_NONE,
                               .bytes = sending->bytes});
        return;
    }
}

void sendings_free(struct sendings *sendings)
{
    free(sendings->ring);
}
