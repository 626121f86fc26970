// SPDX-License-Identifier: MIT
#include "tool/analysis/nan/probes.h"

#include "util/alloc.h"

#define PROBE_MAX_BUFFERS 8

/* A process's newest launch, if it is an origin. */
struct candidate {
    struct nan_origin *origin; /* or NULL */
    size_t count;
    int64_t live[PROBE_MAX_BUFFERS];
};

void probes_add_launch(struct map *probes, const struct event *event,
                       const struct evidence *evidence, struct nan_origin *made)
{
    struct candidate *candidate = map_get(probes, event->owner.process);

    if (!candidate && made)
        made->at_start_up = true;
    if (!candidate)
        map_set(probes, event->owner.process, candidate = xzalloc(sizeof *candidate));
    if (candidate->origin && !candidate->count)
        candidate->origin->probes++;
    candidate->origin = evidence->use_count <= PROBE_MAX_BUFFERS ? made : NULL;
    candidate->count = 0;
    for (size_t i = 0; candidate->origin && i < evidence->use_count; i++)
        if (evidence->uses[i].memory != OBJECT_NONE)
            candidate->live[candidate->count++] = evidence->uses[i].memory;
}

void probes_add_release(struct map *probes, const struct event *event, int64_t memory)
{
    struct candidate *candidate = map_get(probes, event->owner.process);

    for (size_t i = candidate ? candidate->count : 0; i-- > 0;)
        if (candidate->live[i] == memory)
            candidate->live[i] = candidate->live[--candidate->count];
}
