// SPDX-License-Identifier: MIT
#include "tool/analysis/leaks/groups.h"
#include "tool/analysis/question.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/format/retention.h"
#include "util/io.h"

#include <inttypes.h>

struct leaks_options {
    struct question question;
    const char *at;
    bool all, strict;
};

// clang-format off
static const struct option_row leaks_rows[] = {
    {"at", 0, "TIME|peak", TEXT_IN(struct leaks_options, at), .choices = "peak",
     .help = "what was live at that time, or when most was"},
    {"all", 0, FLAG_IN(struct leaks_options, all), .help = "list each object, and not each call site"},
    {"strict", 0, FLAG_IN(struct leaks_options, strict), .help = "count hints as findings"},
    {0}};
// clang-format on

/* Returns whether the trace has the whole history. */
static bool say_what_lacks(const struct reader *reader, bool at_end)
{
    const struct catalog *catalog = &reader->catalog;
    const struct trace *trace = reader->trace;
    bool whole = !(reader->lacks & (LACKS_DAMAGED_PART | LACKS_HISTORY | LACKS_END));
    struct text words = {0};

    diagnose_emptiness(catalog, "the recorded program");
    if (reader->lacks & LACKS_DAMAGED_PART)
        say("%s; an object may have been released in the part that is missing",
            trace->problem.message);
    else if (reader->lacks & (LACKS_OUTSIDE_WINDOW | LACKS_END))
        say("the trace has only a part of the run, so leaks may be missing or false");
    else if (reader->lacks & LACKS_LOST_EVENTS)
        say("%" PRIu64 " event%s lost or overwritten, so leaks may be missing or false; record "
            "with --on-full wait",
            catalog->lost, catalog->lost == 1 ? " was" : "s were");
    for (enum object_kind kind = KIND_CONTEXT; kind < KIND_COUNT; kind++)
        if (!tracker_follows(catalog, kind))
            text_printf(&words, "%s%s", words.length ? ", " : "",
                        tracker_kind_name(&(struct tracked_object){.kind = kind}));
    if (words.length && catalog->recorded.critical_only)
        say("--mode CRIT left out the calls that release these, so they were not checked: %s",
            text_string(&words));
    else if (words.length)
        say("-e '%s' left out the calls that release these, so they were not checked: %s",
            catalog->recorded.text[SETTING_EVENTS], text_string(&words));
    whole &= !words.length;
    words.length = 0;
    if (at_end && metadata_has(&trace->metadata, META_SIGNAL)) {
        render_program_end(&words, &trace->metadata);
        say("the program %s, so these are the objects that it held then", text_string(&words));
    }
    text_free(&words);
    return whole;
}

/* The trace is read past the time of --at, since lost events are marked only after the gap. */
static void track(void *state, struct reader *reader, const struct event *event)
{
    struct leaks *leaks = state;

    (void)reader;
    if (event->time <= leaks->time && leaks->tracker.created <= leaks->last_object)
        leaks_feed(leaks, event);
}

static void finish(void *state, struct reader *reader)
{
    struct leaks *leaks = state;

    if (leaks->at && leaks->time > reader->catalog.last_time) {
        say("--at %s is after the last event, so this is what was live at the end", leaks->at);
        leaks->time = reader->catalog.last_time;
    }
}

static bool has_finding(const struct leaks *leaks, struct reader *reader)
{
    struct object_groups groups = groups_at_end(leaks, reader);
    bool has_leak = leaks->is_strict ? groups.count : groups.totals[GROUP_LEAKED].groups;

    groups_free(&groups);
    return has_leak || leaks->tracker.misuse_count;
}

static int conclude(void *state, struct reader *reader)
{
    struct leaks *leaks = state;
    bool whole = say_what_lacks(reader, !leaks->at);

    diagnose_sites(&reader->catalog, &reader->sites);
    if (!leaks->at && has_finding(leaks, reader))
        return EXIT_FINDING;
    return whole ? 0 : EXIT_BAD_INPUT;
}

static const struct analysis leaks_analysis = {
    .state_size = sizeof(struct leaks),
    .start = leaks_start,
    .event = track,
    .finish = finish,
    .print = leaks_print,
    .json = leaks_add_json,
    .conclude = conclude,
    .free = leaks_free,
};

static void note_peak(void *state, struct reader *reader, const struct event *event)
{
    struct leaks *search = state;
    const struct tracker *tracker = &search->tracker;
    uint64_t bytes = tracker->peak_bytes, order = tracker->peak_order;

    (void)reader;
    tracker_feed(&search->tracker, event);
    if (tracker->peak_bytes != bytes || (bytes && tracker->peak_order != order)) {
        search->time = event->time;
        search->is_peak = true;
        search->last_object = tracker->peak_order;
    }
}

/* Reads the whole trace once, to find the moment of the peak. */
static bool find_peak(struct leaks *leaks, struct trace *trace, struct error *error)
{
    static const struct analysis peak_search = {
        .state_size = sizeof(struct leaks), .event = note_peak, .free = leaks_free};
    struct reader reader;

    reader_init(&reader, trace, NULL);

    const struct leaks *search = reader_add(&reader, &peak_search);

    reader_start(&reader, NULL);
    reader_read(&reader);
    leaks->time = search->time;
    leaks->is_peak = search->is_peak;
    leaks->last_object = search->last_object;
    reader_free(&reader);
    return leaks->is_peak ||
           fail(error, "%s has no allocation of device memory, and so no peak", trace->path);
}

static bool add_analysis(struct reader *reader, const struct question *question,
                         struct error *error)
{
    const struct leaks_options *options = (const struct leaks_options *)question;
    const char *at = options->at;
    struct leaks *leaks = reader_add(reader, &leaks_analysis);

    *leaks = (struct leaks){.at = at,
                            .time = UINT64_MAX,
                            .last_object = UINT64_MAX,
                            .lists_all = options->all,
                            .is_strict = options->strict};
    if (!at || strcmp(at, "peak") == 0)
        return !at || find_peak(leaks, reader->trace, error);
    if (!parse_time_in_trace(at, reader->trace, &leaks->time))
        return fail(error,
                    "--at: '%s' is neither peak nor a time like 12.5 or, from the first event, +2s",
                    at);

    uint64_t start = first_event_time(reader->trace);
    struct text words = {0};

    if (leaks->time >= start)
        return true;
    text_add_exact_moment(&words, start);
    error_set(error, "--at %s is before the trace, which begins at %s; +%s counts from there", at,
              text_string(&words), at);
    text_free(&words);
    return false;
}

static int run(void *options)
{
    return question_answer(options, &(struct answer_plan){.add_analyses = add_analysis,
                                                          .needs_recording = true,
                                                          .has_own_caveats = true});
}

const struct command leaks_command = {
    .name = "leaks",
    .run = run,
    .options_size = sizeof(struct leaks_options),
    .tables = {{leaks_rows}, {site_options}, {input_file_option}, SCREEN_TABLES},
    .operands = "[FILE]",
    .max_operands = 1,
    .purpose = "list the objects that a program never released",
    .details =
        "Gives the objects of FILE (flyrec.dat) by the call and the line that made them; each\n"
        "use after a release; and the peaks of device memory and of each kind of object. Lines\n"
        "need the program's debug information (-g). Exits with 1 if it finds anything. Objects\n"
        "that piled up and were then released, and those that a library made once and held, are\n"
        "hints. With --at, it gives instead what was live at a moment.",
    .examples = "  flyrec record ./app && flyrec leaks\n"
                "  flyrec leaks --at peak\n"
                "  flyrec leaks --json | jq '.leaks[] | select(.kind == \"buffer\").site'\n",
};
