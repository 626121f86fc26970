// SPDX-License-Identifier: MIT
#include "inproc/recorder/channel.h"

#include "inproc/recorder/clock.h"
#include "inproc/recorder/formats.h"
#include "inproc/recorder/notice.h"
#include "inproc/recorder/process.h"
#include "inproc/recorder/sanitizer.h"
#include "inproc/recorder/slots.h"
#include "inproc/recorder/thread.h"
#include "shared/arena/override.h"
#include "shared/base/sized_options.h"
#include "shared/events/events.h"
#include "shared/events/levels.h"
#include "shared/settings/selection.h"

#include <errno.h>
#include <unistd.h>

#define DEFAULT_SUB_BUFFER_PAGES BATCH_PAGES
#define DEFAULT_SUB_BUFFER_COUNT 16

/* How many closed channels keep their rings: normally, and when slots are scarce. */
#define SPARED_CHANNELS 64
#define SPARED_CHANNELS_IF_SCARCE 3

/* A channel in a reused slot gets format ids at once only while under 1/8 of them are taken. */
#define LATE_CHANNELS_DIVISOR 8

_Static_assert(FLYREC_OFF == LEVEL_OFF && FLYREC_DEBUG_LEVEL == LEVEL_MAX, "levels");
_Static_assert(LIMIT_OVERRIDDEN == FLYREC_UNKNOWN_ && LIMIT_MAX == LEVEL_MAX + 1, "limits");

static struct channel *channels[MAX_CHANNELS];
static uint32_t channel_count;
static uint64_t closes;

/* A static handle that could not be opened points at this channel, which is always off. */
static struct channel refused = {
    .handle = {.shared_ = &refused.handle, .limit_ = &refused.unlisted.limit}};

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

static bool has_rings(const struct channel *channel)
{
    /* Pairs with the release in attach_rings(). */
    return __atomic_load_n(&channel->has_rings, __ATOMIC_ACQUIRE);
}

static bool is_frozen(const struct channel *channel)
{
    return has_rings(channel) && arena_channel_is_frozen(channel->group.channel);
}

/* `group` is left as it is, since a write that began before the close may still use it. */
static void detach_rings(struct channel *channel)
{
    arena_channel_write(&channel->unlisted, (struct channel_level){0});
    /* Relaxed: a thread that sees either store only skips its event. */
    __atomic_store_n(&channel->has_rings, false, __ATOMIC_RELAXED);
    __atomic_store_n(&channel->handle.limit_, &channel->unlisted.limit, __ATOMIC_RELAXED);
}

enum donor_choice {
    THAWED_WITH_SLOT,
    FROZEN_WITH_SLOT,
    WITHOUT_SLOT,
};

static bool can_donate(const struct channel *channel, enum donor_choice choice)
{
    if (channel->users || !has_rings(channel))
        return false;
    return choice == (!channel->group.slot ? WITHOUT_SLOT
                      : is_frozen(channel) ? FROZEN_WITH_SLOT
                                           : THAWED_WITH_SLOT);
}

/*
 * The longest-closed channel, if more than `spared` qualify. Pages never leave their rings, so skip
 * any with under half the pages of the largest candidate, counting no more than `useful_pages`.
 */
static struct channel *find_donor(enum donor_choice choice, uint32_t spared, uint32_t useful_pages)
{
    struct channel *donor = NULL;
    uint32_t count = 0, most_pages = 0;

    for (uint32_t i = 0; i < channel_count; i++) {
        if (!can_donate(channels[i], choice))
            continue;
        count++;
        if (closes - channels[i]->closed_at >= spared)
            most_pages = (uint32_t)max_u64(most_pages, slot_pages(channels[i]->group.channel));
    }
    for (uint32_t i = 0; count > spared && i < channel_count; i++)
        if (can_donate(channels[i], choice) &&
            slot_pages(channels[i]->group.channel) >= min_u64(most_pages, useful_pages) / 2 &&
            (!donor || channels[i]->closed_at < donor->closed_at))
            donor = channels[i];
    return donor;
}

/* Swapping the indices lets each living thread keep the ring that it had. Returns the slot. */
static uint32_t transfer_rings(struct channel *donor, struct channel *taker)
{
    uint32_t index = taker->index;

    arena_channel_thaw(&process_arena, donor->group.channel);
    detach_rings(donor);
    taker->index = donor->index;
    donor->index = index;
    if (donor->group.slot)
        slot_rename(donor->group.channel, &taker->unlisted);
    return donor->group.slot;
}

/* Returns the slot's number; or 0 if open channels have them all. */
static uint32_t find_slot(struct channel *channel)
{
    const struct arena_channel *wanted = &channel->unlisted;
    bool scarce = slots_are_scarce();
    uint32_t slot = slots_inherit(wanted);

    if (slot)
        return slot;

    struct channel *donor =
        scarce ? find_donor(THAWED_WITH_SLOT, SPARED_CHANNELS_IF_SCARCE, slot_ring_pages(wanted))
               : find_donor(THAWED_WITH_SLOT, SPARED_CHANNELS, 0);

    if (!donor && scarce)
        slot = slots_take_over(wanted);
    if (!donor && !slot)
        slot = slots_add(wanted);
    for (enum donor_choice choice = 0; !donor && !slot && choice <= WITHOUT_SLOT; choice++)
        donor = find_donor(choice, 0, 0);
    return donor ? transfer_rings(donor, channel) : slot;
}

/* Needs the process lock, and a process that is recording. */
static void attach_rings(struct channel *channel, uint32_t slot, struct channel_level level)
{
    struct arena_channel *state = slot ? slot_at(slot) : &channel->unlisted;
    uint32_t pages = slot_ring_pages(&channel->unlisted);

    /* Register the event for points without ids now, while there is still an id for it. */
    formats_register_type(&unlisted_schema);
    channel->group = (struct ring_group){
        .kind = RING_EVENTS,
        .slot = slot,
        .channel = state,
        .opened_at = arena_channel_renamed_at(state),
        .page_limit = pages,
        .batch_pages = (uint32_t)min_u64(BATCH_PAGES, pages / 2),
    };
    /* Each channel name needs its own ids, so an endless series of names must not get them. */
    if (!channel->takes_ids)
        channel->takes_ids =
            (slot && !arena_channel_renamed_at(state)) || formats_are_below(LATE_CHANNELS_DIVISOR);
    if (slot)
        slot_promise_pages(state, channel->has_explicit_sizes);
    state->knows_overrides = true;
    arena_channel_write(state, level);
    arena_channel_set_state(state, CHANNEL_OPEN);
    tsan_release(channel);
    /* These pair with the acquires in has_rings(), and in flyrec_enabled() and is_unattached(). */
    __atomic_store_n(&channel->has_rings, true, __ATOMIC_RELEASE);
    __atomic_store_n(&channel->handle.limit_, &state->limit, __ATOMIC_RELEASE);
}

/* A static handle before its first use, or an open channel after a fork. */
static bool is_unattached(const flyrec_channel *shared)
{
    /* Pairs with the release in attach_rings(). */
    return __atomic_load_n(&shared->limit_, __ATOMIC_ACQUIRE) == &shared->unattached_;
}

static struct channel *add_channel(void)
{
    struct channel *channel = process_allocate(sizeof *channel);

    if (!channel)
        return NULL;
    channel->handle = (flyrec_channel){.shared_ = &channel->handle,
                                       .limit_ = &channel->unlisted.limit,
                                       .unattached_ = FLYREC_UNKNOWN_};
    channel->index = channel_count;
    /* The first pairs with the acquire in channel_at(). The second is for a forked child. */
    __atomic_store_n(&channels[channel_count], channel, __ATOMIC_RELEASE);
    __atomic_store_n(&channel_count, channel_count + 1, __ATOMIC_RELEASE);
    return channel;
}

/* Chooses a frozen channel only if there is no other. */
static struct channel *find_longest_closed(void)
{
    struct channel *found = NULL;

    for (uint32_t i = 0; i < channel_count; i++) {
        struct channel *channel = channels[i];

        if (!channel->users && (!found || (is_frozen(channel) != is_frozen(found)
                                               ? is_frozen(found)
                                               : channel->closed_at < found->closed_at)))
            found = channel;
    }
    return found;
}

static uint64_t key_of(const char *name)
{
    return (hash_string(HASH_START, name) << 1 | 1) * (LEVEL_MAX + 1);
}

static struct channel *find_channel(const char *name)
{
    uint64_t key = key_of(name);

    for (uint32_t i = 0; i < channel_count; i++)
        if (channels[i]->key == key && strcmp(channels[i]->unlisted.name, name) == 0)
            return channels[i];
    return NULL;
}

/* The key is invalid while the name changes: another thread may fork, and its child look it up. */
static void give_name(struct channel *channel, const char *name,
                      const struct flyrec_channel_options *options)
{
    channel->key = key_of("");
    __atomic_thread_fence(__ATOMIC_RELEASE);
    channel->has_explicit_sizes = options->sub_buffer_size || options->sub_buffer_count;
    channel->takes_ids = false;
    channel->events_without_id = 0;
    set_sizes(&channel->unlisted, options);
    memset(channel->unlisted.name, 0, sizeof channel->unlisted.name);
    memcpy(channel->unlisted.name, name, strlen(name));
    /* Like the fence, this release orders the stores for a child that another thread forks. */
    __atomic_store_n(&channel->key, key_of(name), __ATOMIC_RELEASE);
}

static void reopen(struct channel *channel, struct channel_level level)
{
    /* Relaxed, as in rings_claim(): it only guides a choice. */
    __atomic_store_n(&channel->group.opened_at, clock_now(), __ATOMIC_RELAXED);
    if (channel->group.slot)
        slot_promise_pages(channel->group.channel, channel->has_explicit_sizes);
    if (!is_frozen(channel))
        arena_channel_write(channel->group.channel, level);
    arena_channel_set_state(channel->group.channel, CHANNEL_OPEN);
}

static void note_level(struct channel *channel, struct channel_level level)
{
    /* Relaxed: two threads that fork at once would store the same. */
    __atomic_store(&channel->at_fork, &level, __ATOMIC_RELAXED);
}

static struct channel_level starting_level(const char *name, int level)
{
    levels_find(process_settings.text[SETTING_LEVEL], name, &level);
    return (struct channel_level){
        .limit = selection_has_logs(&process_settings) ? (uint32_t)(within_mode(level) + 1) : 0};
}

/* Needs the process lock. Returns an errno. */
static int open_channel(const char *name, const struct flyrec_channel_options *options,
                        struct channel **opened)
{
    if (!is_sound_name(name) || !are_sound_options(options))
        return EINVAL;

    bool recording =
        process_start(STARTED_BY_CHANNEL, pages_for(options->sub_buffer_size) * PAGE_BYTES *
                                              max_u64(options->sub_buffer_count, 2)) &&
        process_is_recording();
    struct channel *known = find_channel(name), *channel = known;

    if (!known)
        channel = channel_count < MAX_CHANNELS ? add_channel() : find_longest_closed();
    if (!channel)
        return channel_count < MAX_CHANNELS ? ENOMEM : ENOSPC;
    if (!known)
        give_name(channel, name, options);
    if (!channel->users)
        note_level(channel, starting_level(name, options->level));
    /* The release is for a child that another thread forks, which needs the level noted above. */
    __atomic_store_n(&channel->users, channel->users + 1, __ATOMIC_RELEASE);
    *opened = channel;
    if (!recording)
        return 0;
    if (!has_rings(channel))
        attach_rings(channel, find_slot(channel), channel->at_fork);
    else if (!known)
        attach_rings(channel, transfer_rings(channel, channel), channel->at_fork);
    else if (channel->users == 1)
        reopen(channel, channel->at_fork);
    return 0;
}

/* Needs the process lock. */
static void attach_static(flyrec_channel *handle)
{
    struct flyrec_channel_options options = {.size = sizeof options,
                                             .sub_buffer_size = handle->sub_buffer_size_,
                                             .sub_buffer_count = handle->sub_buffer_count_,
                                             .level = handle->level_};
    struct channel *channel = &refused;
    int problem = open_channel(handle->name_, &options, &channel);

    if (problem)
        notice("channel %s is off: %s", handle->name_,
               problem == EINVAL   ? "its name, level or size is not valid"
               : problem == ENOSPC ? "the process has 1,024 others open"
                                   : "there is no memory for it");
    else /* Static channels are few, so they all get ids. Relaxed, as in takes_ids(). */
        __atomic_store_n(&channel->takes_ids, true, __ATOMIC_RELAXED);
    /* Pairs with the acquires in flyrec_enabled() and channel_of(). */
    __atomic_store_n(&handle->shared_, problem ? &refused.handle : &channel->handle,
                     __ATOMIC_RELEASE);
}

struct channel *channel_attach(flyrec_channel *handle)
{
    if (!handle)
        return NULL;
    if (is_unattached(&channel_of(handle)->handle)) {
        struct suspended suspended;

        process_lock(&suspended);
        if (handle->name_ && handle->shared_ == handle)
            attach_static(handle);
        else if (is_unattached(handle->shared_) && process_start(STARTED_BY_CHANNEL, 0))
            attach_rings(channel_of(handle), find_slot(channel_of(handle)),
                         channel_of(handle)->at_fork);
        process_unlock(&suspended);
    }

    struct channel *channel = channel_of(handle);

    if (!has_rings(channel))
        return NULL;
    override_expire_level(&process_arena, channel->group.channel);
    return channel;
}

flyrec_channel *flyrec_channel_open(const char *name, const struct flyrec_channel_options *options)
{
    struct flyrec_channel_options copy = FLYREC_CHANNEL_OPTIONS_INIT;
    struct channel *channel = NULL;
    struct suspended suspended;

    process_lock(&suspended);

    bool is_valid = !options || sized_options_copy(&copy, sizeof copy, options, options->size);
    int problem = is_valid ? open_channel(name, &copy, &channel) : EINVAL;

    process_unlock(&suspended);
    if (problem)
        errno = problem;
    return problem ? NULL : &channel->handle;
}

static void close_for_all(struct channel *channel)
{
    channel->closed_at = ++closes;
    if (!has_rings(channel)) {
        detach_rings(channel);
        return;
    }
    /* If an override has thawed the channel, this freezes it again. */
    override_restore_level(&process_arena, channel->group.channel);
    arena_channel_write(channel->group.channel, (struct channel_level){0});
    arena_channel_set_state(channel->group.channel, CHANNEL_CLOSED);
    slot_withdraw_promise(channel->group.channel);
}

void flyrec_channel_close(flyrec_channel *handle)
{
    /* A static handle must go on working in destructors. */
    struct channel *channel = handle && !handle->name_ ? channel_of(handle) : NULL;
    struct suspended suspended;

    if (!channel)
        return;
    process_lock(&suspended);
    if (channel->users && --channel->users == 0)
        close_for_all(channel);
    process_unlock(&suspended);
}

int flyrec_channel_set_level(flyrec_channel *handle, int level)
{
    if (!is_sound_level(level))
        return -EINVAL;

    struct channel *channel = channel_attach(handle);

    if (channel)
        arena_channel_set_level(&process_arena, channel->group.channel, within_mode(level));
    return 0;
}

int flyrec_channel_level(flyrec_channel *handle)
{
    const struct channel *channel = channel_attach(handle);

    return channel ? arena_channel_level(channel->group.channel) : FLYREC_OFF;
}

void flyrec_channel_freeze(flyrec_channel *handle)
{
    const struct channel *channel = channel_attach(handle);

    if (channel)
        arena_channel_freeze(&process_arena, channel->group.channel);
}

/* Needs no lock. NULL after the last channel. */
static struct channel *channel_at(uint32_t index)
{
    /* Pairs with the release in add_channel(). */
    return index < MAX_CHANNELS ? __atomic_load_n(&channels[index], __ATOMIC_ACQUIRE) : NULL;
}

void channels_note_levels(void)
{
    struct channel *channel;

    for (uint32_t i = 0; (channel = channel_at(i)); i++) {
        if (!has_rings(channel) || arena_channel_state(channel->group.channel) != CHANNEL_OPEN)
            continue;

        /* The child inherits an override, but its channel is never frozen. */
        struct channel_level level = arena_channel_read(channel->group.channel);

        level.override &= ~OVERRIDE_WAS_FROZEN;
        note_level(channel, level);
    }
}

void channels_detach(void)
{
    for (uint32_t i = 0; i < channel_count; i++) {
        struct channel *channel = channels[i];

        /* Another thread may have been in the middle of transfer_rings(). */
        channel->index = i;
        channel->unlisted.frozen = 0;
        detach_rings(channel);
        if (channel->users && process_is_recording())
            channel->handle.limit_ = &channel->handle.unattached_;
    }
}

void channels_leave(void)
{
    const struct channel *channel;

    for (uint32_t i = 0; (channel = channel_at(i)); i++) {
        if (!has_rings(channel))
            continue;
        override_expire_level(&process_arena, channel->group.channel);
        arena_channel_set_state(channel->group.channel, CHANNEL_EXITED);
        if (is_frozen(channel) && process_arena.path[0] && !process_arena.header->allocated)
            notice("channel %s is frozen; for its history, run: flyrec recover %d",
                   channel->unlisted.name, getpid());
    }
}
