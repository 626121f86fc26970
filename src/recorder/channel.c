// SPDX-License-Identifier: MIT
#include "recorder/channel.h"

#include "arena/channel.h"
#include "arena/presence.h"
#include "recorder/formats.h"
#include "recorder/notice.h"
#include "recorder/pool.h"
#include "recorder/process.h"
#include "recorder/sanitizer.h"
#include "recorder/thread.h"
#include "schema/events.h"
#include "schema/levels.h"
#include "schema/selection.h"

#include <errno.h>
#include <unistd.h>

#define DEFAULT_SUB_BUFFER_PAGES BATCH_PAGES
#define DEFAULT_SUB_BUFFER_COUNT 16
#define DEFAULT_PROMISE_PAGES 16
#define SPARED_SLOTS 8 /* of a name, whose processes died without exiting */

_Static_assert(FLYREC_OFF == LEVEL_OFF && FLYREC_DEBUG_LEVEL == LEVEL_MAX, "levels");

static struct channel *channels[MAX_CHANNELS];
static uint32_t channel_count;

/* Where a static handle leads that could not be opened. */
static struct channel refused = {.handle = {&refused.handle, &refused.unlisted.limit}};

static bool is_sound_name(const char *name)
{
    size_t length = name ? strnlen(name, CHANNEL_NAME_BYTES) : 0;

    for (size_t i = 0; i < length; i++)
        if ((unsigned char)name[i] < ' ' || strchr(",=\x7f", name[i]))
            return false;
    return length && length < CHANNEL_NAME_BYTES;
}

static uint64_t pages_for(uint64_t bytes)
{
    return bytes / PAGE_BYTES + (bytes % PAGE_BYTES != 0);
}

static int within_mode(int level)
{
    return process_settings.critical_only && level > FLYREC_ERR_LEVEL ? FLYREC_ERR_LEVEL : level;
}

static bool is_sound_level(int level)
{
    return level >= LEVEL_OFF && level <= LEVEL_MAX;
}

static bool are_sound_options(const struct flyrec_channel_options *options)
{
    const uint64_t most = RING_MAX_BYTES / PAGE_BYTES;

    return is_sound_level(options->level) && options->reserved == 0 &&
           max_u64(pages_for(options->sub_buffer_size), 1) <=
               most / max_u64(options->sub_buffer_count, 1);
}

/* One that is longer than ours is from a later header, and may ask for nothing that we lack. */
static bool copy_options(struct flyrec_channel_options *copy,
                         const struct flyrec_channel_options *given)
{
    if (given->size < sizeof *copy || given->size > PAGE_BYTES)
        return false;
    for (size_t i = sizeof *copy; i < given->size; i++)
        if (((const char *)given)[i])
            return false;
    *copy = *given;
    return true;
}

static void set_sizes(struct arena_channel *sizes, const struct flyrec_channel_options *options)
{
    uint64_t default_pages = process_settings.ring_bytes / PAGE_BYTES;
    uint64_t pages = pages_for(options->sub_buffer_size), count = options->sub_buffer_count;

    if (!pages)
        pages = min_u64(default_pages / (count ? count : DEFAULT_SUB_BUFFER_COUNT),
                        DEFAULT_SUB_BUFFER_PAGES);
    pages = max_u64(pages, 1);
    sizes->sub_buffer_pages = (uint32_t)pages;
    sizes->sub_buffer_count = (uint32_t)max_u64(count ? count : default_pages / pages, 2);
}

static uint32_t ring_pages(const struct arena_channel *sizes)
{
    return sizes->sub_buffer_pages * sizes->sub_buffer_count;
}

/* Keeps room for one thread's ring, so that other channels cannot take it first. */
static uint32_t promise_pages(const struct channel *channel)
{
    uint32_t pages = ring_pages(&channel->unlisted);

    if (!channel->has_own_sizes)
        return pool_promise(&process_arena, (uint32_t)min_u64(pages, DEFAULT_PROMISE_PAGES),
                            FOR_DEFAULT_PROMISE);

    uint32_t promised = pool_promise(&process_arena, pages, FOR_ASKED_PROMISE);

    if (promised < pages && !process_arena.header->allocated &&
        process_arena.header->creator == (uint32_t)getpid())
        notice("channel %s has room for only %u of its %u KiB; FLYREC_ARENA_SIZE gives more",
               channel->unlisted.name, promised * (PAGE_BYTES >> 10), pages * (PAGE_BYTES >> 10));
    return promised;
}

/* Whether it suits, and its process has gone. One that seems to be us is from before an exec. */
static bool is_left(const struct arena_channel *slot, const struct arena_channel *wanted,
                    uint64_t *owner)
{
    if (arena_channel_state(slot) == CHANNEL_UNREADY || arena_channel_is_frozen(slot) ||
        strncmp(slot->name, wanted->name, sizeof slot->name) != 0 ||
        ring_pages(slot) != ring_pages(wanted))
        return false;
    /* Relaxed, like the exchange in inherit_slot(): the old owner is dead. */
    *owner = __atomic_load_n(&slot->owner, __ATOMIC_RELAXED);
    return *owner == process_self() || !arena_owner_lives(*owner, process_self());
}

/* Takes over a slot with its rings, but spares the first few of processes that may have crashed. */
static uint32_t inherit_slot(struct arena *arena, const struct arena_channel *wanted)
{
    uint32_t used = arena_channels_used(arena);
    uint32_t spared =
        used < arena->channel_slots && pool_is_below(arena, FOR_DEAD_PROCESSES) ? SPARED_SLOTS : 0;
    uint64_t owner;

    for (uint32_t i = 0; i < used; i++) {
        struct arena_channel *slot = &arena->channels[i];

        if (!is_left(slot, wanted, &owner))
            continue;
        if (spared && arena_channel_state(slot) != CHANNEL_EXITED && owner != process_self())
            spared--;
        else if (__atomic_compare_exchange_n(&slot->owner, &owner, process_self(), false,
                                             __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            return i + 1;
    }
    return 0;
}

/* Returns the slot's number, from 1; or 0 if the table is full. */
static uint32_t find_slot(const struct channel *channel)
{
    struct arena *arena = &process_arena;
    uint32_t inherited = inherit_slot(arena, &channel->unlisted), used = arena_channels_used(arena);

    if (inherited)
        return inherited;
    /* Relaxed: set_state() publishes it. */
    if (used < arena->channel_slots)
        used = __atomic_fetch_add(&arena->header->channels_used, 1, __ATOMIC_RELAXED);
    if (used >= arena->channel_slots)
        return 0;

    struct arena_channel *slot = &arena->channels[used];

    slot->owner = process_self();
    slot->sub_buffer_pages = channel->unlisted.sub_buffer_pages;
    slot->sub_buffer_count = channel->unlisted.sub_buffer_count;
    slot->promised = promise_pages(channel);
    memcpy(slot->name, channel->unlisted.name, sizeof slot->name);
    return used + 1;
}

static void set_state(struct channel *channel, enum channel_state state)
{
    /* Pairs with the acquire in arena_channel_state(). */
    __atomic_store_n(&channel->lane.channel->state, state, __ATOMIC_RELEASE);
}

/* Needs the process lock, and a process that is recording. */
static void take_slot(struct channel *channel, uint32_t limit)
{
    uint32_t slot = find_slot(channel), pages = ring_pages(&channel->unlisted);

    /* Now, while there is still an id for it. */
    formats_register_type(&unlisted_schema);
    channel->lane = (struct lane){
        .kind = RING_EVENTS,
        .slot = slot,
        .channel = slot ? &process_arena.channels[slot - 1] : &channel->unlisted,
        .page_limit = pages,
        .batch_pages = (uint32_t)min_u64(BATCH_PAGES, pages / 2),
    };
    /* Relaxed, here and in flyrec_channel_close(): a level guards no data. */
    __atomic_store_n(&channel->lane.channel->limit, limit, __ATOMIC_RELAXED);
    set_state(channel, channel->users ? CHANNEL_OPEN : CHANNEL_CLOSED);
    show_release(channel);
    /* Pairs with the acquires in flyrec_enabled() and limit_of(). */
    __atomic_store_n(&channel->handle.limit_, &channel->lane.channel->limit, __ATOMIC_RELEASE);
}

static uint32_t limit_of(const flyrec_channel *shared)
{
    /* Pairs with the release in take_slot(). */
    return __atomic_load_n(__atomic_load_n(&shared->limit_, __ATOMIC_ACQUIRE), __ATOMIC_RELAXED);
}

static struct channel *add_channel(const char *name, const struct flyrec_channel_options *options,
                                   int level)
{
    struct channel *channel = process_allocate(sizeof *channel);

    if (!channel)
        return NULL;
    channel->handle = (flyrec_channel){&channel->handle, &channel->unlisted.limit, FLYREC_UNKNOWN_};
    channel->index = channel_count;
    channel->has_own_sizes = options->sub_buffer_size || options->sub_buffer_count;
    /* Already now, since another thread may be forking. */
    channel->limit_at_fork = channel->unlisted.limit = (uint32_t)(level + 1);
    set_sizes(&channel->unlisted, options);
    memcpy(channel->unlisted.name, name, strlen(name));
    channels[channel_count] = channel;
    /* Pairs with the acquire in channels_note_levels(). */
    __atomic_store_n(&channel_count, channel_count + 1, __ATOMIC_RELEASE);
    return channel;
}

/* Needs the process lock. Returns an errno. */
static int open_channel(const char *name, const struct flyrec_channel_options *options,
                        struct channel **opened)
{
    if (!is_sound_name(name) || !are_sound_options(options))
        return EINVAL;

    bool recording =
        process_start(STARTED_BY_CHANNEL, pages_for(options->sub_buffer_size) * PAGE_BYTES *
                                              max_u64(options->sub_buffer_count, 2));
    struct channel *channel = NULL;
    int level = options->level;

    levels_find(process_settings.text[SETTING_LEVEL], name, &level);
    level = within_mode(level);
    if (!recording || !selection_has_logs(&process_settings))
        level = LEVEL_OFF;
    for (uint32_t i = 0; i < channel_count && !channel; i++)
        if (strcmp(channels[i]->unlisted.name, name) == 0)
            channel = channels[i];
    if (!channel && channel_count == MAX_CHANNELS)
        return ENOSPC;
    *opened = channel = channel ? channel : add_channel(name, options, level);
    if (!channel)
        return ENOMEM;
    channel->users++;
    if (recording && !channel->lane.channel)
        take_slot(channel, channel->limit_at_fork);
    if (recording && channel->users == 1) {
        if (!arena_channel_is_frozen(channel->lane.channel))
            arena_channel_set_level(&process_arena, channel->lane.channel, level);
        set_state(channel, CHANNEL_OPEN);
    }
    return 0;
}

/* Needs the process lock. */
static void attach_static(flyrec_channel *handle)
{
    struct flyrec_channel_options options = {sizeof options, handle->sub_buffer_size_,
                                             handle->sub_buffer_count_, handle->level_};
    struct channel *channel = &refused;
    int problem = open_channel(handle->name_, &options, &channel);

    if (problem)
        notice("channel %s is off: %s", handle->name_,
               problem == EINVAL   ? "its name, level or size is not valid"
               : problem == ENOSPC ? "the process has 1,024 others"
                                   : "there is no memory for it");
    /* Pairs with the acquires in flyrec_enabled() and channel_of(). */
    __atomic_store_n(&handle->shared_, problem ? &refused.handle : &channel->handle,
                     __ATOMIC_RELEASE);
}

struct channel *channel_attach(flyrec_channel *handle)
{
    if (!handle)
        return NULL;
    if (limit_of(&channel_of(handle)->handle) == FLYREC_UNKNOWN_) {
        struct suspended suspended;

        process_lock(&suspended);
        if (handle->name_ && handle->shared_ == handle)
            attach_static(handle);
        else if (handle->shared_->limit_ == &handle->shared_->unattached_ &&
                 process_start(STARTED_BY_CHANNEL, 0))
            take_slot(channel_of(handle), channel_of(handle)->limit_at_fork);
        process_unlock(&suspended);
    }

    struct channel *channel = channel_of(handle);

    return channel->lane.channel ? channel : NULL;
}

flyrec_channel *flyrec_channel_open(const char *name, const struct flyrec_channel_options *options)
{
    struct flyrec_channel_options copy = FLYREC_CHANNEL_OPTIONS_INIT;
    struct channel *channel = NULL;
    struct suspended suspended;

    process_lock(&suspended);

    int problem =
        options && !copy_options(&copy, options) ? EINVAL : open_channel(name, &copy, &channel);

    process_unlock(&suspended);
    if (problem)
        errno = problem;
    return problem ? NULL : &channel->handle;
}

void flyrec_channel_close(flyrec_channel *handle)
{
    /* A static handle must go on working in destructors. */
    struct channel *channel = handle && !handle->name_ ? channel_attach(handle) : NULL;
    struct suspended suspended;

    if (!channel)
        return;
    process_lock(&suspended);
    if (channel->users && --channel->users == 0) {
        __atomic_store_n(&channel->lane.channel->limit, 0, __ATOMIC_RELAXED);
        set_state(channel, CHANNEL_CLOSED);
    }
    process_unlock(&suspended);
}

int flyrec_channel_set_level(flyrec_channel *handle, int level)
{
    if (!is_sound_level(level))
        return -EINVAL;

    struct channel *channel = channel_attach(handle);

    if (channel)
        arena_channel_set_level(&process_arena, channel->lane.channel, within_mode(level));
    return 0;
}

int flyrec_channel_level(flyrec_channel *handle)
{
    const struct channel *channel = channel_attach(handle);

    return channel ? arena_channel_level(channel->lane.channel) : FLYREC_OFF;
}

void flyrec_channel_freeze(flyrec_channel *handle)
{
    const struct channel *channel = channel_attach(handle);

    if (channel)
        arena_channel_freeze(&process_arena, channel->lane.channel);
}

void channels_note_levels(void)
{
    /* Pairs with the release in add_channel(). */
    for (uint32_t i = __atomic_load_n(&channel_count, __ATOMIC_ACQUIRE); i-- > 0;) {
        uint32_t limit = limit_of(&channels[i]->handle);

        /* Relaxed: two threads that fork at once would store the same. */
        if (limit != FLYREC_UNKNOWN_)
            __atomic_store_n(&channels[i]->limit_at_fork, limit, __ATOMIC_RELAXED);
    }
}

void channels_detach(void)
{
    for (uint32_t i = 0; i < channel_count; i++) {
        if (!channels[i]->lane.channel)
            continue;
        channels[i]->lane.channel = NULL;
        channels[i]->unlisted.frozen = 0;
        channels[i]->handle.limit_ = &channels[i]->handle.unattached_;
    }
}

void channels_leave(void)
{
    for (uint32_t i = 0; i < channel_count; i++) {
        if (!channels[i]->lane.channel)
            continue;
        set_state(channels[i], CHANNEL_EXITED);
        if (arena_channel_is_frozen(channels[i]->lane.channel) && process_arena.path[0] &&
            !process_arena.header->allocated)
            notice("channel %s is frozen; for its history, run: flyrec recover %d",
                   channels[i]->unlisted.name, getpid());
    }
}
