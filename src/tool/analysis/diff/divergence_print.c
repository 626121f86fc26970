// SPDX-License-Identifier: MIT
/* The answer of flyrec diff over ranks, as text and as JSON. */
#include "tool/analysis/diff/collectives.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "tool/reader/names.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_NAMED 8 /* ranks of one group in the text */

static void add_collective(struct text *out, const struct collective *call)
{
    text_printf(out, "%" PRIu64 "@", call->number);
    text_add_name(out, call->function);
    text_printf(out, "(%" PRIu64 " byte%s%s", call->bytes, plural(call->bytes),
                call->op ? ", " : "");
    text_add_name(out, call->op ? call->op : "");
    if (call->root != NO_RANK)
        text_printf(out, ", root %" PRId64, call->root);
    if (call->peer != NO_RANK)
        text_printf(out, ", %s %" PRId64, call->kind == COLLECTIVE_SEND ? "to" : "from",
                    call->peer);
    text_add_char(out, ')');
}

static void add_step(struct text *out, const struct rank_step *step)
{
    if (step->collective) {
        add_collective(out, step->collective);
        return;
    }
    if (step->number)
        text_printf(out, "%" PRIu64 "@", step->number);
    else
        text_add(out, "range ");
    text_add_name(out, step->number ? kernel_short_name(step->name) : step->name);
}

static void add_group(struct text *out, const struct ranks *job,
                      const struct divergence *divergence, const struct rank_branch *member)
{
    size_t named = 0;

    for (size_t i = 0; i < job->count && named < MAX_NAMED; i++) {
        if (divergence->branches[i].group != member->group)
            continue;
        text_add(out, named++ ? ", " : "");
        text_add_name(out, job->ranks[i]->label);
    }
    if (named < member->group_size)
        text_printf(out, " and %zu more", member->group_size - named);
}

static void add_site(struct text *out, const struct rank_step *step)
{
    if (!step->collective || !step->collective->site)
        return;
    text_add(out, " at ");
    text_add_name(out, step->collective->site);
}

static bool is_message(const struct rank_step *step)
{
    return step->collective && step->collective->kind != COLLECTIVE_OF_ALL;
}

/* What the odd rank did where the others called NCCL, if it neither skipped nor added steps. */
static void add_mismatch(struct text *out, const struct divergence *divergence)
{
    const struct rank_step *odd = divergence->odd->step, *usual = divergence->usual->step;

    if (!odd || !usual) {
        text_add(out, odd                 ? "alone called "
                      : is_message(usual) ? "has no match for "
                                          : "never called ");
        add_step(out, odd ? odd : usual);
        return;
    }

    const struct collective *given = odd->collective, *wanted = usual->collective;

    if (given->kind == COLLECTIVE_OF_ALL && given->function != wanted->function) {
        text_add(out, "called ");
        text_add_name(out, given->function);
        text_add(out, " in place of ");
        add_step(out, usual);
        return;
    }
    text_printf(out, "gave %" PRIu64 "@", given->number);
    text_add_name(out, given->function);
    if (given->bytes != wanted->bytes)
        text_printf(out, " another size: %" PRIu64 " bytes, and not %" PRIu64, given->bytes,
                    wanted->bytes);
    else
        text_add(out, given->root != wanted->root ? " another root" : " another operator");
}

/* Older releases of NCCL do not say which communicator a call is for. */
static bool lacks_communicator(const struct divergence *divergence)
{
    return divergence->is_of_calls && !divergence_subject(divergence)->collective->comm;
}

static void add_verdict(struct text *out, const struct ranks *job,
                        const struct divergence *divergence)
{
    const struct rank_branch *odd = divergence->odd;
    size_t steps = divergence->skipped + divergence->added;

    text_add(out, divergence->has_majority ? "The odd one out: " : "No side has a majority. ");
    add_group(out, job, divergence, odd);
    text_add(out, divergence->has_majority ? ". It " : " ");
    if (steps) {
        text_add(out, divergence->added                     ? "added "
                      : is_message(divergence->usual->step) ? "has no match for "
                                                            : "skipped ");
        add_step(out, divergence_subject(divergence));
        add_site(out, divergence_subject(divergence));
        if (steps > 1)
            text_printf(out, " and %zu more step%s", steps - 1, plural(steps - 1));
    } else if (divergence->is_of_calls) {
        add_mismatch(out, divergence);
    } else {
        text_add(out, !odd->step                 ? "stopped there"
                      : !divergence->usual->step ? "went on alone"
                                                 : "took another way");
    }
    text_add(out, ".\n");
    if (divergence->is_uncertain)
        text_add(out, "This is uncertain: a part of a rank's run is missing.\n");
    if (lacks_communicator(divergence))
        text_add(out, "This is uncertain: the calls name no communicator, so all were taken to "
                      "have the same.\n");
}

static void add_detail(struct text *out, const struct ranks *job,
                       const struct divergence *divergence)
{
    for (const struct rank_branch *branch = divergence->branches;
         branch < divergence->branches + job->count; branch++) {
        if (branch != &divergence->branches[branch->group])
            continue;
        text_add(out, "    ");
        add_group(out, job, divergence, branch);
        text_add(out, branch->step ? ": " : ": nothing more");
        if (branch->step) {
            add_step(out, branch->step);
            add_site(out, branch->step);
        }
        text_add_char(out, '\n');
    }
    add_verdict(out, job, divergence);
}

static void print(struct printer *printer, const struct ranks *job,
                  const struct divergence *divergence, uint64_t matched_calls)
{
    struct text *out = &printer->text;

    if (!divergence->branches) {
        text_printf(out, "no difference among %zu ranks in %" PRIu64 " step%s", job->count,
                    divergence->matched, plural(divergence->matched));
        if (matched_calls)
            text_printf(out, " and %" PRIu64 " call%s of NCCL", matched_calls,
                        plural(matched_calls));
        text_add_char(out, '\n');
        return;
    }
    printer_colour(printer, COLOUR_ERROR);
    text_add(out, "first difference: ");
    printer_colour(printer, COLOUR_NONE);
    if (divergence->is_of_calls)
        text_printf(out, "communicator %#" PRIx64,
                    divergence_subject(divergence)->collective->comm);
    else
        text_printf(out, "step %zu", divergence->index + 1);
    text_add(out, divergence->last_common ? ", after " : "");
    if (divergence->last_common)
        add_step(out, divergence->last_common);
    text_add_char(out, '\n');
    add_detail(out, job, divergence);
}

static void add_rank_json(struct text *out, const char *key, int64_t rank)
{
    if (rank >= 0)
        json_signed(out, key, rank);
    else
        json_string(out, key, NULL);
}

/* The communicator's id is a string, since it has more bits than most readers of JSON keep. */
static void add_collective_json(struct text *out, const struct collective *call)
{
    char comm[sizeof "0x0123456789abcdef"];

    if (!call) {
        json_string(out, "collective", NULL);
        return;
    }
    snprintf(comm, sizeof comm, "%#" PRIx64, call->comm);
    json_open(out, "collective", '{');
    json_string(out, "name", call->function);
    json_string(out, "comm", comm);
    json_unsigned(out, "number", call->number);
    json_unsigned(out, "bytes", call->bytes);
    json_string(out, "op", call->op);
    add_rank_json(out, "root", call->root);
    add_rank_json(out, "peer", call->peer);
    json_string(out, "site", call->site);
    json_key(out, "frames");
    text_add(out, call->frames);
    text_add_char(out, '}');
}

static void add_step_json(struct text *out, const struct rank_step *step)
{
    bool is_launch = step && step->number;

    json_kernel(out, "kernel", is_launch ? step->name : NULL);
    if (is_launch)
        json_unsigned(out, "launch", step->number);
    else
        json_string(out, "launch", NULL);
    json_string(out, "range", step && !is_launch && !step->collective ? step->name : NULL);
    add_collective_json(out, step ? step->collective : NULL);
}

static bool is_odd(const struct divergence *divergence, size_t rank)
{
    return divergence->branches && divergence->has_majority &&
           divergence->branches[rank].group != divergence->usual->group;
}

static void add_first_json(struct text *out, const struct ranks *job,
                           const struct divergence *divergence)
{
    struct text detail = {0};

    add_detail(&detail, job, divergence);
    json_open(out, "first", '{');
    add_step_json(out, divergence_subject(divergence));
    json_string(out, "argument", NULL);
    json_string(out, "when", "before");
    json_string(out, "what", divergence->is_of_calls ? "collective" : "sequence");
    json_unsigned(out, "step", divergence->index + 1);
    json_unsigned(out, "skipped", divergence->skipped);
    json_unsigned(out, "added", divergence->added);
    json_bool(out, "certain", !divergence->is_uncertain && !lacks_communicator(divergence));
    json_string(out, "detail", text_string(&detail));
    text_add_char(out, '}');
    text_free(&detail);
}

static void print_json(struct printer *printer, const struct ranks *job,
                       const struct divergence *divergence, uint64_t matched_calls)
{
    struct text *out = &printer->text;

    json_open(out, NULL, '{');
    if (divergence->branches)
        add_first_json(out, job, divergence);
    else
        json_string(out, "first", NULL);
    json_unsigned(out, "matched", divergence->matched);
    json_unsigned(out, "matched_collectives", matched_calls);
    json_open(out, "odd", '[');
    for (size_t i = 0; i < job->count; i++)
        if (is_odd(divergence, i))
            json_string(out, NULL, job->ranks[i]->label);
    text_add_char(out, ']');
    json_open(out, "ranks", '[');
    for (size_t i = 0; i < job->count; i++) {
        json_open(out, NULL, '{');
        json_string(out, "name", job->ranks[i]->label);
        add_rank_json(out, "rank", job->ranks[i]->number);
        json_string(out, "file", job->ranks[i]->path);
        json_bool(out, "odd", is_odd(divergence, i));
        add_step_json(out, divergence->branches ? divergence->branches[i].step : NULL);
        text_add_char(out, '}');
    }
    text_add(out, "]}\n");
}

static int show(const struct invocation *invocation, const struct ranks *job,
                struct divergence divergence, uint64_t matched_calls, struct error *error)
{
    bool is_empty = !divergence.branches && !divergence.matched && !matched_calls;
    struct screen screen;

    if (divergence.is_unaligned)
        error_set(error, "the traces lack their starts, and a thread has no launch that is in all "
                         "of them, so it was not compared; a larger --buffer-size keeps more");
    else if (is_empty)
        error_set(error, "no rank has a launch or a range to compare");
    if (is_empty)
        return EXIT_BAD_INPUT;

    int status = divergence.branches ? EXIT_FINDING : divergence.is_uncertain ? EXIT_BAD_INPUT : 0;

    screen_open(&screen, invocation);
    (invocation->json ? print_json : print)(&screen.printer, job, &divergence, matched_calls);
    return screen_close(&screen) ? status : EXIT_BAD_INPUT;
}

int ranks_show_divergence(const struct invocation *invocation, const struct ranks *job,
                          struct error *error)
{
    struct collectives_outcome outcome = {0};

    if (job->collective_count)
        outcome = collectives_compare(job);
    if (job->collective_count && !outcome.view.count)
        outcome.view = ranks_without_library(job);

    const struct ranks *compared = outcome.view.count ? &outcome.view : job;

    if (!outcome.divergence.branches)
        outcome.divergence = divergence_find(compared);
    if (!outcome.divergence.branches && outcome.unpaired) {
        say("%" PRIu64
            " of NCCL's sends and receives could not be compared, since no trace is known to be "
            "the peer's; record each rank in a process of its own, and give them all",
            outcome.unpaired);
        outcome.divergence.is_uncertain = true;
    }

    int status = show(invocation, compared, outcome.divergence, outcome.matched, error);

    free(outcome.divergence.branches);
    ranks_view_free(&outcome.view);
    return status;
}
