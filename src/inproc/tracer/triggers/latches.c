// SPDX-License-Identifier: MIT
#include "inproc/tracer/triggers/latches.h"

#include "inproc/recorder/process.h"
#include "inproc/recorder/redirect.h"
#include "inproc/tracer/call/encode.h"
#include "inproc/tracer/sites/sites.h"
#include "inproc/tracer/triggers/in_flight.h"
#include "shared/arena/futex.h"

#include <errno.h>
#include <stdio.h>

/* A NaN that a launch only propagates fires the trigger if none has been seen for this long. */
#define NAN_SPREADS_NS (10 * NS_PER_SECOND)

/* After a fault all calls fail, so their errors fire no trigger. Relaxed: it guards no data. */
static bool has_faulted;

/* The armed trigger for this error, or 0. Failed queries are normal in feature detection. */
static unsigned trigger_of(const struct api *api, int32_t status, bool is_query)
{
    if (status_is_out_of_memory(api, status) && (session_settings.triggers & TRIGGER_OOM))
        return TRIGGER_OOM;
    if (is_query || __atomic_load_n(&has_faulted, __ATOMIC_RELAXED))
        return 0;
    return session_settings.triggers & TRIGGER_ERROR;
}

static struct scoreboard_latch *find_free(uint64_t cause)
{
    struct scoreboard_latch *latches = session_scoreboard->latches;

    /* Relaxed: at worst a cause takes two latches. */
    for (size_t i = 0; i < SCOREBOARD_LATCHES; i++)
        if (__atomic_load_n(&latches[i].owner, __ATOMIC_RELAXED) &&
            __atomic_load_n(&latches[i].cause, __ATOMIC_RELAXED) == cause)
            return NULL;
    /* Pairs with the release in scoreboard_take_latch(). */
    for (size_t i = 0; i < SCOREBOARD_LATCHES; i++)
        if (__atomic_compare_exchange_n(&latches[i].owner, &(uint64_t){0}, process_self(), false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return &latches[i];
    return NULL;
}

/* NULL, and counted in `passed_over`, if the same cause is still latched or no latch is free. */
static struct scoreboard_latch *open_latch(unsigned trigger, uint32_t site, uint64_t detail)
{
    uint64_t cause = hash_number(hash_number(hash_number(HASH_START, trigger), site), detail);
    struct scoreboard_latch *latch = find_free(cause);

    /* Relaxed, here and in find_free(): only the numbers matter. */
    if (!latch) {
        __atomic_fetch_add(&session_scoreboard->passed_over[__builtin_ctz(trigger)], 1,
                           __ATOMIC_RELAXED);
        return NULL;
    }
    __atomic_store_n(&latch->cause, cause, __ATOMIC_RELAXED);
    latch->trigger = trigger;
    latch->site = site;
    latch->status = 0;
    latch->nan[0] = '\0';
    latch->saved.bytes = 0;
    memcpy(latch->holdings, session_scoreboard->holdings, sizeof latch->holdings);
    return latch;
}

static void close_latch(struct scoreboard_latch *latch, uint64_t time)
{
    int saved_errno = errno;

    /* These pair with the acquires in scoreboard_earliest_latch() and fire_latches(). */
    __atomic_store_n(&latch->time, time, __ATOMIC_RELEASE);
    __atomic_fetch_add(&session_scoreboard->latches_made, 1, __ATOMIC_RELEASE);
    futex_signal(&process_arena.header->doorbell);
    errno = saved_errno;
}

void latch_failed_call(const struct call *call)
{
    unsigned trigger =
        trigger_of(call->state->api, call->status, call->function->class == CLASS_QUERY);
    uint64_t detail = hash_number((uintptr_t)call->function, (uint32_t)call->status);
    struct scoreboard_latch *latch =
        trigger ? open_latch(trigger, site_of(call->caller), detail) : NULL;
    uint64_t now = clock_now();
    struct redirect redirect;

    if (!latch)
        return;
    latch->status = call->status;
    redirect_begin(&redirect, &latch->saved, sizeof latch->records);
    encode_entry(call->function, call);
    redirect_end(&redirect);
    in_flight_copy(call->command, &latch->saved, sizeof latch->records);
    redirect_begin(&redirect, &latch->saved, sizeof latch->records);
    encode_exit(call->function, call, now);
    redirect_end(&redirect);
    close_latch(latch, now);
}

static void close_with(struct scoreboard_latch *latch, struct event_type *type, uint64_t time,
                       const void *event)
{
    struct redirect redirect;

    redirect_begin(&redirect, &latch->saved, sizeof latch->records);
    record_event(type, time, event);
    redirect_end(&redirect);
    close_latch(latch, max_u64(time, clock_now()));
}

void latch_failed_command(const struct complete_event *end, uint64_t time)
{
    unsigned trigger =
        end->bystander ? 0 : trigger_of(api_of_status(end->status), end->status, false);
    uint32_t site = in_flight_copy(end->command, &(struct saved_events){0}, 0);
    struct scoreboard_latch *latch =
        trigger ? open_latch(trigger, site, (uint16_t)end->status) : NULL;

    if (!latch)
        return;
    latch->status = end->status;
    in_flight_copy(end->command, &latch->saved, sizeof latch->records);
    close_with(latch, &complete_schema, time, end);
}

void latch_fault(const struct fault_event *fault, uint64_t time)
{
    struct scoreboard_latch *latch = session_settings.triggers & TRIGGER_ERROR
                                         ? open_latch(TRIGGER_ERROR, 0, process_self())
                                         : NULL;

    __atomic_store_n(&has_faulted, true, __ATOMIC_RELAXED);
    if (latch)
        close_with(latch, &fault_schema, time, fault);
}

void latch_nan(const struct nan_cause *cause)
{
    static uint64_t last_seen[SEVERITY_COUNT];
    /* Relaxed: it guards no data. */
    uint64_t before =
        __atomic_exchange_n(&last_seen[cause->severity], cause->time, __ATOMIC_RELAXED);
    bool is_news = cause->is_origin || !before || cause->time > before + NAN_SPREADS_NS;
    int64_t status = nan_status(cause->kernel, cause->severity);
    struct scoreboard_latch *latch = is_news && (session_settings.triggers & TRIGGER_NAN)
                                         ? open_latch(TRIGGER_NAN, cause->site, (uint64_t)status)
                                         : NULL;

    if (!latch)
        return;
    latch->status = status;
    snprintf(latch->nan, sizeof latch->nan, "%s", cause->text);
    close_with(latch, &warning_schema, cause->time,
               &(struct warning_event){.about = OBJECT_NONE, .message = string_span(cause->text)});
}
