// SPDX-License-Identifier: MIT
#include "tracedat/history.h"

#include "shared/base/list.h"
#include "shared/events/levels.h"

#include <inttypes.h>
#include <stdio.h>

/* "LEVEL+2 FROZEN OVERWRITTEN COMPLETE_FROM NAME" */
void history_store(struct metadata *metadata, const struct channel_history *history)
{
    metadata_add(metadata, META_CHANNEL, "%d %d %" PRIu64 " %" PRIu64 " %s",
                 history->level - LEVEL_UNKNOWN, history->frozen, history->overwritten,
                 history->complete_from, history->channel);
}

static bool parse(const char *text, struct channel_history *history)
{
    uint64_t numbers[4];

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (!take_number(&text, &numbers[i]) || *text++ != ' ')
            return false;
    *history = (struct channel_history){
        .level = (int)min_u64(numbers[0], LEVEL_MAX - LEVEL_UNKNOWN) + LEVEL_UNKNOWN,
        .frozen = numbers[1] != 0,
        .overwritten = numbers[2],
        .complete_from = numbers[3]};
    snprintf(history->channel, sizeof history->channel, "%s", text);
    return true;
}

bool history_next(const struct metadata *metadata, const char **place,
                  struct channel_history *history)
{
    while ((*place = metadata_next(metadata, META_CHANNEL, *place)))
        if (parse(*place, history))
            return true;
    return false;
}
