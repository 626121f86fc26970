// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/divergence.h"

#include "util/alloc.h"

#include <stdlib.h>

#define RANKS_LOOKAHEAD 64 /* the most steps that a rank is found to have skipped, or added */
#define RANKS_RESUMED 8    /* so many steps must then agree again, unless a sequence ends */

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

    divergence->could_skip = skipped;
    divergence->could_add = added;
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

struct divergence divergence_find(const struct ranks *job)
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

const struct rank_step *divergence_subject(const struct divergence *divergence)
{
    const struct rank_step *first =
        (divergence->added || !divergence->usual->step ? divergence->odd : divergence->usual)->step;

    for (size_t i = 0; divergence->is_of_calls && i < divergence->skipped + divergence->added; i++)
        if (first[i].collective)
            return &first[i];
    return first;
}
