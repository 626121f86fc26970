// SPDX-License-Identifier: MIT
/* Where the ranks of a job diverge, and which is the odd one. */
#include "tool/analysis/diff/ranks.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "tool/reader/names.h"
#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

#define RANKS_LOOKAHEAD 64 /* the most steps that a rank is found to have skipped, or added */
#define RANKS_RESUMED 8    /* so many steps must then agree again, unless a sequence ends */
#define MAX_NAMED 8        /* ranks of one group in the text */

/* What one rank does where the ranks diverge. Ranks that do the same form a group. */
struct rank_branch {
    const struct sequence *sequence; /* NULL if it has no such thread */
    const struct rank_step *step;    /* NULL if its sequence has ended */
    size_t group;                    /* the index of the first rank that does the same */
    size_t group_size;
};

struct divergence {
    struct rank_branch *branches; /* on the heap, one for each rank; NULL if all agree */
    size_t index;                 /* of the step, from where the comparison began */
    const struct rank_step *last_common;
    const struct rank_branch *usual, *odd; /* from the largest group, and from the smallest */
    bool has_majority;                     /* no other group is as large as that of `usual` */
    size_t skipped, added;                 /* steps by `odd`, if it then goes on like `usual` */
    bool is_uncertain;
    bool is_unaligned; /* a rank lacks its start, and no launch is in all of them */
    uint64_t matched;  /* steps of each rank */
};

/* Sets the key of each sequence. If no rank has a second thread, all the keys are equal. */
static void match_threads(const struct ranks *job)
{
    bool has_threads = false;

    for (size_t i = 0; i < job->count; i++)
        has_threads |= job->ranks[i]->sequence_count > 1;
    for (size_t i = 0; i < job->count; i++) {
        struct map seen = {0};

        for (size_t j = 0; j < job->ranks[i]->sequence_count; j++) {
            struct sequence *sequence = job->ranks[i]->sequences[j];
            uint64_t kind = !has_threads || sequence->is_main || !sequence->count
                                ? 0
                                : (uintptr_t)sequence->steps[0].name;
            uintptr_t alike = (uintptr_t)map_get(&seen, kind) + 1;

            map_set(&seen, kind, (void *)alike);
            sequence->key = hash_number(hash_number(HASH_START, kind), alike);
        }
        map_free(&seen, NULL);
    }
}

static struct sequence *sequence_with(const struct rank *rank, uint64_t key)
{
    for (size_t i = 0; i < rank->sequence_count; i++)
        if (rank->sequences[i]->key == key)
            return rank->sequences[i];
    return NULL;
}

static const struct rank_step *step_at(const struct sequence *sequence, size_t index)
{
    return sequence && sequence->start + index < sequence->count
               ? &sequence->steps[sequence->start + index]
               : NULL;
}

/* Launch numbers add nothing to the names, unless a trace lacks its start. */
static bool are_alike(const struct rank_step *a, const struct rank_step *b, bool by_number)
{
    return a && b ? a->name == b->name && !a->number == !b->number &&
                        (!by_number || a->number == b->number)
                  : a == b;
}

static bool start_at(struct sequence *sequence, const struct rank_step *launch)
{
    for (sequence->start = 0; step_at(sequence, 0); sequence->start++)
        if (are_alike(step_at(sequence, 0), launch, true))
            return true;
    return false;
}

/* Starts all sequences at one launch: the first of the sequence that begins last. */
static bool align(struct sequence **sequences, size_t count)
{
    for (size_t i = 0; i < count && sequences[i]; i++) {
        const struct rank_step *launch = sequences[i]->steps, *end = launch + sequences[i]->count;
        size_t found = 0;

        while (launch < end && !launch->number)
            launch++;
        while (launch < end && found < count && sequences[found] &&
               start_at(sequences[found], launch))
            found++;
        if (found == count)
            return true;
    }
    return false;
}

static size_t common_length(struct sequence *const *sequences, size_t count, bool by_number)
{
    size_t length = sequences[0] ? sequences[0]->count - sequences[0]->start : 0;

    for (size_t i = 1; i < count; i++) {
        size_t at = 0;

        while (at < length &&
               are_alike(step_at(sequences[0], at), step_at(sequences[i], at), by_number))
            at++;
        length = at;
    }
    return length;
}

/* Whether the sequences agree from those steps on, for RANKS_RESUMED steps or until one ends. */
static bool go_on_alike(const struct sequence *a, size_t from_a, const struct sequence *b,
                        size_t from_b)
{
    size_t at = 0;

    for (; at < RANKS_RESUMED && step_at(a, from_a + at) && step_at(b, from_b + at); at++)
        if (!are_alike(step_at(a, from_a + at), step_at(b, from_b + at), false))
            return false;
    return at > 0;
}

/* How many steps of `longer`, from `index`, the other leaves out; 0 if it does not seem to. */
static size_t steps_left_out(const struct sequence *longer, const struct sequence *other,
                             size_t index)
{
    if (go_on_alike(longer, index + 1, other, index + 1))
        return 0;
    for (size_t gap = 1; gap <= RANKS_LOOKAHEAD; gap++)
        if (go_on_alike(longer, index + gap, other, index))
            return gap;
    return 0;
}

static void find_odd_rank(struct divergence *divergence, size_t count, bool by_number)
{
    struct rank_branch *branches = divergence->branches;

    for (size_t i = 0; i < count; i++) {
        while (!are_alike(branches[branches[i].group].step, branches[i].step, by_number))
            branches[i].group++;
        branches[branches[i].group].group_size++;
    }
    divergence->usual = divergence->odd = branches;
    for (struct rank_branch *branch = branches; branch < branches + count; branch++) {
        branch->group_size = branches[branch->group].group_size;
        if (branch->group_size > divergence->usual->group_size)
            divergence->usual = branch;
    }
    divergence->has_majority = true;
    for (struct rank_branch *branch = branches; branch < branches + count; branch++) {
        if (branch->group == divergence->usual->group)
            continue;
        divergence->has_majority &= branch->group_size < divergence->usual->group_size;
        if (divergence->odd->group == divergence->usual->group ||
            branch->group_size < divergence->odd->group_size)
            divergence->odd = branch;
    }

    size_t skipped =
        steps_left_out(divergence->usual->sequence, divergence->odd->sequence, divergence->index);
    size_t added =
        steps_left_out(divergence->odd->sequence, divergence->usual->sequence, divergence->index);

    /* In a loop both explanations fit, and the one with fewer steps is likelier. */
    divergence->skipped = added && added < skipped ? 0 : skipped;
    divergence->added = divergence->skipped ? 0 : added;
}

/*
 * Whether a divergence at `index` came before `other`, which is in another thread. It goes by the
 * clock of the first rank that has a step in both.
 */
static bool is_earlier(struct sequence *const *sequences, size_t count, size_t index,
                       const struct divergence *other)
{
    for (size_t i = 0; i < count; i++)
        if (step_at(sequences[i], index) && other->branches[i].step)
            return step_at(sequences[i], index)->time < other->branches[i].step->time;
    return false;
}

static void compare_thread(const struct ranks *job, struct sequence **sequences, bool lacks_start,
                           struct divergence *divergence)
{
    if (lacks_start && !align(sequences, job->count)) {
        divergence->is_unaligned = true;
        return;
    }

    size_t index = common_length(sequences, job->count, lacks_start);
    bool diverges = false;

    divergence->matched += index;
    for (size_t i = 0; i < job->count; i++)
        diverges |= step_at(sequences[i], index) != NULL;
    if (!diverges ||
        (divergence->branches && !is_earlier(sequences, job->count, index, divergence)))
        return;
    divergence->branches =
        xrealloc(divergence->branches, job->count * sizeof *divergence->branches);
    divergence->index = index;
    divergence->last_common = index ? step_at(sequences[0], index - 1) : NULL;
    for (size_t i = 0; i < job->count; i++)
        divergence->branches[i] =
            (struct rank_branch){.sequence = sequences[i], .step = step_at(sequences[i], index)};
}

static struct divergence find_divergence(const struct ranks *job)
{
    struct sequence **sequences = xzalloc(job->count * sizeof *sequences);
    struct divergence divergence = {0};
    struct map compared = {0};
    bool lacks_start = false;

    match_threads(job);
    for (size_t i = 0; i < job->count; i++) {
        lacks_start |= job->ranks[i]->lacks_start;
        divergence.is_uncertain |= job->ranks[i]->is_incomplete;
    }
    for (size_t i = 0; i < job->count; i++) {
        for (size_t j = 0; j < job->ranks[i]->sequence_count; j++) {
            uint64_t key = job->ranks[i]->sequences[j]->key;

            if (map_get(&compared, key))
                continue;
            map_set(&compared, key, sequences);
            for (size_t rank = 0; rank < job->count; rank++)
                sequences[rank] = sequence_with(job->ranks[rank], key);
            compare_thread(job, sequences, lacks_start, &divergence);
        }
    }
    if (divergence.branches)
        find_odd_rank(&divergence, job->count, lacks_start);
    map_free(&compared, NULL);
    free(sequences);
    return divergence;
}

static void add_step(struct text *out, const struct rank_step *step)
{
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

static void add_verdict(struct text *out, const struct ranks *job,
                        const struct divergence *divergence)
{
    const struct rank_branch *odd = divergence->odd;
    size_t steps = divergence->skipped + divergence->added;

    text_add(out, divergence->has_majority ? "The odd one out: " : "No side has a majority. ");
    add_group(out, job, divergence, odd);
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
    for (const struct rank_branch *branch = divergence->branches;
         branch < divergence->branches + job->count; branch++) {
        if (branch != &divergence->branches[branch->group])
            continue;
        text_add(out, "    ");
        add_group(out, job, divergence, branch);
        text_add(out, branch->step ? ": " : ": nothing more");
        if (branch->step)
            add_step(out, branch->step);
        text_add_char(out, '\n');
    }
    add_verdict(out, job, divergence);
}

static void print(struct printer *printer, const struct ranks *job,
                  const struct divergence *divergence)
{
    struct text *out = &printer->text;

    if (!divergence->branches) {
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

static void add_step_json(struct text *out, const struct rank_step *step)
{
    bool is_launch = step && step->number;

    json_kernel(out, "kernel", is_launch ? step->name : NULL);
    if (is_launch)
        json_unsigned(out, "launch", step->number);
    else
        json_string(out, "launch", NULL);
    json_string(out, "range", step && !is_launch ? step->name : NULL);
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

static void print_json(struct printer *printer, const struct ranks *job,
                       const struct divergence *divergence)
{
    struct text *out = &printer->text;

    json_open(out, NULL, '{');
    if (divergence->branches)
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
        add_step_json(out, divergence->branches ? divergence->branches[i].step : NULL);
        text_add_char(out, '}');
    }
    text_add(out, "]}\n");
}

int ranks_show_divergence(const struct invocation *invocation, const struct ranks *job,
                          struct error *error)
{
    struct divergence divergence = find_divergence(job);
    struct screen screen;

    if (divergence.is_unaligned)
        error_set(error, "the traces lack their starts, and a thread has no launch that is in all "
                         "of them, so it was not compared; a larger --buffer-size keeps more");
    else if (!divergence.branches && !divergence.matched)
        error_set(error, "no rank has a launch or a range to compare");
    if (!divergence.branches && !divergence.matched)
        return EXIT_BAD_INPUT;

    int status = divergence.branches ? EXIT_FINDING : divergence.is_uncertain ? EXIT_BAD_INPUT : 0;

    screen_open(&screen, invocation);
    (invocation->json ? print_json : print)(&screen.printer, job, &divergence);
    free(divergence.branches);
    return screen_close(&screen) ? status : EXIT_BAD_INPUT;
}
