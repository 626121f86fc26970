// SPDX-License-Identifier: MIT
#include "tool/analysis/scope_options.h"

#include "shared/base/list.h"
#include "util/io.h"
#include "util/moment.h"
#include "util/spelling.h"

uint64_t first_event_time(struct trace *trace)
{
    trace_seek(trace, 0);

    const struct event *first = trace_next(trace);

    return first ? first->time : 0;
}

bool parse_time_in_trace(const char *text, struct trace *trace, uint64_t *time)
{
    struct amount_of_time amount;

    if (!parse_amount_of_time(text, 0, &amount) || amount.is_negative)
        return false;
    if (__builtin_add_overflow(amount.ns, *text == '+' ? first_event_time(trace) : 0, time))
        *time = UINT64_MAX;
    return true;
}

static bool parse_bound(const char *option, const char *text, struct trace *trace, uint64_t *time,
                        struct error *error)
{
    return !text || parse_time_in_trace(text, trace, time) ||
           fail(error, "%s: '%s' is not a time like 12.5, 12500ms or, from the first event, +2s",
                option, text);
}

bool place_from_request(struct place *place, const struct request *request, struct trace *trace,
                        struct error *error)
{
    struct error cause;

    *place = (struct place){.to = UINT64_MAX};
    if (!number_set_parse(&place->pids, request->pids, &cause))
        return fail(error, "--pid: %s", cause.message);
    if (!number_set_parse(&place->cpus, request->cpus, &cause))
        return fail(error, "--cpu: %s", cause.message);
    if (!parse_bound("--from", request->from, trace, &place->from, error) ||
        !parse_bound("--to", request->to, trace, &place->to, error))
        return false;
    if (place->from > place->to)
        return fail(error, "--from %s is later than --to %s", request->from, request->to);
    trace_seek(trace, place->from);
    return true;
}

static bool check_term(const char *term, const struct trace *trace, struct error *error)
{
    const char *name = term + (*term == '!');
    struct spelling spelling = {name, strlen(name)};
    struct error cause;

    if (selection_check_events(term, &cause))
        return true;
    if (trace_is_recording(trace))
        return fail(error, "-e: %s", cause.message);
    for (size_t id = 0; id <= trace->formats.highest; id++) {
        const struct format *format = trace->formats.by_id[id];

        if (!format || !format->foreign)
            continue;
        if (term_names_event(name, format))
            return true;
        spelling_consider(&spelling, format->name);
    }
    if (spelling.nearest)
        return fail(error, "-e: %s has no event '%s'; did you mean %s?", trace->path, name,
                    spelling.nearest);
    return fail(error, "-e: %s has no event or system '%s'; flyrec stat lists those that occur",
                trace->path, name);
}

bool check_events_against(const struct settings *settings, const struct trace *trace,
                          struct error *error)
{
    for (struct list list = {.rest = settings->text[SETTING_EVENTS]}; list_next(&list, ",");)
        if (!check_term(list.item, trace, error))
            return false;
    return true;
}

static bool is_whole_number(const char *text)
{
    return text && text[strspn(text, "+0123456789")] == '\0';
}

void diagnose_place(const struct place *place, const struct request *request, struct trace *trace,
                    uint64_t events)
{
    bool may_mean_seconds =
        is_whole_number(request->from) && place->from && place->from < NS_PER_MS;
    struct text start = {0};

    if (events && !may_mean_seconds)
        return;
    text_add_exact_moment(&start, first_event_time(trace));
    say("%sthe trace begins at %s%s",
        events ? "" : "no event is within the selected time, tasks and CPUs; ", text_string(&start),
        is_whole_number(request->from) || is_whole_number(request->to)
            ? "; a time without a point or a unit is in nanoseconds"
            : "");
    text_free(&start);
}
