// SPDX-License-Identifier: MIT
#include "tool/collect/format_registry.h"

#include "shared/base/list.h"
#include "tracedat/point_format.h"
#include "util/alloc.h"

#include <stdlib.h>

/* Marks a slot of the arena's format table as used. No real format is likely to have this hash. */
#define TAKEN_SLOT 2

static void keep_description(struct format_registry *registry, struct span description)
{
    description.data = memcpy(xzalloc(description.size), description.data, description.size);
    *APPEND(registry->descriptions, registry->description_count) = description;
}

/* Returns the trace point's id, or 0 if the description is damaged or the id is in use. */
static uint16_t add_point(struct format_registry *registry, const char *description)
{
    const char *digits = description;
    uint64_t id;

    if (!take_number(&digits, &id) || id > UINT16_MAX || registry->formats->by_id[id] ||
        !formats_add_point(registry->formats, description))
        return 0;
    device_formats_add(registry->device_formats, registry->formats->by_id[id]);
    keep_description(registry, string_span(description));
    return (uint16_t)id;
}

static void add_event_type(struct format_registry *registry, struct span description)
{
    if (formats_add_described(registry->formats, description))
        keep_description(registry, description);
}

void format_registry_add_builtin(struct format_registry *registry, const struct event_type *type,
                                 uint16_t id)
{
    char text[2048];
    size_t size = event_type_describe(type, id, text, sizeof text);

    formats_add_described(registry->formats, (struct span){.data = text, .size = size});
}

void format_registry_add_record(struct format_registry *registry, const struct record *record)
{
    struct span description = {.data = record->payload + sizeof(struct common_fields),
                               .size = record->size - sizeof(struct common_fields)};

    if (record_type_id(record) == TYPE_POINT)
        add_point(registry, span_string(description));
    else
        add_event_type(registry, description);
}

void format_registry_add_spooled(struct format_registry *registry, struct span description)
{
    const char *text = span_string(description);
    bool is_point = *text >= '0' && *text <= '9';
    uint16_t id = is_point ? add_point(registry, text) : 0;

    /* A trace point that the arena lacks is the kernel's, unless the arena is gone. */
    if (id)
        registry->last_kernel_id = id;
    else if (!is_point)
        add_event_type(registry, description);
}

/* Relaxed: find_slot(), in the traced program, only has to see that the slot is used. */
static bool claim_id(const struct arena *arena, uint32_t id)
{
    return !arena->formats || id - FIRST_INTERNED_TYPE >= arena->format_slots ||
           __atomic_compare_exchange_n(&arena->formats[id - FIRST_INTERNED_TYPE], &(uint64_t){0},
                                       TAKEN_SLOT, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

/* Ids count down from the top, which only the format tables of the largest arenas reach. */
const struct format *format_registry_add_kernel_point(void *context, const struct point *point)
{
    struct format_registry *registry = context;
    uint16_t id =
        (uint16_t)((registry->last_kernel_id ? registry->last_kernel_id : UINT16_MAX) - 1);
    char text[RECORD_PAYLOAD_MAX];

    while (id >= FIRST_INTERNED_TYPE &&
           (registry->formats->by_id[id] || !claim_id(registry->arena, id)))
        id--;
    if (id < FIRST_INTERNED_TYPE)
        return NULL;
    formats_keep(registry->formats, format_of_point(point, id));
    registry->last_kernel_id = id;

    const struct format *format = registry->formats->by_id[id];
    size_t size = point_describe(&format->point, id, text, sizeof text);

    keep_description(registry, (struct span){.data = text, .size = size});
    return format;
}

void format_registry_free(struct format_registry *registry)
{
    for (size_t i = 0; i < registry->description_count; i++)
        free((void *)registry->descriptions[i].data);
    free(registry->descriptions);
}
