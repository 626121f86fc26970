// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/divergence_print.h"

#include "tool/output/json.h"
#include "util/io.h"

#include <inttypes.h>

#define MAX_NAMED 8 /* ranks of one party */

static void add_step(struct text *out, const struct step *step)
{
    if (step->number)
        text_printf(out, "%" PRIu64 "@", step->number);
    else
        text_add(out, "range ");
    text_add_name(out, step->name);
}

static void add_party(struct text *out, const struct ranks *job,
                      const struct divergence *divergence, const struct turn *member)
{
    size_t named = 0;

    for (size_t i = 0; i < job->count && named < MAX_NAMED; i++) {
        if (divergence->turns[i].party != member->party)
            continue;
        text_add(out, named++ ? ", " : "");
        text_add_name(out, job->ranks[i]->label);
    }
    if (named < member->party_size)
        text_printf(out, " and %zu more", member->party_size - named);
}

static void add_verdict(struct text *out, const struct ranks *job,
                        const struct divergence *divergence)
{
    const struct turn *odd = divergence->odd;
    size_t steps = divergence->skipped + divergence->added;

    text_add(out, divergence->has_majority ? "The odd one out: " : "No side has a majority. ");
    add_party(out, job, divergence, odd);
    text_add(out, divergence->has_majority ? ". It " : " ");
    if (steps) {
        text_add(out, divergence->skipped ? "skipped " : "added ");
        add_step(out, (divergence->skipped ? divergence->usual : odd)->step);
        if (steps > 1)
            text_printf(out, " and %zu more step%s", steps - 1, plural(steps - 1));
    } else {
        text_add(out, !odd->step                 ? "stopped there"
                      : !divergence->usual->step ? "went on alone"
                                                 : "took another way");
    }
    text_add(out, ".\n");
    if (divergence->is_uncertain)
        text_add(out, "This is uncertain: a part of a rank's run is missing.\n");
}

static void add_detail(struct text *out, const struct ranks *job,
                       const struct divergence *divergence)
{
    for (const struct turn *turn = divergence->turns; turn < divergence->turns + job->count;
         turn++) {
        if (turn != &divergence->turns[turn->party])
            continue;
        text_add(out, "    ");
        add_party(out, job, divergence, turn);
        text_add(out, turn->step ? ": " : ": nothing more");
        if (turn->step)
            add_step(out, turn->step);
        text_add_char(out, '\n');
    }
    add_verdict(out, job, divergence);
}

void divergence_print(struct printer *printer, const struct ranks *job,
                      const struct divergence *divergence)
{
    struct text *out = &printer->text;

    if (!divergence->turns) {
        text_printf(out, "no difference among %zu ranks in %" PRIu64 " step%s\n", job->count,
                    divergence->matched, plural(divergence->matched));
        return;
    }
    printer_colour(printer, COLOUR_ERROR);
    text_add(out, "first difference: ");
    printer_colour(printer, COLOUR_NONE);
    text_printf(out, "step %zu%s", divergence->index + 1,
                divergence->last_common ? ", after " : "");
    if (divergence->last_common)
        add_step(out, divergence->last_common);
    text_add_char(out, '\n');
    add_detail(out, job, divergence);
}

static void add_step_json(struct text *out, const struct step *step)
{
    bool is_launch = step && step->number;

    json_string(out, "kernel", is_launch ? step->name : NULL);
    if (is_launch)
        json_unsigned(out, "launch", step->number);
    else
        json_string(out, "launch", NULL);
    json_string(out, "range", step && !is_launch ? step->name : NULL);
}

static bool is_odd(const struct divergence *divergence, size_t rank)
{
    return divergence->turns && divergence->has_majority &&
           divergence->turns[rank].party != divergence->usual->party;
}

static void add_first_json(struct text *out, const struct ranks *job,
                           const struct divergence *divergence)
{
    struct text detail = {0};

    add_detail(&detail, job, divergence);
    json_open(out, "first", '{');
    add_step_json(
        out, (divergence->added || !divergence->usual->step ? divergence->odd : divergence->usual)
                 ->step);
    json_string(out, "argument", NULL);
    json_string(out, "when", "before");
    json_string(out, "what", "sequence");
    json_unsigned(out, "step", divergence->index + 1);
    json_unsigned(out, "skipped", divergence->skipped);
    json_unsigned(out, "added", divergence->added);
    json_bool(out, "certain", !divergence->is_uncertain);
    json_string(out, "detail", text_string(&detail));
    text_add_char(out, '}');
    text_free(&detail);
}

void divergence_print_json(struct printer *printer, const struct ranks *job,
                           const struct divergence *divergence)
{
    struct text *out = &printer->text;

    json_open(out, NULL, '{');
    if (divergence->turns)
        add_first_json(out, job, divergence);
    else
        json_string(out, "first", NULL);
    json_unsigned(out, "matched", divergence->matched);
    json_open(out, "odd", '[');
    for (size_t i = 0; i < job->count; i++)
        if (is_odd(divergence, i))
            json_string(out, NULL, job->ranks[i]->label);
    text_add_char(out, ']');
    json_open(out, "ranks", '[');
    for (size_t i = 0; i < job->count; i++) {
        json_open(out, NULL, '{');
        json_string(out, "name", job->ranks[i]->label);
        if (job->ranks[i]->number >= 0)
            json_signed(out, "rank", job->ranks[i]->number);
        else
            json_string(out, "rank", NULL);
        json_string(out, "file", job->ranks[i]->path);
        json_bool(out, "odd", is_odd(divergence, i));
        add_step_json(out, divergence->turns ? divergence->turns[i].step : NULL);
        text_add_char(out, '}');
    }
    text_add(out, "]}\n");
}
