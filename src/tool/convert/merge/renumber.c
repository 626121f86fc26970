// SPDX-License-Identifier: MIT
#include "tool/convert/merge/renumber.h"

#include "shared/ring/kernel_pages.h"
#include "shared/settings/device_points.h"
#include "tracedat/device_format.h"
#include "tracedat/point_format.h"
#include "util/alloc.h"

#include <stdlib.h>

#define SERIES_TIME SERIES_COUNT
#define NO_SERIES (-1)

struct plan {
    size_t count;
    struct {
        const struct field *field;
        int series;
    } steps[];
};

static bool is_named(const struct field *field, const char *name)
{
    return strcmp(field->name, name) == 0;
}

static int series_in_schema(const struct format *format, const struct field *field)
{
    if (is_named(field, "command") && field->span < 0)
        return SERIES_COMMAND;
    if (is_named(field, "waits") || is_named(field, "about") ||
        (is_named(field, "launch") &&
         (format->schema == &digest_schema || format->schema == &values_schema)) ||
        (is_named(field, "object") &&
         (format->schema == &create_schema || format->schema == &stale_schema)))
        return SERIES_COMMAND;
    if (is_named(field, "signature") || is_named(field, "site") || is_named(field, "caller"))
        return SERIES_DEFINITION;
    return is_named(field, "process")     ? SERIES_PROCESS
           : is_named(field, "offset_ns") ? SERIES_TIME
                                          : NO_SERIES;
}

static int series_of(const struct format *format, const struct field *field)
{
    size_t from_end = (size_t)(format->fields + format->field_count - field);

    if (format->schema || (format_is_device_point(format) && from_end <= DEVICE_ORIGIN_FIELDS))
        return series_in_schema(format, field);
    if (format->role == FORMAT_POINT)
        return format->point.kind == POINT_END && is_named(field, "begin_ns") ? SERIES_TIME
                                                                              : NO_SERIES;

    /* An event object of OpenCL's has the number of its command. */
    bool is_event =
        strstr(field->name, "event") ||
        (is_named(field, "result") && format->function && strstr(format->function, "Event"));

    return is_event && field->style->kind == STYLE_OBJECT &&
                   strcmp(format->system, OPENCL_SYSTEM) == 0
               ? SERIES_COMMAND
               : NO_SERIES;
}

static struct plan *make_plan(const struct format *format)
{
    struct plan *plan = xzalloc(sizeof *plan + format->field_count * sizeof *plan->steps);

    for (const struct field *field = format->fields; field < format->fields + format->field_count;
         field++) {
        plan->steps[plan->count].field = field;
        plan->steps[plan->count].series = series_of(format, field);
        plan->count += plan->steps[plan->count].series != NO_SERIES;
    }
    return plan;
}

/* The object that it makes or uses is an event, whose number alone is a command's. */
static bool is_of_an_event(const struct event *event)
{
    const struct field *kind = format_field(event->format, "kind");

    return kind && kind->span < 0 && event_number(event, kind) == KIND_EVENT;
}

/* With `highest` it only looks, and with `base` it changes. */
static void visit(const struct plan *plan, const struct event *event, struct numbers *highest,
                  const struct numbers *base, int64_t offset_ns)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct field *field = plan->steps[i].field;
        struct span bytes = event_bytes(event, field);
        size_t size = field->span < 0 ? field->size : field->style->element_size;
        int series = plan->steps[i].series;

        if (field->name[0] == 'o' && is_named(field, "object") && !is_of_an_event(event))
            continue;
        for (size_t at = 0; at + size <= bytes.size; at += size) {
            uint8_t *place = (uint8_t *)bytes.data + at;
            uint64_t number = load_unsigned(place, size);

            /* 0 and below stand for none. */
            if (series != SERIES_TIME && (int64_t)number <= 0)
                continue;
            if (highest && series != SERIES_TIME)
                highest->of[series] = max_u64(highest->of[series], number);
            number += !base ? 0 : series == SERIES_TIME ? (uint64_t)offset_ns : base->of[series];
            if (base)
                memcpy(place, &number, size);
        }
    }
}

static const struct plan *plan_for(struct renumberer *renumberer, const struct format *format)
{
    struct plan *plan = map_get(&renumberer->plans, format->id);

    if (!plan)
        map_set(&renumberer->plans, format->id, plan = make_plan(format));
    return plan;
}

void renumberer_measure(struct renumberer *renumberer, const struct event *event,
                        struct numbers *highest)
{
    if (event->owner.process != KERNEL_PROCESS)
        highest->of[SERIES_PROCESS] = max_u64(highest->of[SERIES_PROCESS], event->owner.process);
    visit(plan_for(renumberer, event->format), event, highest, NULL, 0);
}

void renumberer_move(struct renumberer *renumberer, const struct event *event,
                     const struct numbers *base, int64_t offset_ns)
{
    struct message message;

    visit(plan_for(renumberer, event->format), event, NULL, base, offset_ns);
    if (event_is(event, &unlisted_schema) && message_open(&message, event)) {
        struct plan *plan = make_plan(message.event.format);

        visit(plan, &message.event, NULL, base, offset_ns);
        free(plan);
        message_close(&message);
    }
}

void renumberer_free(struct renumberer *renumberer)
{
    map_free(&renumberer->plans, free);
}
