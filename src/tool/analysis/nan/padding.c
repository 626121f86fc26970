// SPDX-License-Identifier: MIT
/*
 * A program may round an array's size up, and upload the whole of it without setting the end. The
 * trace does not show which elements a launch reads, but its arguments may say how many there are.
 */
#include "tool/analysis/nan/step.h"

#include <ctype.h>

#define LEAST_ROUNDING 16
#define MOST_ROUNDING 1024

static bool names_a_count(const char *name)
{
    static const char *const words[] = {"num", "count", "size", "len"};
    static const char *const repetitions[] = {"iter", "step",  "loop",  "round", "pass",
                                              "rep",  "epoch", "trial", "time"};

    for (size_t i = 0; i < COUNT_OF(repetitions); i++)
        if (strcasestr(name, repetitions[i]))
            return false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    return tolower((unsigned char)name[0]) == 'n' && !islower((unsigned char)name[1]);
}

static bool rounds_up_to(uint64_t count, uint64_t elements)
{
    uint64_t rounding = min_u64(elements & -elements, MOST_ROUNDING);

    return rounding >= LEAST_ROUNDING && count <= elements && elements - count < rounding;
}

/* How many of an array's elements the launch says are in use; or 0. */
static uint64_t count_of(const struct evidence *evidence, uint64_t elements)
{
    const struct passed_integer *end = evidence->integers + evidence->integer_count;
    bool is_padded = false;
    uint64_t count = 0;

    for (const struct passed_integer *each = evidence->integers; each < end; each++)
        is_padded |= each->value == elements && strcasestr(each->name, "pad");
    /* A much smaller number may as well count the rows of a matrix. */
    for (const struct passed_integer *each = evidence->integers; each < end; each++)
        if (rounds_up_to(each->value, elements) && (is_padded || each->value > elements / 2) &&
            names_a_count(each->name) && !strcasestr(each->name, "pad"))
            count = max_u64(count, each->value);
    return count;
}

static bool is_nan_in_memory(const struct sighting *sighting)
{
    return sighting_severity(sighting) == SEVERITY_NAN && sighting->tally.memory >= 0 &&
           !tally_is_before(&sighting->tally);
}

static void extend_use(const struct step *step, const struct tally *tally, uint64_t bytes)
{
    struct tracked_memory *memory = memories_get(&step->flow->memories, step->event, tally->memory);

    if (memory->used.start != tally->base)
        memory->used = (struct extent){tally->base, tally->base};
    memory->used.end = max_u64(memory->used.end, tally->base + bytes);
}

static bool lies_in_padding(const struct step *step, const struct tally *tally)
{
    const struct tracked_memory *memory = step_memory(step, tally->memory);

    return memory && memory->used.start == tally->base && memory->used.end > tally->base &&
           tally_range(tally).start >= memory->used.end;
}

/* Whether the new values are at just the places where an input has them in its padding. */
static bool copies_padding(const struct evidence *evidence, const struct tally *new)
{
    for (size_t i = 0; i < evidence->sighting_count; i++) {
        const struct tally *old = &evidence->sightings[i].tally;

        if (evidence->sightings[i].is_padding && old->first == new->first &&
            old->last == new->last && old->count == new->count)
            return true;
    }
    return false;
}

void step_mark_padding(const struct step *step)
{
    struct evidence *evidence = &step->flow->evidence;

    for_each_use(use, step->flow)
    {
        uint64_t width = element_size(use->parameter.element);

        for (size_t i = use->before; i < use->end; i++) {
            struct sighting *old = &evidence->sightings[i];

            if (old->tally.state == TALLY_NEW || !is_nan_in_memory(old))
                continue;

            uint64_t count = old->is_struct
                                 ? 0
                                 : count_of(evidence, (use->range.end - use->range.start) / width);

            if (count)
                extend_use(step, &old->tally, count * width);
            old->is_padding = lies_in_padding(step, &old->tally) && !step_explains(step, old);
        }
    }
    for (size_t i = 0; i < evidence->sighting_count; i++) {
        struct sighting *new = &evidence->sightings[i];

        if (new->tally.state != TALLY_NEW || !is_nan_in_memory(new) ||
            !copies_padding(evidence, &new->tally))
            continue;
        extend_use(step, &new->tally, new->tally.first);
        new->is_padding = true;
    }
}
