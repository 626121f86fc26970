// SPDX-License-Identifier: MIT
/* What both sides agree on about trace points in device code. */
#pragma once
#include "shared/arena/region.h"
#include "shared/events/point.h"
#include "shared/settings/settings.h"

#define DEVICE_CHANNEL "device"
#define DEVICE_HEADER "flyrec/device.h"
#define DEVICE_SCOPE_NAME "flyrec_scope_1" /* a kernel's last parameter, or a module's variable */

/* What each event of a device begins with. Stored: never reorder. */
struct device_origin {
    uint64_t command;  /* 0 for an attached region */
    uint64_t clock_ns; /* 0 if the device has no clock */
    int64_t offset_ns; /* from there to the trace's clock */
    uint32_t signature, launch;
    uint32_t line; /* as the compiler gave it */
    uint32_t item[3];
};

#define DEVICE_ORIGIN_FIELDS 9

/* What FLYREC_ID_() makes of it. `size` counts the NUL. */
uint32_t device_format_id(const char *format, size_t size);

/* The point that a format has as one of FLYREC_KIND_... */
struct point device_point(unsigned kind, const char *file, uint32_t line, const char *format);

/* "trace", "sync_begin" and so on. */
const char *device_kind_name(unsigned kind);

/* The class of a beginning or an end, from 0; and its name. */
#define DEVICE_CLASSES 5
#define DEVICE_CLASS_OF(kind) ((kind) / 2 - 1)
const char *device_class_name(unsigned class);

typedef void device_point_visitor(void *context, const struct point *point);

/* Finds what FLYREC_DECLARE_() has left in an image, or in PTX. Any bytes are safe to give. */
void device_points_in(struct span image, device_point_visitor *visit, void *context);

/* The kinds below it are wanted, by --mode and -e. */
unsigned device_kinds_wanted(const struct settings *settings);

/* Sets the kinds and the work-items, and the sizes of `region`. The rest is zero. */
void device_scope_init(uint32_t scope[static FLYREC_SCOPE_WORDS], const struct settings *settings,
                       const struct device_region *region);

/* As qsort() wants it; the first axis counts least. */
static inline int device_items_compare(const uint32_t a[static 3], const uint32_t b[static 3])
{
    size_t axis = a[2] != b[2] ? 2 : a[1] != b[1];

    return (a[axis] > b[axis]) - (a[axis] < b[axis]);
}

bool device_item_is_wanted(const struct settings *settings, const uint32_t item[static 3]);
