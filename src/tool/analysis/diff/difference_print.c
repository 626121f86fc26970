// SPDX-License-Identifier: MIT
/* The differences between two runs, as text or as JSON. */
#include "tool/analysis/diff/difference.h"
#include "tool/analysis/diff/evidence.h"
#include "tool/format/launch.h"
#include "tool/format/site.h"
#include "tool/format/values.h"
#include "tool/output/json.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *const kind_names[] = {
    [DIFFERS_IN_PRESENCE] = "presence", [DIFFERS_IN_NAME] = "name",
    [DIFFERS_IN_GEOMETRY] = "geometry", [DIFFERS_IN_ARGUMENT] = "argument",
    [DIFFERS_IN_INPUT] = "input",       [DIFFERS_IN_END] = "end",
    [DIFFERS_IN_OUTPUT] = "output",     [DIFFERS_IN_READ] = "read",
};

static const char *const verdicts[] = {
    [DIFFERS_IN_PRESENCE] = "Only one run has this launch.",
    [DIFFERS_IN_NAME] = "The host launched another kernel here.",
    [DIFFERS_IN_GEOMETRY] = "The host launched it with other sizes.",
    [DIFFERS_IN_ARGUMENT] = "The kernel was fed other data: the host set another argument.",
    [DIFFERS_IN_INPUT] = "The kernel was fed other data: look at what wrote this buffer last.",
    [DIFFERS_IN_END] = "It had the same arguments and inputs, and ended in only one run.",
    [DIFFERS_IN_OUTPUT] = "It had the same arguments and inputs, so this kernel is at fault.",
    [DIFFERS_IN_READ] =
        "The launches agree: look at the places and values of the host's reads, copies and fills.",
};

static const char *const operator_verdicts[] = {
    [DIFFERS_IN_PRESENCE] = "Only one run calls this operator.",
    [DIFFERS_IN_NAME] = "The program called another operator here.",
    [DIFFERS_IN_GEOMETRY] = "The program launched a kernel of that name here.",
    [DIFFERS_IN_ARGUMENT] =
        "The program gave it another argument, or a tensor of another shape or type.",
    [DIFFERS_IN_INPUT] =
        "It was fed other data: look at what wrote or sliced this tensor outside operators.",
    [DIFFERS_IN_END] = "It had the same arguments and inputs, and ended in only one run.",
    [DIFFERS_IN_OUTPUT] =
        "Its inputs were the same, so it is not deterministic, or its code differs.",
};

static const char *const effect_names[] = {
    [EFFECT_NONE] = "none",         [EFFECT_LEFT] = "left", [EFFECT_UNFOLLOWED] = "results",
    [EFFECT_UNKNOWN] = "unknown",   [EFFECT_HOST] = "host", [EFFECT_LAUNCH] = "launch",
    [EFFECT_COMMANDS] = "commands",
};

#define MAX_PASSED_OVER 3 /* lines without --all, as for the next */
#define MAX_DOUBTS 3

/* A difference with its launches. */
struct shown_difference {
    const struct difference_search *search;
    const struct difference_group *group;
    const struct difference *difference;
    struct run_launch *launches[2];
    /* The launch to name: that of the second run, which is the one under suspicion. */
    const struct run_launch *subject;
    const struct compared_run *run; /* the subject's */
};

static struct shown_difference load(const struct difference_search *search,
                                    const struct difference_group *group)
{
    struct shown_difference shown = {
        .search = search,
        .group = group,
        .difference = group->effect == EFFECT_NONE ? &group->first : &group->effective};
    const uint32_t *indices = shown.difference->pairing.launches;
    size_t side = indices[1] != NO_LAUNCH;

    shown.subject = shown.launches[side] = run_load_launch(&search->runs[side], indices[side]);
    shown.run = &search->runs[side];
    if (side && indices[0] != NO_LAUNCH)
        shown.launches[0] = run_load_launch(&search->runs[0], indices[0]);
    return shown;
}

static void unload(struct shown_difference *shown)
{
    free(shown->launches[0]);
    free(shown->launches[1]);
}

static const char *site_text(const struct shown_difference *shown, uint32_t id)
{
    const struct site *site = run_site(shown->run, id);

    return site ? site->text : NULL;
}

static uint32_t site_of(const struct shown_difference *shown)
{
    return shown->difference->kind == DIFFERS_IN_READ ? shown->group->reads[1].site
                                                      : shown->subject->site;
}

static const char *argument_name(const struct shown_difference *shown, size_t index)
{
    return index == WHOLE_LAUNCH ? NULL : shown->subject->arguments[index].name;
}

static bool is_after(const struct difference *difference)
{
    return difference->kind >= DIFFERS_IN_END;
}

/* A writable buffer is usually unwritten before the launch, so only const inputs raise doubt. */
static bool has_doubtful_input(const struct shown_difference *shown)
{
    size_t input = shown->difference->doubtful_input;

    return input != WHOLE_LAUNCH && !shown->subject->arguments[input].writable;
}

static bool is_certain(const struct shown_difference *shown)
{
    return !shown->difference->uncertain && !shown->difference->after_rounding &&
           !shown->search->incomplete && shown->group->nature != NATURE_ROUNDING &&
           shown->group->nature != NATURE_UNPROVEN && !has_doubtful_input(shown);
}

static void add_value(struct text *out, const struct run_argument *argument)
{
    if (argument->kind == ARGUMENT_BYTES && !argument->is_text) {
        render_elements(out, argument->element, argument->value, argument->value.size, 64);
        return;
    }
    text_add(out, argument->kind == ARGUMENT_NULL       ? "NULL"
                  : argument->kind == ARGUMENT_UNSET    ? "unset"
                  : argument->kind == ARGUMENT_RELEASED ? "released"
                  : argument->kind == ARGUMENT_POINTER  ? "a pointer"
                                                        : "");
    text_add_name(out, span_string(argument->value));
    if (argument->bytes)
        text_printf(out, "%s%" PRIu64 " bytes", argument->value.size ? ", " : "", argument->bytes);
    if (argument->offset)
        text_printf(out, " from offset %" PRIu64, argument->offset);
}

static void add_side(struct text *out, const struct shown_difference *shown, size_t side)
{
    const struct difference *difference = shown->difference;
    const struct run_launch *launch = shown->launches[side];

    if (!launch) {
        text_add(out, "no more launches");
        return;
    }
    render_numbered(out, launch->number, launch->kernel);
    if (!launch->is_operator)
        render_grid(out, &launch->grid);
    if (difference->kind == DIFFERS_IN_END)
        text_add(out, launch->finished ? " ended" : " failed, or never ended");
    if (difference->kind == DIFFERS_IN_ARGUMENT && difference->argument == WHOLE_LAUNCH)
        text_printf(out, " with %zu arguments", launch->count);
    if (difference->argument == WHOLE_LAUNCH)
        return;

    const struct run_argument *argument = &launch->arguments[difference->argument];

    text_add_char(out, ' ');
    text_add_name(out, argument->name);
    if (difference->kind == DIFFERS_IN_ARGUMENT) {
        text_add(out, "=<");
        add_value(out, argument);
        text_add_char(out, '>');
        if (difference->shares_with[side] != WHOLE_LAUNCH) {
            const struct run_argument *other = &launch->arguments[difference->shares_with[side]];

            text_add(out, " shares memory with ");
            text_add_name(out, other->name);
            text_printf(out, ", %+" PRId64 " bytes",
                        (int64_t)(argument->view_offset - other->view_offset));
        }
    } else if (!difference->mismatch.count) {
        text_printf(out, " has hash %016" PRIx64, argument->at[is_after(difference)].digest);
    }
}

static void add_line(struct text *out, const char *sentence)
{
    text_printf(out, "%s\n", sentence);
}

/* Adds nothing if `name` is NULL. */
static void add_around(struct text *out, const char *before, const char *name, const char *after)
{
    if (!name)
        return;
    text_add(out, before);
    text_add_name(out, name);
    text_add(out, after);
}

static const char *verdict_of(const struct shown_difference *shown)
{
    enum difference_kind kind = shown->difference->kind;

    if (shown->group->nature == NATURE_INHERITED)
        return "It follows from an earlier difference.";
    if (shown->group->nature == NATURE_UNPROVEN)
        return "The digests cannot show whether what the kernel wrote differs: compare two folders "
               "of flyrec capture.";
    if (shown->group->nature == NATURE_ROUNDING)
        return shown->search->has_values
                   ? "That may be the devices' rounding: allow for it with --rtol, --atol, --ulp "
                     "or "
                     "--itol."
                   : "A digest cannot tell rounding from a wrong result: compare two folders of "
                     "flyrec capture with --rtol.";
    if (kind == DIFFERS_IN_OUTPUT && shown->subject->draws)
        return "It had the same arguments and inputs, and draws random numbers: look at the seed.";
    if (has_doubtful_input(shown))
        return "Either this kernel is at fault, or it was fed other data.";
    if (kind == DIFFERS_IN_OUTPUT && shown->search->devices_differ)
        return "Rounding does not explain that, so this kernel or one of the drivers is at fault.";
    return (shown->subject->is_operator ? operator_verdicts : verdicts)[kind];
}

/* Words that can follow "it". */
static void add_effect(struct text *out, const struct shown_difference *shown)
{
    static const char *const words[] = {
        [EFFECT_NONE] = "has no effect",
        [EFFECT_LEFT] = "is still in memory at the end, and the host reads nothing after it",
        [EFFECT_UNFOLLOWED] = "is in the launch's results, which the host may have read",
        [EFFECT_UNKNOWN] = "may have changed results that could not be compared",
        [EFFECT_HOST] = "reaches the host",
        [EFFECT_LAUNCH] = "changes the results of ",
        [EFFECT_COMMANDS] = "changes what is run",
    };
    const struct difference_group *group = shown->group;

    text_add(out, group->nature == NATURE_INHERITED ? "follows from an earlier difference"
                                                    : words[group->effect]);
    if (group->effect == EFFECT_HOST)
        add_around(out, " at ", site_text(shown, group->reached), "");
    if (group->effect == EFFECT_LAUNCH) {
        const struct run_launch *reached = run_peek_launch(&shown->search->runs[1], group->reached);

        render_numbered(out, reached->number, reached->kernel);
    }
}

static void add_reservations(struct text *out, const struct shown_difference *shown)
{
    const struct difference *difference = shown->difference;
    const struct run_launch *a = shown->launches[0], *b = shown->launches[1];
    bool ran_in_both = a && b && is_after(difference);

    if (ran_in_both && b->may_reach_further)
        add_line(
            out,
            "An input holds pointers, though, and what they lead to may not have been compared.");
    if (ran_in_both && launches_differ_in_code(a, b))
        add_line(out, "The two runs built it from different code.");
    if (ran_in_both && a->from_source != b->from_source)
        add_line(out, "Only one run built it from source, so their code could not be compared.");
    add_around(out,
               difference->doubt_is_beyond ? "If it reads what seem to be other arrays, beside "
                                           : "If it reads what was never written in ",
               argument_name(shown, difference->doubtful_input),
               ", that is the cause: there the runs may differ.\n");
    if (difference->may_be_kept && shown->group->effect != EFFECT_COMMANDS)
        add_line(out,
                 "If the kernel only leaves those values in place, two captures will show it.");
    if (shown->search->incomplete)
        add_line(out, "This is uncertain: a part of one run is missing.");
    else if (difference->after_rounding && shown->group->nature == NATURE_ORIGIN)
        add_line(out, "This is uncertain: the host may have acted on results that differ by "
                      "rounding.");
    else if (difference->uncertain && shown->group->nature != NATURE_UNPROVEN)
        add_line(out, difference->kind == DIFFERS_IN_ARGUMENT
                          ? "This is uncertain: the bytes that differ may be a struct's padding."
                          : "This is uncertain: the buffer is not known to be fully written.");
}

static void add_reads(struct text *out, const struct shown_difference *shown,
                      char *const names[static 2])
{
    for (size_t i = 0; i < 2; i++) {
        const struct run_transfer *read = &shown->group->reads[i];

        add_around(out, "    ", names[i], ": ");
        text_printf(out, "%" PRIu64 " bytes from offset %" PRIu64 " have hash %016" PRIx64 "\n",
                    read->source.end - read->source.start, read->source.start, read->hash);
    }
    add_around(out, "    read by ", site_text(shown, site_of(shown)), "\n");
    site_add_stack(out, "      ", run_site(shown->run, site_of(shown)));
    add_around(out, "    last written by ", site_text(shown, shown->difference->writer_site), "\n");
    site_add_stack(out, "      ", run_site(shown->run, shown->difference->writer_site));
    add_line(out, verdicts[DIFFERS_IN_READ]);
}

static void add_detail(struct text *out, const struct shown_difference *shown,
                       char *const names[static 2])
{
    const struct difference *difference = shown->difference;

    if (difference->kind == DIFFERS_IN_READ) {
        add_reads(out, shown, names);
        return;
    }
    for (size_t i = 0; i < 2; i++) {
        add_around(out, "    ", names[i], ": ");
        add_side(out, shown, i);
        text_add_char(out, '\n');
    }
    if (difference->kind >= DIFFERS_IN_INPUT && difference->mismatch.count) {
        text_add(out, "    ");
        render_mismatch(out, argument_name(shown, difference->argument), &difference->mismatch,
                        "first run", "second run");
        text_add_char(out, '\n');
    }
    add_around(out, "    in the backward pass of ", shown->subject->forward, "\n");
    add_around(out, shown->subject->is_operator ? "    called by " : "    launched by ",
               site_text(shown, shown->subject->site), "\n");
    site_add_stack(out, "      ", run_site(shown->run, shown->subject->site));
    add_around(out, "    last written by ", site_text(shown, difference->writer_site), "\n");
    site_add_stack(out, "      ", run_site(shown->run, difference->writer_site));
    add_line(out, verdict_of(shown));
    if (shown->group->effect != EFFECT_COMMANDS && shown->group->nature != NATURE_INHERITED &&
        !shown->subject->is_operator) {
        text_add(out, shown->group->nature == NATURE_UNPROVEN ? "If it does, the difference "
                                                              : "The difference ");
        add_effect(out, shown);
        add_line(out, ".");
    }
    add_reservations(out, shown);
}

static void add_place(struct text *out, const struct shown_difference *shown)
{
    bool is_read = shown->difference->kind == DIFFERS_IN_READ;

    text_add(out, is_read ? "what the host reads after " : "");
    render_numbered(out, shown->subject->number, shown->subject->kernel);
    if (is_read)
        return;
    add_around(out, ", argument ", argument_name(shown, shown->difference->argument), "");
    text_printf(out, ", %s the %s", is_after(shown->difference) ? "after" : "before",
                shown->subject->is_operator ? "operator" : "launch");
}

/* "; also 2@blur, 3@blur and 5 more" */
static void add_repeats(struct text *out, const struct shown_difference *shown)
{
    const struct difference_group *group = shown->group;
    uint64_t named = 1;

    for (size_t i = 0; i < min_u64(group->count, GROUP_MAX_NUMBERS) && named < group->count; i++) {
        if (group->numbers[i] == shown->subject->number)
            continue;
        text_add(out, named++ == 1 ? "; also " : ", ");
        render_numbered(out, group->numbers[i], shown->subject->kernel);
    }
    if (named < group->count)
        text_printf(out, " and %" PRIu64 " more", group->count - named);
}

/* Without --all, only what was passed over on the way to the answer is listed. */
static bool is_listed(const struct difference_search *search, const struct difference_group *group)
{
    if (search->answer && group == search->answer)
        return search->wants_all && group->count > 1;
    return search->wants_all ||
           (group->nature != NATURE_INHERITED &&
            (!search->answer || group->first.sequence < search->answer->effective.sequence));
}

static void add_other(struct text *out, const struct shown_difference *shown)
{
    enum difference_kind kind = shown->difference->kind;

    text_add(out, shown->search->wants_all ? "difference: " : "passed over: ");
    add_place(out, shown);
    if (kind < DIFFERS_IN_ARGUMENT || kind == DIFFERS_IN_END)
        text_printf(out, ", in its %s", kind_names[kind]);
    add_around(out, ", at ", site_text(shown, site_of(shown)), "");
    text_add(out, shown->group->nature == NATURE_ROUNDING ? ": it may be rounding, and " : ": it ");
    add_effect(out, shown);
    add_repeats(out, shown);
    text_add_char(out, '\n');
}

static void add_rest(struct text *out, const struct difference_search *search)
{
    struct caveats doubts = search->doubts;
    size_t listed = 0, hidden = 0;

    for (size_t i = 0; i < search->group_count; i++) {
        if (!is_listed(search, search->groups[i]))
            continue;
        if (listed++ >= MAX_PASSED_OVER && !search->wants_all) {
            hidden++;
            continue;
        }

        struct shown_difference shown = load(search, search->groups[i]);

        add_other(out, &shown);
        unload(&shown);
    }
    if (!search->wants_all)
        doubts.count = min_u64(doubts.count, MAX_DOUBTS);
    render_caveats(out, "uncertain", &doubts);
    hidden += search->doubts.count - doubts.count;
    if (hidden)
        text_printf(out, "--all lists %zu more\n", hidden);
}

static void add_devices_of(struct text *out, const struct compared_run *run)
{
    for (size_t i = 0; i < run->device_count; i++)
        add_around(out, i ? ", " : "", run->devices[i], "");
}

static void add_devices(struct text *out, const struct difference_report *report)
{
    add_line(out, "The devices or drivers differ:");
    for (size_t side = 0; side < 2; side++) {
        add_around(out, "    ", report->names[side], ": ");
        add_devices_of(out, &report->search->runs[side]);
        text_add_char(out, '\n');
    }
}

void differences_say_devices(const struct difference_report *report)
{
    const struct compared_run *runs = report->search->runs;
    struct text devices[2] = {0};

    if (!report->search->devices_differ || report->search->answer)
        return;
    add_devices_of(&devices[0], &runs[0]);
    add_devices_of(&devices[1], &runs[1]);
    say("the devices or drivers differ: %s ran on %s, and %s on %s", report->names[0],
        text_string(&devices[0]), report->names[1], text_string(&devices[1]));
    text_free(&devices[0]);
    text_free(&devices[1]);
}

/* "3 launches", "5 operators", or both. */
static void add_compared(struct text *out, const struct difference_search *search)
{
    uint64_t operators = search->operators, launches = search->compared - operators;

    if (operators)
        text_printf(out, "%" PRIu64 " operator%s%s", operators, plural(operators),
                    launches ? " and " : "");
    if (launches || !operators)
        text_printf(out, "%" PRIu64 " launch%s", launches, launches == 1 ? "" : "es");
}

void differences_print(struct printer *printer, const struct difference_report *report)
{
    const struct difference_search *search = report->search;
    struct text *out = &printer->text;

    if (search->answer) {
        struct shown_difference shown = load(search, search->answer);

        if (differences_are_found(search))
            printer_colour(printer, COLOUR_ERROR);
        text_add(out, differences_are_found(search) ? "first difference: "
                      : search->answer->nature != NATURE_ROUNDING
                          ? "unknown: the runs may differ, from "
                          : "unknown: the runs may differ only by rounding, from ");
        printer_colour(printer, COLOUR_NONE);
        add_place(out, &shown);
        text_add_char(out, '\n');
        add_detail(out, &shown, report->names);
        unload(&shown);
    } else {
        text_printf(out, "%sno difference in %s", report->is_partial ? "unknown: " : "",
                    search->group_count ? "the outcome of " : "");
        add_compared(out, search);
        add_line(out, report->is_partial ? ", but not everything could be compared" : "");
    }
    if (search->devices_differ && search->answer)
        add_devices(out, report);
    add_rest(out, search);
}

static void add_difference_json(struct text *out, const char *key,
                                const struct difference_report *report,
                                const struct difference_group *group)
{
    struct shown_difference shown = load(report->search, group);
    struct text detail = {0};

    add_detail(&detail, &shown, report->names);
    json_open(out, key, '{');
    json_kernel(out, "kernel", shown.subject->kernel);
    json_unsigned(out, "launch", shown.subject->number);
    json_string(out, "argument", argument_name(&shown, shown.difference->argument));
    if (shown.subject->is_operator)
        json_string(out, "backward_of", shown.subject->forward);
    json_string(out, "when", is_after(shown.difference) ? "after" : "before");
    json_string(out, "what", kind_names[shown.difference->kind]);
    json_bool(out, "certain", is_certain(&shown));
    site_add_json(out, run_site(shown.run, site_of(&shown)));
    json_string(out, "written_at", site_text(&shown, shown.difference->writer_site));
    json_string(out, "effect",
                group->nature == NATURE_INHERITED ? "inherited" : effect_names[group->effect]);
    json_bool(out, "rounding", group->nature == NATURE_ROUNDING);
    json_unsigned(out, "launches", group->count);
    json_string(out, "detail", text_string(&detail));
    text_add_char(out, '}');
    text_free(&detail);
    unload(&shown);
}

void differences_print_json(struct printer *printer, const struct difference_report *report)
{
    const struct difference_search *search = report->search;
    const struct difference_group *first = differences_are_found(search) ? search->answer : NULL;
    struct text *out = &printer->text;
    bool has_others = search->wants_all;

    json_open(out, NULL, '{');
    if (first)
        add_difference_json(out, "first", report, first);
    else
        json_string(out, "first", NULL);
    json_unsigned(out, "matched", first ? first->effective.matched : search->matched);
    caveats_add_json(out, "uncertain", &search->doubts);
    if (has_others)
        json_open(out, "others", '[');
    for (size_t i = 0; i < search->group_count; i++) {
        const struct difference_group *group = search->groups[i];

        if (group == first || !(group == search->answer || is_listed(search, group)))
            continue;
        if (!has_others)
            json_open(out, "others", '[');
        has_others = true;
        add_difference_json(out, NULL, report, group);
    }
    text_add(out, has_others ? "]" : "");
    if (search->devices_differ) {
        json_open(out, "devices", '[');
        for (size_t side = 0; side < 2; side++) {
            json_open(out, NULL, '[');
            for (size_t i = 0; i < search->runs[side].device_count; i++)
                json_string(out, NULL, search->runs[side].devices[i]);
            text_add_char(out, ']');
        }
        text_add_char(out, ']');
    }
    text_add(out, "}\n");
}
