// SPDX-License-Identifier: MIT
/* Decides which of a launch's outputs count as checked. */
#include "tool/analysis/nan/step.h"
#include "tool/reader/arguments.h"
#include "tool/reader/names.h"
#include "util/alloc.h"

#include <stdlib.h>

#define NAME_IN_ADVICE_MAX 60

uint64_t step_work_items(const struct step *step)
{
    struct grid grid = launch_grid(step->launch);
    uint64_t items = 1;

    for (size_t axis = 0; axis < grid.dimensions; axis++)
        items *= grid.global[axis];
    return items;
}

/* Whether the NaNs fill the start of the buffer, with an element for each work-item. */
static bool fills_grid(const struct step *step, const struct argument_use *use,
                       const struct tally *tally)
{
    size_t width = scalar_size(tally->scalar);

    return tally->first == 0 && tally->count == tally->last / width + 1 &&
           tally->count >=
               min_u64(step_work_items(step), (use->range.end - use->range.start) / width);
}

/*
 * Fresh memory may hold the NaNs of a buffer that was freed, and a launch that writes the same ones
 * again changes nothing. Returns false if the launch has no NaN that they could be.
 */
static bool adopt_stale_nans(const struct step *step, const struct sighting *stale)
{
    struct nan_flow *flow = step->flow;
    const struct kernel_signature *signature = flow->evidence.signature;
    struct nan_origin *own = nan_origins_find(&flow->origins, signature->program, signature->name);
    struct taint taint = step->carriers[SEVERITY_NAN][0].taint;

    if (!step->carrier_count[SEVERITY_NAN]) {
        if (!own || sighting_severity(&own->first.value) != SEVERITY_NAN)
            return false;
        taint = (struct taint){.origin = own, .source = own->first.value};
    }
    if (taint.source.tally.class != stale->tally.class)
        return false;
    taint.range = tally_range(&stale->tally);
    taint.base = stale->tally.base;
    memory_add_taint(memories_get(&flow->memories, step->event, stale->tally.memory), &taint);
    return true;
}

/* Looks at the NaNs that the launch left as they were. Returns a reason for doubt, or NULL. */
static const char *note_idle_nans(const struct step *step, const struct argument_use *use)
{
    struct nan_flow *flow = step->flow;
    struct tracked_memory *memory = step_memory(step, use->memory);

    if (memory) {
        free(memory->idle);
        memory->idle = NULL;
    }
    for (size_t i = use->after; i < use->end; i++) {
        const struct sighting *old = &flow->evidence.sightings[i];
        bool is_unwritten = old->tally.state == TALLY_UNWRITTEN;

        if (old->tally.state == TALLY_NEW || old->tally.is_guess || old->is_padding ||
            !(old->tally.class == VALUE_NAN ||
              (old->tally.class == VALUE_ODD_NAN && is_unwritten)) ||
            step_explains(step, old) || (is_unwritten && adopt_stale_nans(step, old)))
            continue;
        if (is_unwritten && fills_grid(step, use, &old->tally))
            return UNCLEARED_REASON;
        memory = memories_get(&flow->memories, step->event, old->tally.memory);
        if (memory->idle || !step->is_selected)
            continue;
        memory->idle = xzalloc(sizeof *memory->idle);
        *memory->idle = (struct idle_nan){.occurrence = step_occurrence_of_input(step, old),
                                          .program = flow->evidence.signature->program,
                                          .was_input = use->parameter.access == ACCESS_READ_WRITE};
    }
    return NULL;
}

/* Memory without a type waits for a later launch to give it one. */
static void note_untyped(const struct step *step, const struct argument_use *use)
{
    struct nan_flow *flow = step->flow;
    const char *kernel = flow->evidence.signature->name, *argument = use->parameter.name;
    const char *shown = kernel_short_name(kernel);
    /* The rest of a whole name is left to a star, from the first character that --type treats
     * apart. */
    size_t plain = strcmp(shown, kernel) != 0 && !strchr(shown, '\'')
                       ? strlen(shown)
                       : min_u64(strcspn(shown, ",<[]*?\\' "), NAME_IN_ADVICE_MAX);
    char *reason =
        xasprintf("its type is unknown%s; record with one, as in --type '%.*s%s:%s=float'",
                  flow->evidence.is_from_cache ? CACHED_REASON : "", (int)plain, shown,
                  shown[plain] ? "*" : "", argument);
    struct untyped_use untyped = {.caveat =
                                      caveats_reserve(&flow->unchecked, kernel, argument, reason),
                                  .offset = use->range.start,
                                  .first_launch = step->launch->number,
                                  .launches = 1};

    if (flow->evidence.is_from_cache)
        flow->cached_site = step->launch->site;
    if (use->memory >= 0)
        memory_add_untyped(memories_get(&flow->memories, step->event, use->memory), untyped);
    else
        caveat_count(untyped.caveat, untyped.first_launch, 1);
    free(reason);
}

void step_account_for_outputs(const struct step *step)
{
    struct nan_flow *flow = step->flow;
    bool has_listed_indirect[2] = {false, false};

    for_each_use(use, flow)
    {
        if (!use->writes)
            continue;

        const char *doubt =
            use->was_scanned && use->floats != FLOATS_NONE ? note_idle_nans(step, use) : NULL;
        const char *reason = use->unread ? use->unread : doubt;
        bool is_untyped = use->floats == FLOATS_UNKNOWN && !use->had_type;

        if (use->memory >= 0 && (use->unread || is_untyped))
            memories_get(&flow->memories, step->event, use->memory)->has_unseen_writer = true;
        if (!step->is_selected)
            continue;
        if (!reason && !is_untyped) {
            flow->checked += use->was_scanned && use->had_type;
            continue;
        }
        /* All the memory that pointers lead to has one name. It counts once as unread, and once as
         * untyped. */
        if (has_listed_indirect[reason != NULL])
            continue;
        has_listed_indirect[reason != NULL] = use->index >= flow->evidence.signature->count;
        if (reason)
            caveats_add(&flow->unchecked, flow->evidence.signature->name, step->launch->number,
                        use->parameter.name, reason);
        else
            note_untyped(step, use);
    }
}
