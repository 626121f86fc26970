// SPDX-License-Identifier: MIT
#include "tool/diagnose/point_cost.h"

#include "tool/format/launch.h"
#include "tracedat/device_format.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

#define POINT_NS 10     /* as measured on PoCL; see docs/performance.md */
#define CLOCK_NS 15     /* more, for a point that reads the device's clock */
#define MIN_POINTS 1000 /* with fewer, the cost of the launch itself hides theirs */
#define FAULT_SHARE (1.0 / 3)
#define HINT_SHARE 0.1
#define MOST_SHOWN_SHARE 0.9 /* above this, the error of the estimate is larger than the rest */

static void add_point(void *state, struct reader *reader, const struct event *event)
{
    struct point_cost *cost = state;

    (void)reader;
    if (!format_is_device_point(event->format) && !event_is(event, &device_record_schema))
        return;

    struct device_origin origin = event_origin(event);
    struct launch_points *points = map_get(&cost->by_command, origin.command);

    if (!points)
        map_set(&cost->by_command, origin.command, points = xzalloc(sizeof *points));
    points->count++;
    points->cost_ns += POINT_NS + (origin.clock_ns ? CLOCK_NS : 0);
}

/* A launch's operation is delivered only after its last trace point. */
static void add_operation(void *state, struct reader *reader, const struct operation *operation)
{
    struct point_cost *cost = state;
    struct launch_points *points =
        operation->command ? map_get(&cost->by_command, operation->id) : NULL;
    struct complete_event end = operation_end(operation);
    struct launch_event launch;

    (void)reader;
    if (!points)
        return;

    double share = end.timed && end.device_ns ? (double)points->cost_ns / (double)end.device_ns : 0;

    if (points->count >= MIN_POINTS && share > cost->share &&
        event_is(operation->command, &launch_schema)) {
        event_decode(operation->command, &launch);
        cost->name.length = 0;
        render_launch_name(&cost->name, &launch);
        cost->points = *points;
        cost->device_ns = end.device_ns;
        cost->share = share;
    }
    map_set(&cost->by_command, operation->id, NULL);
    free(points);
}

static void free_cost(void *state)
{
    struct point_cost *cost = state;

    map_free(&cost->by_command, free);
    text_free(&cost->name);
}

const struct analysis point_cost_analysis = {
    .state_size = sizeof(struct point_cost),
    .event = add_point,
    .operation = add_operation,
    .free = free_cost,
};

void examine_point_cost(struct findings *findings, struct point_cost *cost)
{
    struct finding *overhead = &findings->layers[LAYER_OVERHEAD];
    struct text words = {0};

    if (cost->share < HINT_SHARE)
        return;
    text_printf(&words, "%s wrote %" PRIu64 " trace points in ", text_string(&cost->name),
                cost->points.count);
    text_add_duration(&words, cost->device_ns);
    if (cost->share > MOST_SHOWN_SHARE)
        text_add(&words,
                 "; by estimate they took nearly all of that, and made it many times slower");
    else
        text_printf(&words, "; by estimate they took %.0f%% of that or more, and made it slower",
                    100 * cost->share);
    if (overhead->remedy) {
        text_printf(&overhead->detail, "; %s", text_string(&words));
        text_string(&overhead->detail);
    } else if (cost->share >= FAULT_SHARE) {
        findings_blame(findings, LAYER_OVERHEAD,
                       "trace less, with --items or --mode CRIT; for the kernel's own time, record "
                       "with -e '!device'",
                       "%s", text_string(&words));
    } else {
        findings_note(findings, LAYER_OVERHEAD, "hint: %s", text_string(&words));
    }
    text_free(&words);
}
