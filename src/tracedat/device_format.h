// SPDX-License-Identifier: MIT
/* Turns a device's record, which names its format by a hash, into an event of that format. */
#pragma once
#include "shared/settings/device_points.h"
#include "tracedat/event.h"
#include "util/map.h"

#define DEVICE_PAYLOAD_MAX 128

/* A zeroed struct is empty. It does not own the formats. */
struct device_formats {
    struct map by_id;   /* lists of candidates */
    struct map answers; /* cached look-ups, by the record's format, line and info */
    const struct device_answer *last_answer;
};

static inline bool format_is_device_point(const struct format *format)
{
    return format->role == FORMAT_POINT && format->point.kind >= POINT_DEVICE;
}

static inline bool event_is_from_device(const struct event *event)
{
    return format_is_device_point(event->format) || event_is(event, &device_record_schema) ||
           event_is(event, &device_end_schema) || event_is(event, &device_gap_schema);
}

/* The event must be a device trace point, or a `device_record`. */
static inline struct device_origin event_origin(const struct event *event)
{
    struct device_origin origin;

    memcpy(&origin, event->payload + sizeof(struct common_fields), sizeof origin);
    return origin;
}

static inline unsigned event_device_kind(const struct event *event)
{
    return event->format->point.kind - POINT_DEVICE;
}

/* The time on the device's clock, converted; without that clock, the time of collection. */
static inline uint64_t event_device_time(const struct event *event)
{
    struct device_origin origin = event_origin(event);

    return origin.clock_ns ? origin.clock_ns + (uint64_t)origin.offset_ns : event->time;
}

/* Formats other than device trace points are ignored. */
void device_formats_add(struct device_formats *formats, const struct format *format);

/* The point with the record's hash and kind that is nearest to its line; or NULL. */
const struct format *device_formats_named(const struct device_formats *formats,
                                          const struct slot_record *record);

/* Like device_formats_named(), but NULL unless the conversions match the record's value types. */
const struct format *device_formats_suiting(struct device_formats *formats,
                                            const struct slot_record *record);

void device_formats_free(struct device_formats *formats);

/*
 * Writes the format's `min_size` bytes, except the common fields. The format must come from
 * device_formats_suiting().
 */
void device_payload_fill(uint8_t *payload, const struct format *format,
                         const struct device_origin *origin, const struct slot_record *record);
