// SPDX-License-Identifier: MIT
#include "inproc/tracer/stash/sampling.h"

#include "inproc/tracer/session.h"
#include "inproc/tracer/stash/slots.h"

#define FIRST_LAUNCHES 3
#define FIRST_SHAPES 8
#define RARE_CHANGES 4            /* of a value or an extreme; a counter has more */
#define UNBROKEN_RUN 64           /* of a kernel's launches, which are all due as spare samples */
#define SPREAD_BITS 3             /* after those, 8 are due each time that their number doubles */
#define MOST_INDICES 16384        /* bytes of a buffer that are looked at in every launch */
#define INDEX_CREDIT (256u << 20) /* bytes of larger ones, before only some are looked at */
#define INDEX_SHARE 4             /* then one byte in so many */

/*
 * What a process's spare samples may take in all: their number, the size of their slots, and their
 * running time. Those that are only due may use half, so that novel ones still find room.
 */
#define SPARES 256
#define SPARE_BYTES (64u << 20)
#define SPARE_NS (8 * NS_PER_SECOND)

/* Under the session lock. */
static struct {
    uint64_t count, bytes, ns;
    uint64_t last_end;
    uint64_t index_bytes, scanned_bytes; /* of large index buffers */
} spent;

static bool is_unseen(uint32_t *seen, uint8_t *count, size_t room, uint64_t value)
{
    uint32_t hash = (uint32_t)(value * 0x9e3779b97f4a7c15 >> 32);

    for (size_t i = 0; i < *count; i++)
        if (seen[i] == hash)
            return false;
    if (!count_within(count, room))
        return false;
    seen[*count - 1] = hash;
    return true;
}

/* An integer, or all those of a buffer. */
struct integer_summary {
    int64_t bounds[2];
    uint64_t sum;
};

/*
 * An index or an offset that is out of bounds is likely to be the least or the greatest that its
 * argument ever has. Of the extremes that a launch moves, it takes the place of the one that has
 * moved least often, since a counter moves its own every time.
 */
static void note_integer(struct sampled_kernel *kernel, struct sampled_launch *candidate,
                         struct sampled_integer *known, bool is_buffer,
                         const struct integer_summary *now)
{
    bool is_first = !known->seen_count;

    if (is_unseen(known->seen, &known->seen_count, COUNT_OF(known->seen), now->sum)) {
        candidate->is_novel = true;
        candidate->is_surprise |= known->seen_count <= RARE_CHANGES;
    }
    for (size_t i = 0; i < 2; i++) {
        struct extreme *extreme = &known->extremes[i];

        if (!is_first && (i ? now->bounds[i] <= extreme->value : now->bounds[i] >= extreme->value))
            continue;
        extreme->value = now->bounds[i];
        if (++extreme->changes >= candidate->rarity || candidate->sample)
            continue;
        if (!extreme->place && count_within(&kernel->places_given[is_buffer], PLACES_OF_A_KIND))
            extreme->place = is_buffer * PLACES_OF_A_KIND + kernel->places_given[is_buffer];
        candidate->rarity = extreme->changes;
        candidate->place = extreme->place ? extreme->place : candidate->place;
    }
}

static bool may_hold_indices(const struct footprint_region *region)
{
    enum scalar_type scalar = region->parameter.element.scalar;

    return scalar != SCALAR_UNKNOWN && !scalar_is_real(scalar) && scalar_size(scalar) > 1 &&
           !parameter_may_write(&region->parameter) && parameter_may_read(&region->parameter);
}

static bool is_due(uint64_t launch)
{
    return launch <= UNBROKEN_RUN ||
           __builtin_clzll(launch) + __builtin_ctzll(launch) >= 63 - SPREAD_BITS;
}

/* A large buffer costs about as much to look into as to read. */
static bool may_scan(uint64_t bytes)
{
    if (bytes <= MOST_INDICES)
        return true;
    spent.index_bytes += bytes;
    if (spent.scanned_bytes > INDEX_CREDIT + spent.index_bytes / INDEX_SHARE)
        return false;
    spent.scanned_bytes += bytes;
    return true;
}

struct sampled_launch sampling_begin(struct sampled_kernel *kernel,
                                     const struct footprint *footprint, uint64_t shape,
                                     uint64_t bytes)
{
    struct sampled_launch candidate = {
        .rarity = UINT64_MAX, .bytes = bytes, .began = clock_ns(CLOCK_MONOTONIC)};

    session_lock();
    for (size_t i = 0; i < footprint->count; i++) {
        const struct footprint_region *region = &footprint->regions[i];

        shape = hash_number(shape, region->memory.bytes);
        if (may_hold_indices(region) && i <= UINT16_MAX && candidate.buffer_count < INDEX_BUFFERS)
            candidate.buffers[candidate.buffer_count++] =
                (struct index_buffer){.region = (uint16_t)i,
                                      .scalar = (uint8_t)(may_scan(region->memory.bytes)
                                                              ? region->parameter.element.scalar
                                                              : SCALAR_UNKNOWN)};
    }
    candidate.is_novel =
        is_unseen(kernel->shapes, &kernel->shape_count, COUNT_OF(kernel->shapes), shape);
    candidate.is_due = is_due(++kernel->launches);
    if (kernel->launches <= FIRST_LAUNCHES ||
        (candidate.is_novel && kernel->shape_count <= FIRST_SHAPES))
        candidate.sample = SAMPLE_CHOSEN;
    for (size_t i = 0; i < footprint->integer_count; i++) {
        int64_t value = footprint->integers[i];

        note_integer(kernel, &candidate, &kernel->arguments[i], false,
                     &(struct integer_summary){.bounds = {value, value}, .sum = (uint64_t)value});
    }
    session_unlock();
    return candidate;
}

/* It is inlined, so that `width` is a constant. */
static ALWAYS_INLINE struct integer_summary summarise(const uint8_t *data, uint64_t bytes,
                                                      size_t width)
{
    int64_t least = INT64_MAX, greatest = INT64_MIN;
    uint64_t sum = 0;

    for (uint64_t at = 0; at + width <= bytes; at += width) {
        int64_t value = load_signed(data + at, width);

        least = value < least ? value : least;
        greatest = value > greatest ? value : greatest;
        sum += (uint64_t)value;
    }
    return (struct integer_summary){.bounds = {least, greatest}, .sum = sum};
}

static bool has_room_to_spare(const struct sampled_launch *candidate, uint64_t ns)
{
    unsigned parts = candidate->is_novel ? 1 : 2;

    return spent.count < SPARES / parts && spent.bytes + candidate->bytes <= SPARE_BYTES / parts &&
           spent.ns + ns <= SPARE_NS / parts && stash_has_slots_to_spare();
}

void sampling_end(struct sampled_kernel *kernel, struct sampled_launch *candidate,
                  const struct stash_entry *entry)
{
    struct integer_summary summaries[INDEX_BUFFERS];
    bool is_summed[INDEX_BUFFERS] = {0};
    uint64_t now = clock_ns(CLOCK_MONOTONIC);

    for (size_t i = 0; i < candidate->buffer_count; i++) {
        const struct stash_region *region = &entry->regions[candidate->buffers[i].region];
        const uint8_t *data = (const uint8_t *)entry + region->at[0];
        enum scalar_type scalar = candidate->buffers[i].scalar;

        is_summed[i] = scalar != SCALAR_UNKNOWN && region->results[0] == SNAPSHOT_TAKEN;
        if (is_summed[i])
            summaries[i] = scalar_size(scalar) == 2   ? summarise(data, region->bytes, 2)
                           : scalar_size(scalar) == 4 ? summarise(data, region->bytes, 4)
                                                      : summarise(data, region->bytes, 8);
    }
    session_lock();
    for (size_t i = 0; i < candidate->buffer_count; i++)
        if (is_summed[i])
            note_integer(kernel, candidate, &kernel->buffers[i], true, &summaries[i]);

    /* It may have been queued behind others, whose time is not its own. */
    uint64_t ns = now - min_u64(max_u64(candidate->began, spent.last_end), now);

    spent.last_end = now;
    if (!candidate->sample && (candidate->is_novel || candidate->is_due) &&
        has_room_to_spare(candidate, ns)) {
        candidate->sample = candidate->is_surprise || candidate->rarity <= RARE_CHANGES
                                ? SAMPLE_CHOSEN
                                : SAMPLE_SPARE;
        spent.count++;
        spent.bytes += candidate->bytes;
        spent.ns += ns;
    }
    session_unlock();
}
