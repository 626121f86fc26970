// SPDX-License-Identifier: MIT
/* Trace points in device code: the definitions that the tracer and the tool share. */
#pragma once
#include "shared/arena/region.h"
#include "shared/events/point.h"
#include "shared/settings/settings.h"

#define DEVICE_CHANNEL "device"
#define DEVICE_HEADER "flyrec/device.h"
#define DEVICE_SCOPE_NAME "flyrec_scope_1" /* a kernel's last parameter, or a module's variable */

/* The first fields of every device event. The layout is stored in traces: never reorder it. */
struct device_origin {
    uint64_t command;  /* 0 for an attached region */
    uint64_t clock_ns; /* 0 if the device has no clock */
    int64_t offset_ns; /* added to `clock_ns`, it gives the trace's time */
    uint32_t signature, launch;
    uint32_t line; /* as the compiler gave it */
    uint32_t item[3];
};

#define DEVICE_ORIGIN_FIELDS 9

/* The id that FLYREC_ID_() computes for a format string. `size` counts the NUL. */
uint32_t device_format_id(const char *format, size_t size);

/* Describes a trace point in device code. `kind` is a FLYREC_KIND_ constant. */
struct point device_point(unsigned kind, const char *file, uint32_t line, const char *format);

/* "trace", "sync_begin" and so on. */
const char *device_kind_name(unsigned kind);

/* A pair of kinds such as sync_begin and sync_end is one class, "sync". Classes count from 0. */
#define DEVICE_CLASSES 5
#define DEVICE_CLASS_OF(kind) ((kind) / 2 - 1)
const char *device_class_name(unsigned class);

typedef void device_point_visitor(void *context, const struct point *point);

/* Visits each trace point that FLYREC_DECLARE_() noted in a binary or PTX. Any input is safe. */
void device_points_in(struct span image, device_point_visitor *visit, void *context);

/* --mode and -e select the kinds whose numbers are below the result. */
unsigned device_kinds_wanted(const struct settings *settings);

/* Fills in the selected kinds and work-items, and the sizes of `region`. Zeroes the other words. */
void device_scope_init(uint32_t scope[static FLYREC_SCOPE_WORDS], const struct settings *settings,
                       const struct device_region *region);

/* Returns -1, 0 or 1. The first axis is the least significant. */
static inline int device_items_compare(const uint32_t a[static 3], const uint32_t b[static 3])
{
    size_t axis = a[2] != b[2] ? 2 : a[1] != b[1];

    return (a[axis] > b[axis]) - (a[axis] < b[axis]);
}

bool device_item_is_wanted(const struct settings *settings, const uint32_t item[static 3]);
