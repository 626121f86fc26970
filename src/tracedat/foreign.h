// SPDX-License-Identifier: MIT
/*
 * Formats that are not the recorder's: a kernel's, another program's, or those of
 * tracedat/writer.h. Their fields may be arrays, in either byte order, and there may be any number
 * of them.
 */
#pragma once

#include "tracedat/cursor.h"
#include "tracedat/event.h"

#define PRINT_MARK "\nprint fmt:"

enum datum_kind {
    DATUM_NONE, /* a NULL string, or a field that the record is too short for */
    DATUM_NUMBER,
    DATUM_REAL,
    DATUM_STRING,
    DATUM_BYTES,
    DATUM_ARRAY, /* of numbers */
    DATUM_JSON,  /* a string that should hold a value in JSON */
};

enum field_place {
    PLACE_FIXED,
    PLACE_TAIL,     /* the rest of the record */
    PLACE_LOCATED,  /* __data_loc */
    PLACE_RELATIVE, /* __rel_loc */
};

/*
 * The metadata `type` has one of these letters for each field, to say what a format's text cannot.
 */
enum field_letter {
    LETTER_PLAIN = 'n',
    LETTER_HEX = 'x',
    LETTER_REAL = 'f',
    LETTER_JSON = 'j',
    LETTER_TEXT = 't',   /* not shown as a field: holds the event's text */
    LETTER_MORE = 'm',   /* not shown as a field: a JSON object of extra keys */
    LETTER_PACKED = 'p', /* holds further fields; see tracedat/packed_fields.h */
};

enum graph_role {
    GRAPH_NONE,
    GRAPH_ENTRY, /* of a function in the kernel's graph */
    GRAPH_EXIT,
};

struct foreign_field {
    const char *name;
    uint32_t name_length;
    uint32_t offset, size;
    enum field_place place;
    enum datum_kind kind;
    uint8_t element; /* the size of a number, by itself or in an array */
    bool is_signed, is_hex;
};

struct foreign_format {
    struct span text; /* as stored in the file, like `stored_system` */
    const char *stored_system;
    const char *type_metadata; /* the metadata `type`, after its id; NULL for a kernel's format */
    bool big_endian;
    bool has_locations;
    bool is_plain; /* its text is printable ASCII, whatever its values */
    enum graph_role graph;
    int tid_offset; /* or -1 */
    uint32_t fixed_size;
    const struct foreign_field *text_field, *more_field, *packed_field; /* or NULL */
    struct kernel_texts *texts;
    struct kernel_text *prepared; /* owned by `texts`; NULL until an event is first printed */
    /* Fields of scheduler events that name threads, which the file's task list may lack. */
    struct {
        const struct foreign_field *name, *tid;
    } named[2];
    size_t stored_count;
    size_t count; /* of the leading fields that are shown as fields */
    struct foreign_field fields[];
};

struct datum {
    enum datum_kind kind;
    uint64_t number;   /* sign-extended if signed; for a real, its bits */
    struct span bytes; /* for a string, without its NUL */
};

/* What all formats of a file have in common. */
struct foreign_context {
    bool big_endian;
    unsigned long_size;
    struct kernel_texts *texts;
};

/*
 * On the heap, in one piece; NULL if the text lacks a name or an id. `type_metadata` may be NULL,
 * and must outlive the format.
 */
struct format *foreign_format_parse(const struct foreign_context *context, const char *system,
                                    struct span text, const char *type_metadata);

/* A format that prints raw bytes, for records whose id has no format. */
struct format *foreign_format_make_up(const struct foreign_context *context, uint16_t id);

const struct foreign_field *foreign_field(const struct foreign_format *format, const char *name);

/* The bytes of a __data_loc or __rel_loc field. The location word must be inside the record. */
static inline struct span foreign_location(const struct foreign_format *format,
                                           const struct foreign_field *field,
                                           const uint8_t *payload)
{
    uint64_t location = load_ordered(payload + field->offset, 4, format->big_endian);
    size_t base = field->place == PLACE_RELATIVE ? field->offset + 4 : 0;

    return (struct span){payload + base + (location & 0xffff), location >> 16};
}

/* Whether every location points inside the record. Read no value of a record that fails this. */
bool foreign_record_is_sound(const struct foreign_format *format, const uint8_t *payload,
                             uint32_t size);

static ALWAYS_INLINE uint64_t foreign_number(const struct foreign_format *format,
                                             const struct foreign_field *field, const void *at)
{
    uint64_t number = load_ordered(at, field->element, format->big_endian);
    unsigned spare = field->is_signed ? (64 - 8u * field->element) % 64 : 0;

    return (uint64_t)((int64_t)(number << spare) >> spare);
}

struct datum foreign_bytes(const struct event *event, const struct foreign_field *field);

static inline struct datum foreign_value(const struct event *event,
                                         const struct foreign_field *field)
{
    if (field->kind > DATUM_REAL)
        return foreign_bytes(event, field);
    if (field->offset + field->size > event->size)
        return (struct datum){.kind = DATUM_NONE};
    return (struct datum){
        .kind = field->kind,
        .number = foreign_number(event->format->foreign, field, event->payload + field->offset)};
}

/* The number of elements in an array. */
static inline size_t datum_count(const struct foreign_field *field, struct datum array)
{
    return array.bytes.size / field->element;
}

static inline uint64_t datum_element(const struct event *event, const struct foreign_field *field,
                                     struct datum array, size_t index)
{
    return foreign_number(event->format->foreign, field,
                          (const char *)array.bytes.data + index * field->element);
}

static inline double datum_real(struct datum datum)
{
    double real;

    memcpy(&real, &datum.number, sizeof real);
    return real;
}
