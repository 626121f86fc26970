// SPDX-License-Identifier: MIT
#include "model/triggers.h"

#include "schema/cuda/driver.h"
#include "schema/functions.h"
#include "schema/opencl/headers.h"
#include "tracedat/device_format.h"
#include "tracedat/point_format.h"

/* A look reads several files of /proc, so a long limit is watched at a slower pace. */
#define LOOKS_IN_A_HANG 16
#define SHORTEST_INTERVAL_NS (40 * NS_PER_MS)
#define LONGEST_INTERVAL_NS NS_PER_SECOND

const char *trigger_name(enum trigger trigger)
{
    return (const char *[]){"nan", "error", "oom", "hang"}[__builtin_ctz(trigger)];
}

static void fire(struct triggers *triggers, enum trigger trigger, const struct operation *operation,
                 uint64_t cause)
{
    unsigned *firings = &triggers->firings[__builtin_ctz(trigger)];

    cause = hash_number(hash_number(HASH_START, trigger), cause);
    if (*firings == TRIGGERS_MAX_FIRINGS || map_get(&triggers->causes, cause))
        return;
    ++*firings;
    map_set(&triggers->causes, cause, triggers);
    triggers->fire(triggers->context, &(struct firing){trigger, operation});
}

/* NVIDIA's OpenCL says CL_OUT_OF_RESOURCES of memory too. */
static bool is_lack_of_memory(int64_t status)
{
    return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
           status == CL_OUT_OF_HOST_MEMORY || status == CL_INVALID_BUFFER_SIZE ||
           status == CUDA_ERROR_OUT_OF_MEMORY;
}

/* A query that fails is how programs find out what there is. */
static void examine_failure(struct triggers *triggers, const struct operation *operation)
{
    const struct event *first = &operation->parts->event;
    struct complete_event end = operation_end(operation);
    int64_t status = operation->status ? operation->status : end.bystander ? 0 : end.status;
    const char *function = first->format->function ? first->format->function : "";
    uint64_t cause = hash_string(hash_number(HASH_START, (uint64_t)status), function);

    if (is_lack_of_memory(status) && (triggers->armed & TRIGGER_OOM))
        fire(triggers, TRIGGER_OOM, operation, cause);
    /* After a fault all calls fail, and say nothing new. */
    else if ((triggers->armed & TRIGGER_ERROR) &&
             (event_is(first, &fault_schema) ||
              (status && !triggers->catalog.fault && function_class_of(function) != CLASS_QUERY)))
        fire(triggers, TRIGGER_ERROR, operation, cause);
}

static void deliver(void *context, const struct operation *operation)
{
    struct triggers *triggers = context;

    if (operation->is_gap)
        return;
    if ((triggers->armed & TRIGGER_NAN) && !triggers->nan.first.kernel) {
        nan_watch_add(&triggers->nan, &triggers->filter, operation);
        if (triggers->nan.first.kernel)
            fire(triggers, TRIGGER_NAN, operation, 0);
    }
    if (operation->status || operation->complete ||
        event_is(&operation->parts->event, &fault_schema))
        examine_failure(triggers, operation);
}

static uint64_t interval_of_looks(const struct settings *settings)
{
    uint64_t limit = min_u64(settings->hang_ns ? settings->hang_ns : UINT64_MAX,
                             settings->on_hang_ns ? settings->on_hang_ns : UINT64_MAX);

    return min_u64(max_u64(limit / LOOKS_IN_A_HANG, SHORTEST_INTERVAL_NS), LONGEST_INTERVAL_NS);
}

void triggers_start(struct triggers *triggers, const struct settings *settings,
                    void (*on_firing)(void *context, const struct firing *firing), void *context)
{
    *triggers = (struct triggers){
        settings,
        settings->triggers | (settings->hang_ns ? TRIGGER_HANG : 0),
        on_firing,
        context,
        .joiner = {deliver, .context = triggers},
        .filter = {.settings = settings, &triggers->catalog},
        .hang = {.flights = {.joiner = &triggers->joiner,
                             .lacks_devices = settings->text[SETTING_DEVICE] != NULL},
                 .interval_ns = interval_of_looks(settings)}};
    catalog_init(&triggers->catalog);
}

/* Most events are of arguments and queries that go well, and need not be joined. */
static bool is_idle(struct triggers *triggers, const struct event *event)
{
    const struct format *format = event->format;

    if (event->lost || !format->function)
        return !event->lost && (format->role == FORMAT_POINT || event_is_foreign(event));

    uintptr_t class = (uintptr_t)map_get(&triggers->classes, format->id);

    if (!class) {
        class = function_class_of(format->function) | CLASS_LOG; /* a map holds no 0 */
        map_set(&triggers->classes, format->id, (void *)class);
    }
    return (class & CLASS_ARGUMENT) &&
           (format->role == FORMAT_CALL_ENTRY || !exit_status(format, event->payload));
}

void triggers_feed(struct triggers *triggers, const struct event *event)
{
    if (is_idle(triggers, event))
        return;
    catalog_feed(&triggers->catalog, event);
    if (event_is(event, &site_schema))
        sites_add(&triggers->sites, event);
    if (triggers->settings->triggers)
        holdings_feed(&triggers->holdings, event);
    if (triggers->armed & TRIGGER_HANG)
        flights_feed(&triggers->hang.flights, event);
    joiner_feed(&triggers->joiner, event);
}

void triggers_look_for_hang(struct triggers *triggers, uint64_t now)
{
    const struct settings *settings = triggers->settings;
    const struct flight *flight =
        triggers->armed & TRIGGER_HANG ? hang_watch_look(&triggers->hang, now) : NULL;

    if (!flight)
        return;

    /* The joiner has let go of the oldest operations if there are very many. */
    const struct operation *joined = map_get(&triggers->joiner.commands, flight->id);
    struct part part = {.event = flight->command};
    struct operation bare = {.parts = &part,
                             .last_part = &part,
                             .command = &part.event,
                             .id = flight->id,
                             .flags = flight->flags};
    const struct operation *hung = joined ? joined : &bare;

    if (settings->on_hang_ns && flight->proven_ns >= settings->on_hang_ns)
        fire(triggers, TRIGGER_HANG, hung, hung->id);
    if (settings->hang_ns && flight->proven_ns >= settings->hang_ns &&
        !triggers->has_ended_program) {
        triggers->has_ended_program = true;
        triggers->fire(
            triggers->context,
            &(struct firing){.trigger = TRIGGER_HANG, .operation = hung, .ends_program = true});
    }
}

void triggers_finish(struct triggers *triggers)
{
    joiner_finish(&triggers->joiner);
}

void triggers_free(struct triggers *triggers)
{
    flights_free(&triggers->hang.flights);
    nan_watch_free(&triggers->nan);
    holdings_free(&triggers->holdings);
    sites_free(&triggers->sites);
    filter_free(&triggers->filter);
    catalog_free(&triggers->catalog);
    map_free(&triggers->causes, NULL);
    map_free(&triggers->classes, NULL);
}
