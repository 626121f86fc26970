// SPDX-License-Identifier: MIT
/* Records what other libraries report through <flyrec/command.h>. */
#include "inproc/recorder/recorder.h"
#include "inproc/tracer/session.h"
#include "inproc/tracer/visit.h"
#include "shared/events/commands.h"
#include "shared/settings/selection.h"

static bool is_wanted(bool has_failed)
{
    visit_poll();

    struct call_selection selection = session_offloads;

    return (has_failed ? selection.failed : selection.succeeded) && session_window_is_open();
}

int flyrec_records_commands_(void)
{
    /* The provider asks only once, so the answer must hold after a visit too. */
    return session_is_recording() && !session_is_standby &&
           (session_offloads.succeeded || session_offloads.failed);
}

void flyrec_record_post_(const struct flyrec_provider *provider, const void *context,
                         const void *queue, const void *udata)
{
    if (is_wanted(false))
        record_event(&offload_post_schema, clock_now(),
                     &(struct offload_post_event){.context = (uintptr_t)context,
                                                  .queue = (uintptr_t)queue,
                                                  .udata = (uintptr_t)udata,
                                                  .provider = string_span(provider->name)});
}

static int64_t widen(uint32_t counter)
{
    return counter == FLYREC_ABSENT_32 ? (int64_t)FLYREC_ABSENT : (int64_t)counter;
}

void flyrec_record_end_(const struct flyrec_provider *provider, int was_posted, const void *udata,
                        uint64_t filter, const void *result,
                        const struct flyrec_performance *performance)
{
    struct flyrec_performance events = FLYREC_PERFORMANCE_INIT;
    struct flyrec_result outcome = {0};
    uint64_t command = FLYREC_FILTER_COMMAND(filter);

    if (result)
        memcpy(&outcome, result, sizeof outcome);
    if (!is_wanted(outcome.status != 0))
        return;
    /* The library may have been built with an older header, or a newer one. */
    if (performance)
        memcpy(&events, performance,
               min_u64(max_u64(performance->size, offsetof(struct flyrec_performance, size)),
                       sizeof events));
    record_event(&offload_end_schema, clock_now(),
                 &(struct offload_end_event){
                     .udata = (uintptr_t)udata,
                     .count = outcome.count,
                     .elements = (int64_t)events.elements,
                     .bytes = (int64_t)events.bytes,
                     .frequency = (int64_t)events.frequency,
                     .cycles = (int64_t)events.cycles,
                     .cross = widen(events.cross),
                     .split = widen(events.split),
                     .unzip = widen(events.unzip),
                     .copy = widen(events.copy),
                     .retry = widen(events.retry),
                     .nomap = widen(events.nomap),
                     .emulate = widen(events.emulate),
                     .device_ns = (int64_t)events.device_ns,
                     .queue_ns = (int64_t)events.queue_ns,
                     .latency_ns = (int64_t)events.latency_ns,
                     .filter = (uint32_t)filter,
                     .status = outcome.status,
                     .posted = was_posted != 0,
                     .provider = string_span(provider->name),
                     .name = string_span(
                         command < provider->command_count ? provider->commands[command] : NULL),
                 });
}
