// SPDX-License-Identifier: MIT
/* Event types with typed fields: formats that every reader can follow, and their records. */
#pragma once

#include "tracedat/writer.h"

#include <flyrec/tracedat.h>

#define WRITTEN_MAX_FIELDS 256
#define WRITTEN_MAX_NAME 255
#define WRITTEN_MAX_BYTES 65000 /* of a record: a location has 16 bits, and a page has overhead */

/*
 * Private field types that extend enum flyrec_dat_type. The last three must follow all other
 * fields.
 */
#define WRITTEN_JSON (FLYREC_DAT_S64_ARRAY + 1)
#define WRITTEN_TEXT (FLYREC_DAT_S64_ARRAY + 2) /* see enum field_letter */
#define WRITTEN_MORE (FLYREC_DAT_S64_ARRAY + 3)
#define WRITTEN_PACKED (FLYREC_DAT_S64_ARRAY + 4) /* bytes, where the others are strings */

struct written_type;

/* Whether `name` is valid for a system, an event or a field. */
bool written_name_is_sound(const char *name);

/* Returns one block on the heap, or NULL with errno set. */
struct written_type *written_type_define(struct writer *writer, const char *system,
                                         const char *name, const struct flyrec_dat_field *fields,
                                         size_t count, struct error *error);

/* Returns the record, or NULL with errno set: ERANGE, or E2BIG. */
struct common_fields *written_type_append(const struct written_type *type, struct writer *writer,
                                          struct writer_stream *stream, uint64_t time, int32_t tid,
                                          const struct flyrec_dat_value *values,
                                          struct error *error);

/*
 * The fast path of written_type_append(), for integer fields that fit the open page. It never
 * allocates. If it returns false, nothing has changed.
 */
bool written_type_append_quickly(const struct written_type *type, struct writer_stream *stream,
                                 uint64_t time, int32_t tid, const struct flyrec_dat_value *values);

/* Shortens the longest values, into `room`, until all fit a record. Returns whether it had to. */
bool written_type_cut(const struct written_type *type, struct flyrec_dat_value *values,
                      struct text *room);
