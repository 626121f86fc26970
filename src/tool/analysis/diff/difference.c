// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/difference.h"

#include "tool/analysis/diff/evidence.h"
#include "tool/analysis/diff/follower.h"
#include "util/alloc.h"

#include <stdlib.h>

/* How well an argument's difference explains different results. The highest takes the blame. */
enum suspicion {
    SUSPICION_NONE,
    SUSPICION_WEAK,   /* other code, or another device, explains them better */
    SUSPICION_LIKELY, /* the input may differ only where it was never written */
    SUSPICION_STRONG,
};

struct suspect {
    enum suspicion level;
    bool is_inherited; /* an earlier launch stained it; otherwise the host made the difference */
    bool is_certain;   /* it does differ, and the kernel may read it */
    bool is_blamed;
    struct stain stain; /* its origin; without a range */
};

static const struct run_launch *subject(const struct follower *follower)
{
    return follower->pair.launches[follower->pair.launches[1] != NULL];
}

static struct difference_group *group_for(struct follower *follower, enum difference_kind kind,
                                          size_t argument, enum difference_nature nature)
{
    const uint64_t numbers[] = {kind, argument, nature};
    struct text *key = &follower->key;

    key->length = 0;
    text_add_bytes(key, numbers, sizeof numbers);
    text_add(key, subject(follower)->kernel);

    struct difference_group *group = string_map_get_bytes(&follower->groups, text_span(key));

    if (!group) {
        group = xzalloc(sizeof *group);
        group->nature = nature;
        string_map_set_bytes(&follower->groups, text_span(key), group);
        *APPEND(follower->search->groups, follower->search->group_count) = group;
    }
    return group;
}

/* A difference at the current launches, which is not yet counted in its group. */
static struct stain begin_difference(struct follower *follower, enum difference_kind kind,
                                     size_t argument, enum difference_nature nature)
{
    const struct launch_pair *pair = &follower->pair;
    struct stain stain = {.group = group_for(follower, kind, argument, nature),
                          .origin = {.kind = kind,
                                     .pairing = follower->pairing,
                                     .argument = argument,
                                     .shares_with = {pair->shares_with[0], pair->shares_with[1]},
                                     .doubtful_input = WHOLE_LAUNCH,
                                     .sequence = ++follower->sequence,
                                     .matched = follower->search->matched,
                                     .after_rounding = follower->rounding_escaped}};

    if (!pair->differs_in_shape && argument != WHOLE_LAUNCH) {
        size_t when = kind == DIFFERS_IN_OUTPUT;

        stain.origin.mismatch = pair->matches[argument].mismatches[when];
        stain.origin.uncertain = pair->matches[argument].at[when] != CONTENTS_DIFFER;
    }
    return stain;
}

static void count_difference(const struct follower *follower, const struct stain *stain)
{
    struct difference_group *group = stain->group;

    if (!group->count)
        group->first = stain->origin;
    if (group->count < GROUP_MAX_NUMBERS)
        group->numbers[group->count] = subject(follower)->number;
    group->count++;
}

/* Whether `a` is the better explanation of the two. */
static bool precedes(const struct stain *a, const struct stain *b)
{
    return !b ||
           (a->is_faint != b->is_faint ? b->is_faint : a->origin.sequence < b->origin.sequence);
}

/* The host gave the launches different arguments or inputs. */
static void suspect_host(struct follower *follower, size_t index, struct suspect *suspect)
{
    const struct run_argument *argument = &subject(follower)->arguments[index];
    const struct argument_match *match = &follower->pair.matches[index];
    bool by_value = argument->kind == ARGUMENT_BYTES;
    bool may_be_rounding = follower->rounding_escaped && argument_may_hold_reals(argument) &&
                           mismatch_may_be_rounding(&match->mismatches[0]);

    suspect->stain = begin_difference(follower, by_value ? DIFFERS_IN_ARGUMENT : DIFFERS_IN_INPUT,
                                      index, may_be_rounding ? NATURE_ROUNDING : NATURE_ORIGIN);
    if (follower->sees_all_uses && !by_value)
        suspect->stain.origin.writer_site =
            (uint32_t)(uintptr_t)map_get(&follower->writers, argument->memory);
    suspect->is_certain = match->at[0] == CONTENTS_DIFFER;
    suspect->level = suspect->is_certain ? SUSPICION_STRONG
                     : by_value          ? SUSPICION_WEAK
                                         : SUSPICION_LIKELY;
    /* No rounding changes an integer that is passed by value. */
    if (suspect->stain.group->was_harmless && !(by_value && follower->search->devices_differ))
        suspect->level = SUSPICION_WEAK;
}

static const struct stain *oldest_stain(const struct follower *follower, struct run_range range)
{
    const struct stain *oldest = NULL;

    for (const struct stain *stain = NULL; (stain = stains_next(&follower->stains, range, stain));)
        oldest = precedes(stain, oldest) ? stain : oldest;
    return oldest;
}

static struct suspect suspect_argument(struct follower *follower, size_t index)
{
    const struct run_argument *argument = &subject(follower)->arguments[index];
    const struct argument_match *match = &follower->pair.matches[index];
    struct run_range range = run_argument_range(argument);
    struct suspect suspect = {0};

    if (match->at[0] == CONTENTS_EQUAL) {
        stains_clear(&follower->stains, range);
        return suspect;
    }

    const struct stain *oldest = oldest_stain(follower, run_argument_array(argument));

    if (oldest && !(oldest->is_faint && contents_differ(match->at[0])))
        suspect = (struct suspect){.level = oldest->is_faint ? SUSPICION_WEAK : SUSPICION_STRONG,
                                   .is_inherited = true,
                                   .is_certain = !oldest->is_faint,
                                   .stain = *oldest};
    else if (contents_differ(match->at[0]))
        suspect_host(follower, index, &suspect);
    /* The array may be longer than it seems. */
    else if (argument->part.end && (oldest = oldest_stain(follower, range)))
        suspect = (struct suspect){.level = SUSPICION_WEAK, .is_inherited = true, .stain = *oldest};

    bool is_overwritten = match->is_result && match->at[1] == CONTENTS_EQUAL;

    if (suspect.level && argument->kind == ARGUMENT_MEMORY &&
        (is_overwritten || !argument->readable ||
         !follower->pair.launches[0]->arguments[index].readable)) {
        suspect.level = SUSPICION_WEAK;
        suspect.is_certain = false;
    }
    return suspect;
}

static void stain_result(struct follower *follower, size_t index, struct stain stain)
{
    const struct launch_pair *pair = &follower->pair;
    const struct run_argument *argument = &subject(follower)->arguments[index];
    bool is_confined = !pair->differs_in_shape && run_argument_kept_to_array(argument) &&
                       run_argument_kept_to_array(&pair->launches[0]->arguments[index]);

    stain.range = is_confined ? run_argument_array(argument) : run_argument_range(argument);
    stain.host_reads = follower->host_reads;
    stains_add(&follower->stains, &stain);
    if (!follower->sees_all_uses || argument->is_exposed || !argument->memory)
        follower_settle(follower, &stain, EFFECT_UNFOLLOWED, 0);
}

/* Stains each result that may differ. */
static void stain_results(struct follower *follower, const struct stain *stain)
{
    const struct run_launch *launch = subject(follower);

    for (size_t i = 0; i < launch->count; i++) {
        const struct argument_match *match = &follower->pair.matches[i];

        if (match->is_result && match->at[1] >= CONTENTS_INCOMPARABLE)
            stain_result(follower, i, *stain);
    }
    if (!subject(follower)->finished || !follower->pair.launches[0]->finished)
        follower_settle(follower, stain, EFFECT_COMMANDS, 0);
}

/* The results differ, or with `is_faint` may differ, and no argument explains that. */
static void blame_kernel(struct follower *follower, size_t result, bool is_faint)
{
    const struct launch_pair *pair = &follower->pair;
    bool may_be_rounding = result != WHOLE_LAUNCH && follower->search->devices_differ &&
                           launch_may_round(subject(follower)) &&
                           mismatch_may_be_rounding(&pair->matches[result].mismatches[1]);
    struct stain stain =
        begin_difference(follower, result == WHOLE_LAUNCH ? DIFFERS_IN_END : DIFFERS_IN_OUTPUT,
                         result, may_be_rounding ? NATURE_ROUNDING : NATURE_ORIGIN);

    stain.origin.doubtful_input = pair_doubtful_input(pair);
    stain.origin.doubt_is_beyond =
        stain.origin.doubtful_input != WHOLE_LAUNCH &&
        pair->matches[stain.origin.doubtful_input].at[0] == CONTENTS_EQUAL_IN_ARRAY;
    stain.origin.after_rounding = false;
    stain.is_faint = is_faint;
    if (!is_faint)
        count_difference(follower, &stain);
    stain_results(follower, &stain);
}

/* The suspects that are blamed made the results differ. */
static void blame_arguments(struct follower *follower, size_t result)
{
    const struct run_launch *launch = subject(follower);
    struct stain *oldest = NULL;
    bool is_inherited_only = true;

    for (size_t i = 0; i < launch->count; i++) {
        struct suspect *suspect = &follower->suspects[i];

        if (suspect->is_blamed && suspect->is_inherited) {
            suspect->stain.is_faint = false;
            follower_settle(follower, &suspect->stain, EFFECT_LAUNCH,
                            follower->pairing.launches[1]);
            oldest = precedes(&suspect->stain, oldest) ? &suspect->stain : oldest;
        }
    }
    for (size_t i = 0; i < launch->count; i++) {
        struct stain *stain = &follower->suspects[i].stain;

        if (!follower->suspects[i].is_blamed || follower->suspects[i].is_inherited)
            continue;
        is_inherited_only = false;
        stain->origin.may_be_kept = i == result && !follower->search->has_values;
        count_difference(follower, stain);
        stain_results(follower, stain);
    }
    if (oldest)
        stain_results(follower, oldest);
    if (is_inherited_only) {
        struct stain consequence =
            begin_difference(follower, result == WHOLE_LAUNCH ? DIFFERS_IN_END : DIFFERS_IN_OUTPUT,
                             result, NATURE_INHERITED);

        count_difference(follower, &consequence);
    }
}

/* No difference is seen in the results, so the suspects matter only if some results are unseen. */
static void acquit(struct follower *follower)
{
    const struct run_launch *launch = subject(follower);
    bool shows_results = pair_shows_all_results(&follower->pair);

    for (size_t i = 0; i < launch->count; i++) {
        struct suspect *suspect = &follower->suspects[i];
        bool is_real = suspect->is_certain || launch->arguments[i].kind == ARGUMENT_BYTES ||
                       (suspect->stain.is_faint && launch->arguments[i].readable);

        if (suspect->level && is_real && !shows_results)
            follower_settle(follower, &suspect->stain, EFFECT_UNKNOWN, 0);
        else if (suspect->level && !suspect->is_inherited)
            suspect->stain.group->was_harmless = true;
    }
    if (follower->search->wants_all || !follower->has_answer)
        pair_add_doubts(&follower->pair, &follower->search->doubts);
    follower->search->may_hide_difference |= pair_may_hide_difference(&follower->pair);
    follower->search->matched++;
}

/* Counts the host's differences that took no blame. The uncertain inputs are only doubts. */
static void count_blameless(struct follower *follower)
{
    const struct run_launch *launch = subject(follower);

    for (size_t i = 0; i < launch->count; i++) {
        const struct suspect *suspect = &follower->suspects[i];

        if (suspect->level && !suspect->is_inherited && !suspect->is_blamed &&
            !(suspect->stain.origin.kind == DIFFERS_IN_INPUT && suspect->stain.origin.uncertain))
            count_difference(follower, &suspect->stain);
    }
}

/* An input that differs and takes no blame is still there afterwards, for the host to read. */
static void keep_inputs(struct follower *follower)
{
    const struct run_launch *launch = subject(follower);

    for (size_t i = 0; i < launch->count; i++) {
        const struct run_argument *argument = &launch->arguments[i];
        const struct argument_match *match = &follower->pair.matches[i];
        const struct suspect *suspect = &follower->suspects[i];
        struct stain stain = suspect->stain;

        stain.range = run_argument_range(argument);
        stain.is_faint = argument->element.lanes > 1 || argument->element.scalar == SCALAR_UNKNOWN;
        if (match->at[1] == CONTENTS_EQUAL || match->at[1] == CONTENTS_EQUAL_WHERE_WRITTEN)
            stains_clear(&follower->kept, stain.range);
        else if (match->at[0] == CONTENTS_DIFFER && !suspect->is_inherited && !suspect->is_blamed)
            stains_add(&follower->kept, &stain);
    }
}

static void examine_contents(struct follower *follower)
{
    const struct launch_pair *pair = &follower->pair;
    const struct run_launch *launch = subject(follower);
    bool ends_alike = launch->finished == pair->launches[0]->finished, has_certain = false;
    size_t result = ends_alike ? pair_surest_result(pair) : WHOLE_LAUNCH;
    enum suspicion highest = SUSPICION_NONE;

    follower->search->compared++;
    follower->search->operators += launch->is_operator;
    follower->last_compared = follower->pairing;
    if (follower->capacity < launch->count) {
        follower->capacity = launch->count;
        follower->suspects =
            xrealloc(follower->suspects, launch->count * sizeof *follower->suspects);
    }
    for (size_t i = 0; i < launch->count; i++) {
        const struct suspect *suspect = &follower->suspects[i];

        follower->suspects[i] = suspect_argument(follower, i);
        highest = suspect->level > highest ? suspect->level : highest;
        has_certain |= suspect->is_certain;
    }
    for (size_t i = 0; i < launch->count; i++)
        if (pair->matches[i].is_result && pair->matches[i].at[1] == CONTENTS_EQUAL)
            stains_clear(&follower->stains, run_argument_range(&launch->arguments[i]));

    /* Digests that cannot be compared count as different if there is a reason for them to be. */
    bool differs = pair->results_differ ||
                   (result != WHOLE_LAUNCH && (has_certain || pair_differs_in_source(pair)));
    bool has_own_reason = launches_differ_in_code(pair->launches[0], launch) ||
                          (follower->search->devices_differ && launch_may_round(launch));
    bool blames_arguments = differs && highest > (has_own_reason ? SUSPICION_WEAK : SUSPICION_NONE);

    for (size_t i = 0; i < launch->count; i++)
        follower->suspects[i].is_blamed =
            blames_arguments && follower->suspects[i].level == highest;
    count_blameless(follower);
    keep_inputs(follower);
    if (blames_arguments)
        blame_arguments(follower, result);
    else if (differs || result != WHOLE_LAUNCH)
        blame_kernel(follower, result, !differs);
    if (!differs)
        acquit(follower);
}

static void examine_shape(struct follower *follower)
{
    const struct launch_pair *pair = &follower->pair;
    const struct run_launch *launch = pair->launches[1];

    if (pair->kind == DIFFERS_IN_PRESENCE && follower->search->incomplete)
        return;

    struct stain stain = begin_difference(follower, pair->kind, pair->argument, NATURE_ORIGIN);

    count_difference(follower, &stain);
    follower_settle(follower, &stain, EFFECT_COMMANDS, 0);
    for (size_t i = 0; launch && i < launch->count; i++)
        if (launch->arguments[i].kind == ARGUMENT_MEMORY && launch->arguments[i].writable)
            stain_result(follower, i, stain);
}

static void examine(struct follower *follower)
{
    struct run_launch *launches[2] = {0};

    for (size_t side = 0; side < 2; side++) {
        uint32_t index = follower->pairing.launches[side];

        if (index != NO_LAUNCH)
            launches[side] = run_load_launch(&follower->search->runs[side], index);
        follower->pair.launches[side] = launches[side];
    }
    if (launches[1]) {
        follower_pass_transfers(follower, follower->pairing.launches[1]);
        stains_free(&follower->dropped);
    }
    pair_compare(&follower->pair, &follower->search->comparer, false);
    (follower->pair.differs_in_shape ? examine_shape : examine_contents)(follower);
    readings_feed_launch(&follower->readings, &follower->pair);
    for (size_t i = 0; launches[1] && i < launches[1]->count; i++)
        if (run_argument_was_changed(&launches[1]->arguments[i]))
            map_set(&follower->writers, launches[1]->arguments[i].memory, NULL);
    free(launches[0]);
    free(launches[1]);
}

/* A program that reads nothing more has no results but what it leaves in its buffers. */
static void settle_what_is_left(struct follower *follower, const struct stains *stains)
{
    map_for_each (slot, &stains->by_memory) {
        const struct stain_list *list = slot->value;

        for (size_t i = 0; i < list->count; i++)
            if (list->stains[i].host_reads == follower->host_reads)
                follower_settle(follower, &list->stains[i], EFFECT_LEFT, 0);
    }
}

static int by_first_difference(const void *first, const void *second)
{
    uint64_t a = (*(struct difference_group *const *)first)->first.sequence,
             b = (*(struct difference_group *const *)second)->first.sequence;

    return (a > b) - (a < b);
}

static unsigned rank_of(const struct difference_group *group)
{
    return group->nature == NATURE_UNPROVEN   ? 3
           : group->nature == NATURE_ROUNDING ? 2
                                              : group->effect == EFFECT_LEFT;
}

static void choose_answer(struct difference_search *search)
{
    const struct difference_group *best = NULL;
    size_t kept = 0;

    for (size_t i = 0; i < search->group_count; i++) {
        struct difference_group *group = search->groups[i];

        if (!group->count) {
            free(group);
            continue;
        }
        if (group->effect != EFFECT_NONE &&
            (!best || rank_of(group) < rank_of(best) ||
             (rank_of(group) == rank_of(best) &&
              group->effective.sequence < best->effective.sequence)))
            best = group;
        search->groups[kept++] = group;
    }
    search->group_count = kept;
    search->answer = best;
    if (kept)
        qsort(search->groups, kept, sizeof(struct difference_group *), by_first_difference);
}

void differences_find(struct difference_search *search)
{
    struct follower follower = {.search = search,
                                .unproven.nature = NATURE_UNPROVEN,
                                .sees_all_uses =
                                    search->runs[1].shows_all_uses && !search->incomplete};
    struct matcher *matcher = matcher_new(search->runs, &search->comparer);

    readings_start(&follower.readings, search->runs);
    search->devices_differ = runs_differ_in_devices(search->runs);
    /* Where uses are followed, an earlier difference may yet turn out to have an effect. */
    while ((search->wants_all || follower.sees_all_uses || !follower.has_answer) &&
           matcher_next(matcher, &follower.pairing))
        examine(&follower);
    follower_pass_transfers(&follower, UINT64_MAX);
    settle_what_is_left(&follower, &follower.stains);
    settle_what_is_left(&follower, &follower.dropped);
    if (follower.unproven.count && !follower.has_answer)
        *APPEND(search->groups, search->group_count) =
            memcpy(xzalloc(sizeof follower.unproven), &follower.unproven, sizeof follower.unproven);
    choose_answer(search);
    matcher_free(matcher);
    string_map_free(&follower.groups, NULL);
    text_free(&follower.key);
    stains_free(&follower.stains);
    stains_free(&follower.dropped);
    stains_free(&follower.kept);
    readings_free(&follower.readings);
    map_free(&follower.writers, NULL);
    free(follower.pair.matches);
    free(follower.suspects);
}

void differences_free(struct difference_search *search)
{
    for (size_t i = 0; i < search->group_count; i++)
        free(search->groups[i]);
    free(search->groups);
    caveats_free(&search->doubts);
}
