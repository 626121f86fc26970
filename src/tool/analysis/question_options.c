// SPDX-License-Identifier: MIT
#include "tool/analysis/question.h"

#include "shared/base/list.h"
#include "shared/events/levels.h"
#include "shared/settings/quantities.h"
#include "tool/options/common_options.h"
#include "util/io.h"
#include "util/spelling.h"

static bool check_list(const char *list, struct error *error)
{
    return list_fits(list, ",") ||
           fail(error, "an item of a list is longer than %d characters", LIST_ITEM_MAX);
}

static bool check_levels(const char *levels, struct error *error)
{
    struct error cause;

    return check_list(levels, error) &&
           (levels_check(levels, &cause) || fail(error, "--level: %s", cause.message));
}

// clang-format off
const struct option_row scope_options[] = {
    /* The terms may name the trace's own events, so check_term() looks at them once that is open. */
    EVENTS_OPTIONS(events_rewrite_of_trace, events_rewrite_set_of_trace,
                   LIST_IN(struct invocation, settings.text[SETTING_EVENTS])),
    {"from", 0, "TIME", TEXT_IN(struct question, from),
     .help = "only from this time: 12.5 (seconds), 12500ms, or +2s from\nthe first event; a whole number is nanoseconds"},
    {"to", 0, "TIME", TEXT_IN(struct question, to), .help = "only up to this time"},
    {"cpu", 0, "N[-M],...", LIST_IN(struct question, cpus), .help = "only these CPUs; in a recording, these streams"},
    {"pid", 'p', "N[-M],...", LIST_IN(struct question, pids), .help = "only these processes or threads"},
    {0}};

const struct option_row level_option[] = {
    {"level", 0, "[NAME=]N,...", LIST_IN(struct question, messages.levels), .check = check_levels,
     .help = "of channels' events, only those up to this level"}, {0}};

const struct option_row channel_option[] = {
    {"channel", 0, "GLOB,...", OPTION_LIST, .check = check_list,
     .help = "of channels' events, only those of these"}, {0}};

const struct option_row parse_file_option[] = {
    {"parse-file", 0, "FILE", OPTION_TEXT, .help = "write the text of a trace that is read to FILE"}, {0}};
// clang-format on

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

static bool parse_scope(struct scope *scope, const struct question *question, struct trace *trace,
                        struct error *error)
{
    struct error cause;

    if (!number_set_parse(&scope->pids, question->pids, &cause))
        return fail(error, "--pid: %s", cause.message);
    if (!number_set_parse(&scope->cpus, question->cpus, &cause))
        return fail(error, "--cpu: %s", cause.message);
    if (!parse_bound("--from", question->from, trace, &scope->from, error) ||
        !parse_bound("--to", question->to, trace, &scope->to, error))
        return false;
    if (scope->from > scope->to)
        return fail(error, "--from %s is later than --to %s", question->from, question->to);
    return true;
}

static bool check_term(const char *term, const struct trace *trace, struct error *error)
{
    const char *name = term + (*term == '!');
    struct spelling spelling = {.word = name, .length = strlen(name)};
    struct error cause;

    if (events_check_term(name, &cause))
        return true;
    for (size_t id = 0; id <= trace->formats.highest; id++) {
        const struct format *format = trace->formats.by_id[id];

        if (!format || (!format->foreign && format->schema != &off_cpu_schema))
            continue;
        if (term_names_event(name, format))
            return true;
        spelling_consider(&spelling, format->name);
    }
    if (trace_is_recording(trace) && !spelling.nearest)
        return fail(error, "-e: %s", cause.message);
    if (spelling.nearest)
        return fail(error, "-e: %s has no event '%s'; did you mean %s?", trace->path, name,
                    spelling.nearest);
    return fail(error, "-e: %s has no event or system '%s'; flyrec stat lists those that occur",
                trace->path, name);
}

bool question_start(struct reader *reader, struct trace *trace, const struct question *question,
                    struct error *error)
{
    const struct settings *settings = &question->invocation.settings;
    struct scope scope = {.to = UINT64_MAX};

    for (struct list list = {.rest = settings->text[SETTING_EVENTS]}; list_next(&list, ",");)
        if (!check_term(list.item, trace, error))
            return false;
    if (!parse_scope(&scope, question, trace, error))
        return false;
    reader_init(reader, trace, settings);
    reader->scope = scope;
    filter_select_messages(&reader->filter, question->messages);
    return true;
}

static bool is_whole_number(const char *text)
{
    return text && text[strspn(text, "+0123456789")] == '\0';
}

bool diagnose_scope(struct reader *reader, const struct question *question)
{
    uint64_t events = reader->catalog.events, from = reader->scope.from;
    bool may_mean_seconds = is_whole_number(question->from) && from && from < NS_PER_MS;
    struct text start = {0};

    if (!(question->from || question->to || question->pids || question->cpus) ||
        (events && !may_mean_seconds))
        return true;
    text_add_exact_moment(&start, first_event_time(reader->trace));
    say("%sthe trace begins at %s%s",
        events ? "" : "no event is within the selected time, tasks and CPUs; ", text_string(&start),
        is_whole_number(question->from) || is_whole_number(question->to)
            ? "; a time without a point or a unit is in nanoseconds"
            : "");
    text_free(&start);
    return events;
}
