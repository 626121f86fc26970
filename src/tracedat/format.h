// SPDX-License-Identifier: MIT
/* Event formats, parsed from ftrace's format text and written back as that text. */
#pragma once

#include "shared/api/api.h"
#include "shared/events/point.h"
#include "util/text.h"

#define FORMAT_MAX_FIELDS 64

struct field {
    const char *type;
    const char *name;
    const struct style *style;
    uint16_t offset;
    uint16_t size;
    int8_t span; /* its index among the spans, or -1 */
    bool is_signed;
    uint8_t value;                   /* of a trace point: enum value_kind */
    const struct event_field *known; /* the same field in the format's `schema` */
    size_t name_length;              /* not set for a trace point */
    enum field_attribute attribute;
};

enum format_role {
    FORMAT_OTHER,
    FORMAT_CALL_ENTRY,
    FORMAT_CALL_EXIT,
    FORMAT_POINT,
    FORMAT_FOREIGN, /* not written by flyrec's recorder; only `foreign` has its fields */
};

struct foreign_format;

struct format {
    uint16_t id;
    const char *system;
    const char *name;
    enum format_role role;

    /* Set for a call's entry and exit, and otherwise NULL: */
    const struct api *api;
    const char *function;
    uint64_t function_hash;
    const struct api_function *row; /* all zero if this flyrec does not know the function */

    const struct event_type *schema; /* if it is one of shared/events/events.h */
    struct point point;              /* if its role is FORMAT_POINT */
    struct foreign_format *foreign;  /* if its role is FORMAT_FOREIGN */
    uint32_t min_size;               /* of a payload */
    size_t span_count;
    uint16_t span_offsets[EVENT_MAX_SPANS]; /* where each span's 32-bit location is in a payload */
    size_t field_count;
    struct field fields[]; /* without the common fields; the format's strings follow them */
};

/* All zero is empty. */
struct formats {
    struct format *by_id[UINT16_MAX + 1];
    uint16_t highest;
};

/* Returns false if the text is not a valid format. A second format with the same id is ignored. */
bool formats_add(struct formats *formats, const char *system, struct span text);

/* Like formats_add(), from the payload of a TYPE_FORMAT record. */
bool formats_add_described(struct formats *formats, struct span description);

/* The id that a format's text gives, or -1. */
int format_text_id(struct span text);

/* Takes ownership of a format on the heap. Its id must still be free. */
void formats_keep(struct formats *formats, struct format *format);

void formats_free(struct formats *formats);

/* Writes the format's text, with a `print fmt` that libtraceevent can follow. */
void format_write(const struct format *format, struct text *out);

/* Writes the field's argument of a `print fmt`, and returns its conversion. */
const char *format_write_argument(const struct field *field, struct text *out);

/* NULL if the format has no such field. */
const struct field *format_field(const struct format *format, const char *name);

/* Whether the format is that of a call whose row has any of the enum call_flags. */
static inline bool format_has_flag(const struct format *format, unsigned flags)
{
    return format->row && (format->row->flags & flags);
}
