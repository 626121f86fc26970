// SPDX-License-Identifier: MIT
#include "tool/run/tuning.h"

#include "shared/arena/liveness.h"
#include "shared/arena/override.h"
#include "shared/base/list.h"
#include "shared/events/levels.h"
#include "tool/collect/lookup.h"
#include "util/alloc.h"
#include "util/text.h"

#include <stdlib.h>

void tuning_add(struct tuning *tuning, struct arena_channel *slot)
{
    struct tuned_channel *channel = APPEND(tuning->channels, tuning->count);

    *channel = (struct tuned_channel){.slot = slot};
    channel->level = channel->level_before = arena_channel_level(slot);
    memcpy(channel->name, slot->name, sizeof channel->name - 1);
}

void tuning_start(struct tuning *tuning, struct arena *arena, pid_t pid)
{
    bool all = !pid || (arena->header->allocated && (arena->header->creator == (uint32_t)pid ||
                                                     arena->header->program == (uint32_t)pid));
    uint64_t self = arena_owner_self();

    *tuning = (struct tuning){.arena = arena};
    overrides_expire(arena);
    for (uint32_t i = 0, count = arena_channels_used(arena); i < count; i++) {
        struct arena_channel *slot = &arena->channels[i];

        if (arena_channel_state(slot) != CHANNEL_OPEN || !arena_owner_lives(slot->owner, self))
            continue;
        /* In another namespace, the process knows itself by another pid. */
        if (!all && owner_pid(slot->owner) != pid && arena_owners_share_pids(slot->owner, self))
            continue;
        tuning_add(tuning, slot);
    }
}

static bool covers_any(const struct tuning *tuning, const char *rule)
{
    int level;

    for (size_t i = 0; i < tuning->count; i++)
        if (levels_find(rule, tuning->channels[i].name, &level))
            return true;
    return false;
}

static void name_the_channels(const struct tuning *tuning, const char *rule, struct error *error)
{
    struct text names = {0};

    for (size_t i = 0; i < tuning->count; i++)
        text_printf(&names, "%s%s", i ? ", " : "", tuning->channels[i].name);
    error_set(error, "no channel matches '%s'; the open ones are: %s", rule,
              tuning->count ? text_string(&names) : "none");
    text_free(&names);
}

bool tuning_check(const struct tuning *tuning, const char *rules, struct error *error)
{
    for (struct list list = {.rest = rules}; list_next(&list, ",");) {
        if (!covers_any(tuning, list.item)) {
            name_the_channels(tuning, list.item, error);
            return false;
        }
    }
    return true;
}

/* Its slot may have passed to another channel since the tuning started. */
static bool is_still_open(const struct tuned_channel *channel)
{
    return arena_channel_state(channel->slot) == CHANNEL_OPEN &&
           strncmp(channel->slot->name, channel->name, sizeof channel->name - 1) == 0;
}

static void apply(struct tuning *tuning, const char *rules,
                  void (*set_level)(struct arena *, struct arena_channel *, int))
{
    for (size_t i = 0; i < tuning->count; i++) {
        struct tuned_channel *channel = &tuning->channels[i];
        int level;
        enum level_rule rule = levels_find(rules, channel->name, &level);

        if (rule == RULE_NONE || !is_still_open(channel) ||
            (rule == RULE_FOR_ALL && arena_channel_is_frozen(channel->slot)))
            continue;
        channel->level = level;
        set_level(tuning->arena, channel->slot, level);
    }
}

void tuning_apply(struct tuning *tuning, const char *rules)
{
    apply(tuning, rules, arena_channel_set_level);
}

void tuning_lend(struct tuning *tuning, const char *rules)
{
    apply(tuning, rules, override_set_level);
}

void tuning_undo(struct tuning *tuning)
{
    for (uint32_t i = 0, count = arena_channels_used(tuning->arena); i < count; i++)
        override_restore_level(tuning->arena, &tuning->arena->channels[i]);
}

void tuning_free(struct tuning *tuning)
{
    free(tuning->channels);
}
