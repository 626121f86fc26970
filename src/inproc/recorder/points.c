// SPDX-License-Identifier: MIT
#include "inproc/recorder/points.h"

#include "inproc/recorder/formats.h"
#include "inproc/recorder/process.h"
#include "inproc/recorder/sanitizer.h"
#include "shared/arena/flags.h"

#define BUCKETS 4096
#define MAX_DYNAMIC_POINTS 1024
#define MAX_POINTS 65536 /* no arena has ids for more */
#define MAX_SPAN_NAME 128

/* A channel without ids gets them after this many events, if under a quarter of ids are taken. */
#define EVENTS_FOR_IDS 1024
#define BUSY_CHANNELS_DIVISOR 4

static struct known_point *buckets[BUCKETS];
static const struct binding *later_bindings[BUCKETS];
static uint32_t points, dynamic_points;

static uint64_t hash_point(const struct point *point)
{
    return hash_string(
        hash_string(HASH_START + point->line * POINT_KINDS + point->kind, point->file),
        point->format);
}

static struct known_point *look_up(const struct point *point, uint64_t hash)
{
    /* Pairs with the release in add_point(). */
    struct known_point *known =
        __atomic_load_n(&buckets[hash_slot(hash, BUCKETS - 1)], __ATOMIC_ACQUIRE);

    for (; known; known = known->next_in_bucket) {
        if (known->hash != hash)
            continue;
        tsan_acquire(known);
        /* After a hash collision, arguments would be read with wrong types, so compare too. */
        if (known->point.kind == point->kind && strcmp(known->point.format, point->format) == 0)
            break;
    }
    return known;
}

static void note_if_integers(struct known_point *known)
{
    const struct point_layout *layout = &known->layout;
    uint64_t widths = 1;

    for (size_t i = layout->count; i-- > 0;) {
        enum value_kind kind = layout->values[i].kind;

        if (kind != VALUE_INT && kind != VALUE_LONG && kind != VALUE_POINTER)
            return;
        widths = widths << 1 | (kind != VALUE_INT);
    }
    known->integer_widths = widths;
    known->integers_size = (uint32_t)sizeof(struct common_fields) + layout->fixed_size;
}

static void note_if_plain(struct known_point *known)
{
    const struct point_layout *layout = &known->layout;

    for (const struct point_value *value = layout->values; value < layout->values + layout->count;
         value++) {
        bool is_number = value->kind >= VALUE_INT && value->kind <= VALUE_DOUBLE;

        if (!is_number && (value->kind != VALUE_STRING || value->bound_by != NO_ARGUMENT ||
                           value->bound != NO_NUMBER))
            return;
    }
    known->plain_size = (uint32_t)(sizeof(struct common_fields) + layout->fixed_size +
                                   layout->span_count * sizeof(uint32_t));
}

/* Needs the process lock. */
static struct known_point *add_point(const struct point *point, uint64_t hash)
{
    size_t file_size = strlen(point->file) + 1, format_size = strlen(point->format) + 1;
    struct known_point *known = process_allocate(sizeof *known + file_size + format_size);
    struct known_point **bucket = &buckets[hash_slot(hash, BUCKETS - 1)];

    if (!known)
        return NULL;
    known->point = *point;
    known->point.file = memcpy(known + 1, point->file, file_size);
    known->point.format = memcpy((char *)(known + 1) + file_size, point->format, format_size);
    point_lay_out(point->kind, point->format, &known->layout);
    note_if_integers(known);
    note_if_plain(known);
    known->hash = hash;
    known->next_in_bucket = *bucket;
    tsan_release(known);
    /* Pairs with the acquire in look_up(). */
    __atomic_store_n(bucket, known, __ATOMIC_RELEASE);
    return known;
}

struct known_point *points_find(const struct point *point, bool is_constant)
{
    uint64_t hash = hash_point(point);
    struct known_point *known = look_up(point, hash);
    struct suspended suspended;

    /* Relaxed: the limits need not be exact. */
    if (known || __atomic_load_n(&points, __ATOMIC_RELAXED) >= MAX_POINTS ||
        (!is_constant &&
         (__atomic_load_n(&dynamic_points, __ATOMIC_RELAXED) >= MAX_DYNAMIC_POINTS ||
          strlen(point->format) > POINT_MAX_FORMAT)))
        return known;
    process_lock(&suspended);
    known = look_up(point, hash);
    if (!known) {
        known = add_point(point, hash);
        __atomic_fetch_add(&points, 1, __ATOMIC_RELAXED);
        __atomic_fetch_add(&dynamic_points, !is_constant, __ATOMIC_RELAXED);
    }
    process_unlock(&suspended);
    return known;
}

struct known_point *points_find_end(struct known_point *begin)
{
    /* Pairs with the release below. */
    struct known_point *end = __atomic_load_n(&begin->end, __ATOMIC_ACQUIRE);

    if (end)
        return end;
    tsan_acquire(begin);

    char format[MAX_SPAN_NAME + sizeof POINT_END_FIELDS];
    struct point point = begin->point;
    size_t length = min_u64(point_name_length(point.format), MAX_SPAN_NAME);

    memcpy(mempcpy(format, point.format, length), POINT_END_FIELDS, sizeof POINT_END_FIELDS);
    point.kind = POINT_END;
    point.format = format;
    end = points_find(&point, true);
    __atomic_store_n(&begin->end, end, __ATOMIC_RELEASE);
    return end;
}

static const struct binding **bucket_of(const struct known_point *known, uint64_t key)
{
    return &later_bindings[hash_slot(key ^ (uintptr_t)known, BUCKETS - 1)];
}

const struct binding *point_later_binding(const struct known_point *known, uint64_t key)
{
    /* Pairs with the release in add_binding(). */
    const struct binding *binding = __atomic_load_n(bucket_of(known, key), __ATOMIC_ACQUIRE);

    while (binding && (binding->key != key || binding->known != known))
        binding = binding->next_in_bucket;
    return binding;
}

/* Needs the process lock. NULL without memory. */
static const struct binding *add_binding(struct known_point *known, const struct channel *channel,
                                         int level)
{
    uint64_t key = binding_key(channel, level);
    const struct binding **place =
        known->first_binding ? bucket_of(known, key) : &known->first_binding;
    struct binding *added = process_allocate(sizeof *added);
    struct point point = known->point;

    if (!added)
        return NULL;
    point.channel = channel->unlisted.name;
    point.level = level;
    *added = (struct binding){
        .key = key, .known = known, .next_in_bucket = *place, .id = formats_register_point(&point)};
    if (!known->first_binding && known->integers_size && known->layout.count <= 2 && added->id) {
        known->fast_key = key;
        known->fast_id = added->id;
    }
    /* Pairs with the acquires in point_binding() and point_later_binding(). */
    __atomic_store_n(place, added, __ATOMIC_RELEASE);
    return added;
}

/* Relaxed: an event that sees the change late carries its format. */
static bool takes_ids(struct channel *channel)
{
    if (__atomic_load_n(&channel->takes_ids, __ATOMIC_RELAXED))
        return true;
    if (__atomic_load_n(&channel->events_without_id, __ATOMIC_RELAXED) >= EVENTS_FOR_IDS ||
        __atomic_add_fetch(&channel->events_without_id, 1, __ATOMIC_RELAXED) != EVENTS_FOR_IDS ||
        !formats_are_below(BUSY_CHANNELS_DIVISOR))
        return false;
    __atomic_store_n(&channel->takes_ids, true, __ATOMIC_RELAXED);
    return true;
}

uint16_t point_id(struct known_point *known, struct channel *channel, int level)
{
    const struct binding *binding = point_binding(known, channel, level);
    struct suspended suspended;

    if (binding)
        return binding->id;
    /* The flag is set here so that only a point's first event pays for the test. */
    if (level <= FLYREC_CRIT_LEVEL && !arena_has_flag(process_arena.header, ARENA_CRITICAL))
        arena_set_flag(process_arena.header, ARENA_CRITICAL);
    if (!takes_ids(channel) || strlen(known->point.format) > POINT_MAX_FORMAT)
        return 0;
    process_lock(&suspended);
    binding = point_binding(known, channel, level);
    if (!binding)
        binding = add_binding(known, channel, level);
    process_unlock(&suspended);
    return binding ? binding->id : 0;
}
