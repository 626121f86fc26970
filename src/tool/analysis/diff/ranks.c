// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/ranks.h"

#include "util/alloc.h"

#include <stdlib.h>

struct rank *ranks_add(struct ranks *job)
{
    struct rank *rank = *APPEND(job->ranks, job->count) = xzalloc(sizeof *rank);

    rank->number = -1;
    return rank;
}

/* Where no rank has a second thread, it does not matter which thread that is. */
static void match_threads(const struct ranks *job)
{
    bool has_threads = false;

    for (size_t i = 0; i < job->count; i++)
        has_threads |= job->ranks[i]->sequence_count > 1;
    for (size_t i = 0; i < job->count; i++) {
        struct map met = {0};

        for (size_t j = 0; j < job->ranks[i]->sequence_count; j++) {
            struct sequence *sequence = job->ranks[i]->sequences[j];
            uint64_t kind = !has_threads || sequence->is_main || !sequence->count
                                ? 0
                                : (uintptr_t)sequence->steps[0].name;
            uintptr_t alike = (uintptr_t)map_get(&met, kind) + 1;

            map_set(&met, kind, (void *)alike);
            sequence->key = hash_number(hash_number(HASH_START, kind), alike);
        }
        map_free(&met, NULL);
    }
}

static struct sequence *sequence_with(const struct rank *rank, uint64_t key)
{
    for (size_t i = 0; i < rank->sequence_count; i++)
        if (rank->sequences[i]->key == key)
            return rank->sequences[i];
    return NULL;
}

static const struct step *step_at(const struct sequence *sequence, size_t index)
{
    return sequence && sequence->start + index < sequence->count
               ? &sequence->steps[sequence->start + index]
               : NULL;
}

/* Numbers tell more than names only where the start is missing. */
static bool are_alike(const struct step *a, const struct step *b, bool by_number)
{
    return a && b ? a->name == b->name && !a->number == !b->number &&
                        (!by_number || a->number == b->number)
                  : a == b;
}

static bool start_at(struct sequence *sequence, const struct step *launch)
{
    for (sequence->start = 0; step_at(sequence, 0); sequence->start++)
        if (are_alike(step_at(sequence, 0), launch, true))
            return true;
    return false;
}

/* Starts them all at the first launch of the one that begins last, which its number identifies. */
static bool align(struct sequence **sequences, size_t count)
{
    for (size_t i = 0; i < count && sequences[i]; i++) {
        const struct step *launch = sequences[i]->steps, *end = launch + sequences[i]->count;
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

/* Whether they agree from those steps on, for a while or until one of them ends. */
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

static void judge(struct divergence *divergence, size_t count, bool by_number)
{
    struct turn *turns = divergence->turns;

    for (size_t i = 0; i < count; i++) {
        while (!are_alike(turns[turns[i].party].step, turns[i].step, by_number))
            turns[i].party++;
        turns[turns[i].party].party_size++;
    }
    divergence->usual = divergence->odd = turns;
    for (struct turn *turn = turns; turn < turns + count; turn++) {
        turn->party_size = turns[turn->party].party_size;
        if (turn->party_size > divergence->usual->party_size)
            divergence->usual = turn;
    }
    divergence->has_majority = true;
    for (struct turn *turn = turns; turn < turns + count; turn++) {
        if (turn->party == divergence->usual->party)
            continue;
        divergence->has_majority &= turn->party_size < divergence->usual->party_size;
        if (divergence->odd->party == divergence->usual->party ||
            turn->party_size < divergence->odd->party_size)
            divergence->odd = turn;
    }

    size_t skipped =
        steps_left_out(divergence->usual->sequence, divergence->odd->sequence, divergence->index);
    size_t added =
        steps_left_out(divergence->odd->sequence, divergence->usual->sequence, divergence->index);

    /* In a loop both fit, and the smaller is the likelier. */
    divergence->skipped = added && added < skipped ? 0 : skipped;
    divergence->added = divergence->skipped ? 0 : added;
}

/* Of two partings in different threads, by the clock of the first rank that has a step in both. */
static bool is_earlier(struct sequence *const *sequences, size_t count, size_t index,
                       const struct divergence *other)
{
    for (size_t i = 0; i < count; i++)
        if (step_at(sequences[i], index) && other->turns[i].step)
            return step_at(sequences[i], index)->time < other->turns[i].step->time;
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
    bool parts = false;

    divergence->matched += index;
    for (size_t i = 0; i < job->count; i++)
        parts |= step_at(sequences[i], index) != NULL;
    if (!parts || (divergence->turns && !is_earlier(sequences, job->count, index, divergence)))
        return;
    divergence->turns = xrealloc(divergence->turns, job->count * sizeof *divergence->turns);
    divergence->index = index;
    divergence->last_common = index ? step_at(sequences[0], index - 1) : NULL;
    for (size_t i = 0; i < job->count; i++)
        divergence->turns[i] =
            (struct turn){job->ranks[i], sequences[i], step_at(sequences[i], index)};
}

struct divergence ranks_find_divergence(struct ranks *job)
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
            map_set(&compared, key, job);
            for (size_t rank = 0; rank < job->count; rank++)
                sequences[rank] = sequence_with(job->ranks[rank], key);
            compare_thread(job, sequences, lacks_start, &divergence);
        }
    }
    if (divergence.turns)
        judge(&divergence, job->count, lacks_start);
    map_free(&compared, NULL);
    free(sequences);
    return divergence;
}

void ranks_free(struct ranks *job)
{
    for (size_t i = 0; i < job->count; i++) {
        struct rank *rank = job->ranks[i];

        for (size_t j = 0; j < rank->sequence_count; j++) {
            free(rank->sequences[j]->steps);
            free(rank->sequences[j]);
        }
        free(rank->sequences);
        free(rank->label);
        free(rank);
    }
    free(job->ranks);
    map_free(&job->names, free);
}
