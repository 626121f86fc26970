// SPDX-License-Identifier: MIT
/* Event types with typed fields: formats that every reader can follow, and their records. */
#pragma once

#include "tracedat/writer.h"

#include <flyrec/tracedat.h>

#define WRITTEN_MAX_FIELDS 256
#define WRITTEN_MAX_NAME 255
#define WRITTEN_MAX_BYTES 65000 /* of a record: a location has 16 bits, and a page has overhead */

/* flyrec's own, beyond enum flyrec_dat_type. The last three follow all other fields. */
#define WRITTEN_JSON (FLYREC_DAT_S64_ARRAY + 1)
#define WRITTEN_TEXT (FLYREC_DAT_S64_ARRAY + 2) /* see enum field_letter */
#define WRITTEN_MORE (FLYREC_DAT_S64_ARRAY + 3)
#define WRITTEN_PACKED (FLYREC_DAT_S64_ARRAY + 4) /* bytes, where the others are strings */

struct written_type;

/* Whether a system, an event or a field may have it. */
bool written_name_is_sound(const char *name);

/* On the heap, in one piece; NULL with errno set. */
struct written_type *written_type_define(struct writer *writer, const char *system,
                                         const char *name, const struct flyrec_dat_field *fields,
                                         size_t count, struct error *error);

/* Returns the record, or NULL with errno set: ERANGE, or E2BIG. */
struct common_fields *written_type_append(const struct written_type *type, struct writer *writer,
                                          struct writer_stream *stream, uint64_t time, int32_t tid,
                                          const struct flyrec_dat_value *values,
                                          struct error *error);

/* The same for the usual case, without allocating. False, having changed nothing, for any other. */
bool written_type_append_quickly(const struct written_type *type, struct writer_stream *stream,
                                 uint64_t time, int32_t tid, const struct flyrec_dat_value *values);

/* Shortens the longest values, into `room`, until all fit a record. Returns whether it had to. */
bool written_type_cut(const struct written_type *type, struct flyrec_dat_value *values,
                      struct text *room);
