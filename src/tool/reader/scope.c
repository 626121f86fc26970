// SPDX-License-Identifier: MIT
#include "tool/reader/scope.h"

#include "shared/base/list.h"

bool number_set_parse(struct number_set *set, const char *text, struct error *error)
{
    for (struct list list = {.rest = text}; list_next(&list, ","); set->count++) {
        const char *at = list.item;
        uint64_t first = 0, last;
        bool sound = take_number(&at, &first);

        last = first;
        if (sound && *at == '-' && at++)
            sound = take_number(&at, &last);
        if (!sound || *at || first > last)
            return fail(error, "'%s' is not N or N-M", list.item);
        if (set->count == PLACE_MAX_RANGES)
            return fail(error, "the list has more than %d items", PLACE_MAX_RANGES);
        set->ranges[set->count].first = first;
        set->ranges[set->count].last = last;
    }
    return !text || set->count || fail(error, "the list is empty");
}

static bool has_number(const struct number_set *set, uint64_t number)
{
    for (size_t i = 0; i < set->count; i++)
        if (number >= set->ranges[i].first && number <= set->ranges[i].last)
            return true;
    return !set->count;
}

bool place_has_gap(const struct place *place, const struct event *event)
{
    return event->time >= place->from && event->time <= place->to &&
           has_number(&place->cpus, event_cpu(event));
}

bool place_has(const struct place *place, const struct event *event)
{
    return place_has_gap(place, event) && (has_number(&place->pids, (uint64_t)event->owner.pid) ||
                                           has_number(&place->pids, (uint64_t)event->owner.tid));
}
