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
        if (set->count == SCOPE_MAX_RANGES)
            return fail(error, "the list has more than %d items", SCOPE_MAX_RANGES);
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

bool scope_has_gap(const struct scope *scope, const struct event *event)
{
    return event->time >= scope->from && event->time <= scope->to &&
           has_number(&scope->cpus, event_cpu(event));
}

bool scope_has(const struct scope *scope, const struct event *event)
{
    return scope_has_gap(scope, event) && (has_number(&scope->pids, (uint64_t)event->owner.pid) ||
                                           has_number(&scope->pids, (uint64_t)event->owner.tid));
}
