// SPDX-License-Identifier: MIT
#include "tool/collect/histories.h"

#include "shared/arena/channel.h"
#include "tracedat/history.h"
#include "util/alloc.h"

#include <stdio.h>
#include <stdlib.h>

struct histories {
    struct channel_history *all;
    size_t count;
};

static struct channel_history *history_of(struct histories *histories, const char *channel)
{
    for (size_t i = 0; i < histories->count; i++)
        if (strncmp(histories->all[i].channel, channel, CHANNEL_NAME_BYTES - 1) == 0)
            return &histories->all[i];

    struct channel_history *history = APPEND(histories->all, histories->count);

    *history = (struct channel_history){.level = LEVEL_UNKNOWN};
    snprintf(history->channel, sizeof history->channel, "%s", channel);
    return history;
}

/* The channel table may be damaged. In a memory dump it may be unrelated data. */
static bool is_sound(const struct arena_channel *slot)
{
    enum channel_state state = arena_channel_state(slot);

    return state > CHANNEL_UNREADY && state <= CHANNEL_EXITED &&
           (slot->limit <= LIMIT_MAX || slot->limit == LIMIT_OVERRIDDEN) && slot->frozen <= 1 &&
           slot->sub_buffer_count >= 2 && slot->name[0] && !slot->name[CHANNEL_NAME_BYTES - 1];
}

static void add_kernel(struct histories *histories, struct metadata *metadata,
                       const struct kernel_streams *kernel)
{
    struct kernel_trace **traces = kernel_load_traces(kernel->load);

    for (size_t i = 0; i < kernel->load->traces.count; i++) {
        const struct kernel_trace *trace = traces[i];
        struct channel_history *history = history_of(histories, trace->label.name);

        history->level = trace->is_labelled ? trace->label.level : LEVEL_UNKNOWN;
        history->frozen = kernel_trace_is_frozen(trace);
        history->overwritten += trace->overwritten;
        history->complete_from =
            max_u64(history->complete_from, kernel_streams_time(kernel, trace->complete_from));
        metadata_add(metadata, META_KERNEL_TRACE, "%s %s", trace->label.name,
                     trace->is_labelled ? kernel_state_name(trace->label.state) : "unknown");
    }
    free(traces);
}

void histories_store(struct metadata *metadata, const struct drain *drain)
{
    const struct arena *arena = drain->arena;
    struct histories histories = {0};

    for (uint32_t i = 0, count = arena_channels_used(arena); i < count; i++) {
        const struct arena_channel *slot = &arena->channels[i];
        struct channel_history *history =
            is_sound(slot) ? history_of(&histories, slot->name) : NULL;

        /*
         * A closed channel's level is off, which says nothing about the level that it recorded at.
         */
        if (history && (slot->limit || arena_channel_state(slot) == CHANNEL_OPEN))
            history->level = arena_channel_level(slot);
        if (history)
            history->frozen |= arena_channel_is_frozen(slot);
    }
    for (size_t i = 0; i < drain->count; i++) {
        const struct drain_stream *stream = drain->streams[i];
        struct channel_history *history =
            stream->channel ? history_of(&histories, stream->channel) : NULL;

        if (history) {
            history->overwritten += stream->overwritten;
            history->complete_from = max_u64(history->complete_from, stream->complete_from);
        }
    }
    if (drain->kernel)
        add_kernel(&histories, metadata, drain->kernel);
    metadata_add_number(metadata, META_OVERWRITTEN, drain->overwritten);
    metadata_add_number(metadata, META_DAMAGED_PAGES, drain->damaged_pages);
    for (size_t i = 0; i < histories.count; i++)
        history_store(metadata, &histories.all[i]);
    free(histories.all);
}
