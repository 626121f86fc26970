// SPDX-License-Identifier: MIT
#include "tool/convert/merge/renumber.h"

#include "shared/ring/kernel_pages.h"
#include "tracedat/point_format.h"
#include "util/alloc.h"

#include <stdlib.h>

#define SERIES_TIME SERIES_COUNT
#define NO_SERIES (-1)

/* The fields of one format that hold ids or times. */
struct plan {
    size_t count;
    struct {
        const struct field *field;
        int series;
    } steps[];
};

static int series_of(const struct field *field)
{
    switch (field->attribute) {
    case FIELD_PROCESS_ID:
        return SERIES_PROCESS;
    case FIELD_COMMAND_ID:
    case FIELD_OBJECT_ID:
        return SERIES_COMMAND;
    case FIELD_DEFINITION_ID:
        return SERIES_DEFINITION;
    case FIELD_TIME:
        return SERIES_TIME;
    default:
        return NO_SERIES;
    }
}

static struct plan *make_plan(const struct format *format)
{
    struct plan *plan = xzalloc(sizeof *plan + format->field_count * sizeof *plan->steps);

    for (const struct field *field = format->fields; field < format->fields + format->field_count;
         field++) {
        plan->steps[plan->count].field = field;
        plan->steps[plan->count].series = series_of(field);
        plan->count += plan->steps[plan->count].series != NO_SERIES;
    }
    return plan;
}

/* Whether the object that was created or used is an event object, which has its command's id. */
static bool is_of_an_event(const struct event *event)
{
    const struct field *kind = format_field(event->format, "kind");

    return kind && kind->span < 0 && event_number(event, kind) == KIND_EVENT;
}

/* Raises `highest` if that is given. If `base` is given, changes the event's ids and times. */
static void visit(const struct plan *plan, const struct event *event, struct numbers *highest,
                  const struct numbers *base, int64_t offset_ns)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct field *field = plan->steps[i].field;
        struct span bytes = event_bytes(event, field);
        size_t size = field->span < 0 ? field->size : field->style->element_size;
        int series = plan->steps[i].series;

        if (field->attribute == FIELD_OBJECT_ID && !is_of_an_event(event))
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
