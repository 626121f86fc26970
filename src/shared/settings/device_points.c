// SPDX-License-Identifier: MIT
#include "shared/settings/device_points.h"

#include "shared/base/list.h"
#include "shared/events/levels.h"
#include "shared/settings/selection.h"

#include <stdlib.h>

#define NOTE_MARK "FLYREC_FORMAT_1 "
#define NOTE_MARK_IN_PTX "{70, 76, 89, 82, 69, 67, 95, 70, 79, 82, 77, 65, 84, 95, 49, 32,"
#define NOTE_MAX_BYTES (POINT_MAX_FORMAT + PATH_MAX)

_Static_assert(POINT_KINDS == POINT_DEVICE + FLYREC_KINDS, "a kind of point for each");

/* Computes the hash of FLYREC_ID1_() at level 0, and so on up to FLYREC_ID64_() at level 3. */
static uint32_t mix(const char *format, size_t size, size_t start, size_t level)
{
    static const uint32_t factors[] = {0x9e3779b1, 0x85ebca6b, 0xc2b2ae35};
    uint32_t hash = 0;

    if (level == 0)
        return start < size ? (uint8_t)format[start] : 0;
    for (size_t i = 0; i < 4; i++)
        hash = hash * factors[level - 1] +
               mix(format, size, start + (i << 2 * (level - 1)), level - 1);
    return hash;
}

uint32_t device_format_id(const char *format, size_t size)
{
    return FLYREC_MIX_(0x27d4eb2fu, 0, mix(format, size, 0, 3), mix(format, size, 64, 3),
                       size & 0xffff);
}

struct point device_point(unsigned kind, const char *file, uint32_t line, const char *format)
{
    return (struct point){
        .kind = POINT_DEVICE + kind,
        .level = kind == FLYREC_KIND_CRIT ? LEVEL_CRIT : LEVEL_MAX,
        .line = line,
        .channel = DEVICE_CHANNEL,
        .file = point_file(file),
        .format = format,
    };
}

const char *device_kind_name(unsigned kind)
{
    static const char *const names[FLYREC_KINDS] = {
        "crit",       "trace",    "kernel_begin", "kernel_end", "sync_begin",  "sync_end",
        "comm_begin", "comm_end", "submit_begin", "submit_end", "drain_begin", "drain_end"};

    return names[kind];
}

const char *device_class_name(unsigned class)
{
    static const char *const names[DEVICE_CLASSES] = {"kernel", "sync", "comm", "submit", "drain"};

    return names[class];
}

/* A note is "MARK KIND LINE FILE\nFORMAT". It is split in place. */
static void visit_note(char *note, device_point_visitor *visit, void *context)
{
    const char *at = note + strlen(NOTE_MARK);
    char *format = strchr(at, '\n');
    uint64_t kind, line;

    if (!format || !take_number(&at, &kind) || kind >= FLYREC_KINDS || *at++ != ' ' ||
        !take_number(&at, &line) || *at++ != ' ')
        return;
    *format++ = '\0';

    struct point point = device_point((unsigned)kind, at, (uint32_t)line, format);

    visit(context, &point);
}

/* PTX lists an array's bytes as numbers. */
static void copy_note(char *note, const char *at, const char *end, bool as_numbers)
{
    size_t length = 0;

    for (uint8_t byte = 0; at < end && length + 1 < NOTE_MAX_BYTES; at++) {
        if (!as_numbers) {
            note[length++] = *at;
        } else if (*at >= '0' && *at <= '9') {
            byte = (uint8_t)(byte * 10 + *at - '0');
        } else if (*at == ',' || *at == '}') {
            note[length++] = (char)byte;
            byte = 0;
        }
        if (*at == (as_numbers ? '}' : '\0'))
            break;
    }
    note[length] = '\0';
}

void device_points_in(struct span image, device_point_visitor *visit, void *context)
{
    static const char *const marks[] = {NOTE_MARK, NOTE_MARK_IN_PTX};
    const char *end = (const char *)image.data + image.size;
    char *note = image.size ? malloc(NOTE_MAX_BYTES) : NULL;

    for (size_t form = 0; note && form < COUNT_OF(marks); form++) {
        for (const char *at = image.data;
             (at = memmem(at, (size_t)(end - at), marks[form], strlen(marks[form]))); at++) {
            copy_note(note, at, end, form == 1);
            visit_note(note, visit, context);
        }
    }
    free(note);
}

unsigned device_kinds_wanted(const struct settings *settings)
{
    struct call_selection selection = selection_of_device_points(settings);

    return selection.succeeded ? FLYREC_KINDS : selection.failed ? FLYREC_KIND_CRIT + 1 : 0;
}

void device_scope_init(uint32_t scope[static FLYREC_SCOPE_WORDS], const struct settings *settings,
                       const struct device_region *region)
{
    memset(scope, 0, FLYREC_SCOPE_WORDS * sizeof *scope);
    scope[FLYREC_SCOPE_KINDS] = device_kinds_wanted(settings);
    for (size_t axis = 0; axis < 3; axis++) {
        scope[FLYREC_SCOPE_FIRST + axis] = settings->first_item[axis];
        scope[FLYREC_SCOPE_FURTHER + axis] = settings->last_item[axis] - settings->first_item[axis];
    }
    scope[FLYREC_SCOPE_SHARDS] = region->shards;
    scope[FLYREC_SCOPE_SLOTS] = region->slots;
}

bool device_item_is_wanted(const struct settings *settings, const uint32_t item[static 3])
{
    for (size_t axis = 0; axis < 3; axis++)
        if (item[axis] < settings->first_item[axis] || item[axis] > settings->last_item[axis])
            return false;
    return true;
}
