// SPDX-License-Identifier: MIT
#include "tracedat/written_type.h"

#include "shared/base/list.h"
#include "tracedat/foreign.h"
#include "util/alloc.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define LOCATION_BYTES 4
#define REAL_TEXT_BYTES 25 /* "-1.2345678901234567e-308" */
#define MAX_CHARACTERS 4096

/* Other readers have plugins for these systems, which expect the kernel's fields and symbols. */
#define KERNEL_SYSTEMS "ftrace kmem kvm kvmmmu mac80211 syscalls timer tlb"

static const struct field_kind {
    const char *declaration;
    uint8_t size; /* of a number, or of an element */
    bool is_signed, is_located;
    char letter;
    const char *conversion; /* of a number */
} kinds[] = {
    [FLYREC_DAT_U8] = {"u8", 1, false, false, LETTER_PLAIN, "%u"},
    [FLYREC_DAT_U16] = {"u16", 2, false, false, LETTER_PLAIN, "%u"},
    [FLYREC_DAT_U32] = {"u32", 4, false, false, LETTER_PLAIN, "%u"},
    [FLYREC_DAT_U64] = {"u64", 8, false, false, LETTER_PLAIN, "%llu"},
    [FLYREC_DAT_S8] = {"s8", 1, true, false, LETTER_PLAIN, "%hhd"},
    [FLYREC_DAT_S16] = {"s16", 2, true, false, LETTER_PLAIN, "%hd"},
    [FLYREC_DAT_S32] = {"s32", 4, true, false, LETTER_PLAIN, "%d"},
    [FLYREC_DAT_S64] = {"s64", 8, true, false, LETTER_PLAIN, "%lld"},
    [FLYREC_DAT_HEX] = {"u64", 8, false, false, LETTER_HEX, "0x%llx"},
    [FLYREC_DAT_DOUBLE] = {"double", 8, false, false, LETTER_REAL},
    [FLYREC_DAT_STRING] = {"char", 1, false, true, LETTER_PLAIN},
    [FLYREC_DAT_BYTES] = {"u8", 1, false, true, LETTER_PLAIN},
    [FLYREC_DAT_U64_ARRAY] = {"u64", 8, false, true, LETTER_PLAIN},
    [FLYREC_DAT_S64_ARRAY] = {"s64", 8, true, true, LETTER_PLAIN},
    [WRITTEN_JSON] = {"char", 1, false, true, LETTER_JSON},
    [WRITTEN_TEXT] = {"char", 1, false, true, LETTER_TEXT},
    [WRITTEN_MORE] = {"char", 1, false, true, LETTER_MORE},
    [WRITTEN_PACKED] = {"u8", 1, false, true, LETTER_PACKED},
};

struct written_field {
    uint8_t type;
    bool is_number;
    uint16_t offset;
    uint16_t size;
    uint16_t as_text; /* the offset of a double's text: other readers cannot print its bits */
    uint64_t bias;    /* a number fits if number + bias <= most */
    uint64_t most;    /* for a char array, its length; 0 for a __data_loc field */
    const char *name;
};

struct written_type {
    uint16_t id;
    bool is_numbers; /* every field is an integer */
    uint32_t fixed_size;
    const char *name;
    size_t count;
    struct written_field fields[]; /* followed by the names */
};

static bool is_string(unsigned type)
{
    return type == FLYREC_DAT_STRING || (type >= WRITTEN_JSON && type != WRITTEN_PACKED);
}

static bool check_name(const char *name, const char *what, struct error *error)
{
    if (!name || !*name || strlen(name) > WRITTEN_MAX_NAME)
        return fail(error, "the name of %s must have 1 to %d bytes", what, WRITTEN_MAX_NAME);
    return !strchr(name, '\n') || fail(error, "the name of %s has a line break", what);
}

bool written_name_is_sound(const char *name)
{
    struct error ignored;

    return check_name(name, "", &ignored);
}

static bool check(const char *system, const char *name, const struct flyrec_dat_field *fields,
                  size_t count, struct error *error)
{
    size_t own = 0;

    if (!check_name(system, "a system", error) || !check_name(name, "an event", error))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct flyrec_dat_field *field = &fields[i];

        if (field->type < WRITTEN_TEXT && ++own > WRITTEN_MAX_FIELDS)
            return fail(error, "event %s has more than %d fields", name, WRITTEN_MAX_FIELDS);
        if (!check_name(field->name, "a field", error))
            return false;
        if (!field->type || field->type >= COUNT_OF(kinds))
            return fail(error, "field %s of %s has no type", field->name, name);
        if (field->length > (field->type == FLYREC_DAT_STRING ? MAX_CHARACTERS : 0))
            return fail(error, "field %s of %s: only a string has a length, of up to %d",
                        field->name, name, MAX_CHARACTERS);
        for (size_t k = 0; k < i && field->type < WRITTEN_TEXT; k++)
            if (strcmp(fields[k].name, field->name) == 0)
                return fail(error, "event %s has two fields named %s", name, field->name);
    }
    return true;
}

/* Other readers take only identifiers, and take a `common_` field for one of theirs. */
static void make_identifier(struct text *out, const char *name)
{
    out->length = 0;
    if ((*name >= '0' && *name <= '9') || strncmp(name, "common_", strlen("common_")) == 0)
        text_add_char(out, '_');
    for (; *name; name++) {
        bool is_letter = (*name | 0x20) >= 'a' && (*name | 0x20) <= 'z';

        if (is_letter || (*name >= '0' && *name <= '9'))
            text_add_char(out, *name);
        else if ((*name & 0xc0) != 0x80 || !out->length)
            text_add_char(out, '_');
    }
}

/* The parts of a format's text, as they grow. */
struct drafting {
    struct text fields, text_fields, print, arguments, name, as_text;
    struct string_map taken;
};

static const char *unique(struct drafting *drafting, struct text *name)
{
    size_t length = name->length;

    for (unsigned n = 2; string_map_get(&drafting->taken, text_string(name)); n++) {
        name->length = length;
        text_printf(name, "_%u", n);
    }
    string_map_set(&drafting->taken, name->data, drafting);
    return name->data;
}

static void declare(struct text *out, const struct field_kind *kind, const char *name,
                    unsigned length, unsigned offset, unsigned size)
{
    if (length)
        text_printf(out, "\tfield:char %s[%u];", name, length);
    else
        text_printf(out, kind->is_located ? "\tfield:__data_loc %s[] %s;" : "\tfield:%s %s;",
                    kind->declaration, name);
    text_printf(out, "\toffset:%u;\tsize:%u;\tsigned:%d;\n", offset, size, kind->is_signed);
}

static void draft_field(struct drafting *drafting, const struct written_field *field,
                        unsigned length)
{
    const struct field_kind *kind = &kinds[field->type];
    struct text *arguments = &drafting->arguments;

    make_identifier(&drafting->name, field->name);

    const char *name = unique(drafting, &drafting->name), *shown = name;

    declare(&drafting->fields, kind, name, length, field->offset, field->size);
    if (field->as_text) {
        drafting->as_text.length = 0;
        text_printf(&drafting->as_text, "%s_text", name);
        shown = unique(drafting, &drafting->as_text);
        declare(&drafting->text_fields, &kinds[FLYREC_DAT_STRING], shown, 0, field->as_text,
                LOCATION_BYTES);
    }
    if (field->type == WRITTEN_MORE || field->type == WRITTEN_PACKED)
        return;
    if (field->type == WRITTEN_TEXT)
        drafting->print.length = arguments->length = 0;
    else
        text_printf(&drafting->print, "%s%s=", drafting->print.length ? " " : "", name);
    text_add(&drafting->print, kind->conversion ? kind->conversion : "%s");
    if (kind->conversion || length)
        text_printf(arguments, ", REC->%s", name);
    else if (field->as_text || is_string(field->type))
        text_printf(arguments, ", __get_str(%s)", shown);
    else
        text_printf(
            arguments, ", __print_%s(__get_dynamic_array(%s), __get_dynamic_array_len(%s)%s)",
            kind->size == 1 ? "hex_str" : "array", name, name, kind->size == 1 ? "" : " / 8, 8");
}

static bool has_field(const struct written_type *type, const char *name)
{
    for (size_t i = 0; i < type->count; i++)
        if (strcmp(type->fields[i].name, name) == 0)
            return true;
    return false;
}

static bool lacks_the_schedulers_pids(const struct written_type *type)
{
    if (strcmp(type->name, "sched_switch") == 0)
        return !has_field(type, "prev_pid") || !has_field(type, "next_pid");
    return strncmp(type->name, "sched_wakeup", strlen("sched_wakeup")) == 0 &&
           !has_field(type, "pid");
}

/*
 * Other readers have plugins for a kernel's systems. KernelShark's draws the scheduler's events,
 * but needs the kernel's fields for pids, and names that are arrays.
 */
static bool would_mislead_plugins(const char *system, const struct written_type *type,
                                  const struct flyrec_dat_field *fields)
{
    for (struct list list = {.rest = KERNEL_SYSTEMS}; list_next(&list, " ");)
        if (strcmp(system, list.item) == 0)
            return true;
    if (strcmp(system, "sched") != 0)
        return false;
    for (size_t i = 0; i < type->count; i++)
        if (strstr(fields[i].name, "comm") && !fields[i].length)
            return true;
    return lacks_the_schedulers_pids(type);
}

static int add_format(const struct written_type *type, struct writer *writer, const char *system,
                      const struct flyrec_dat_field *fields)
{
    struct drafting drafting = {0};
    struct text text = {0}, entry = {0};

    for (size_t i = 0; i < type->count; i++) {
        draft_field(&drafting, &type->fields[i], fields[i].length);
        text_add_char(&entry, kinds[fields[i].type].letter);
    }
    text_printf(&entry, "\n%s\n%s", system, type->name);
    for (size_t i = 0; i < type->count; i++)
        text_printf(&entry, "\n%s", fields[i].name);
    make_identifier(&drafting.name, type->name);
    text_printf(&text, "name: %s\nID: 0\n" FORMAT_COMMON_FIELDS "%s%s\nprint fmt: \"%s\"%s\n",
                text_string(&drafting.name), text_string(&drafting.fields),
                text_string(&drafting.text_fields), text_string(&drafting.print),
                text_string(&drafting.arguments));
    make_identifier(&drafting.name, system);
    if (would_mislead_plugins(text_string(&drafting.name), type, fields))
        text_add_char(&drafting.name, '_');

    int id = writer_add_format(writer, text_string(&drafting.name),
                               (struct span){text.data, text.length},
                               (struct format_metadata){META_TYPE, text_string(&entry)}, 0);
    struct text *texts[] = {
        &text,           &entry,         &drafting.fields,    &drafting.text_fields,
        &drafting.print, &drafting.name, &drafting.arguments, &drafting.as_text};

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        text_free(texts[i]);
    string_map_free(&drafting.taken, NULL);
    return id;
}

static struct written_type *lay_out(const char *name, const struct flyrec_dat_field *fields,
                                    size_t count)
{
    size_t names = strlen(name) + 1, offset = sizeof(struct common_fields);

    for (size_t i = 0; i < count; i++)
        names += strlen(fields[i].name) + 1;

    struct written_type *type = xzalloc(sizeof *type + count * sizeof *type->fields + names);
    char *room = (char *)&type->fields[count];

    *type = (struct written_type){.is_numbers = true, .name = room, .count = count};
    room = stpcpy(room, name) + 1;
    for (size_t i = 0; i < count; offset += type->fields[i++].size) {
        const struct field_kind *kind = &kinds[fields[i].type];
        unsigned size = fields[i].length   ? fields[i].length
                        : kind->is_located ? LOCATION_BYTES
                                           : kind->size;
        uint64_t most = UINT64_MAX >> (64 - 8 * kind->size);

        type->fields[i] = (struct written_field){.type = (uint8_t)fields[i].type,
                                                 .is_number = !kind->is_located,
                                                 .offset = (uint16_t)offset,
                                                 .size = (uint16_t)size,
                                                 .as_text = 0,
                                                 .bias = kind->is_signed ? most / 2 + 1 : 0,
                                                 .most = most,
                                                 .name = room};
        type->is_numbers &= kind->conversion != NULL;
        room = stpcpy(room, fields[i].name) + 1;
        if (!type->fields[i].is_number)
            type->fields[i].most = fields[i].length;
    }
    for (size_t i = 0; i < count; i++) {
        type->fields[i].as_text = fields[i].type == FLYREC_DAT_DOUBLE ? (uint16_t)offset : 0;
        offset += fields[i].type == FLYREC_DAT_DOUBLE ? LOCATION_BYTES : 0;
    }
    type->fixed_size = (uint32_t)offset;
    return type;
}

struct written_type *written_type_define(struct writer *writer, const char *system,
                                         const char *name, const struct flyrec_dat_field *fields,
                                         size_t count, struct error *error)
{
    if (!check(system, name, fields, count, error)) {
        errno = EINVAL;
        return NULL;
    }

    struct written_type *type = lay_out(name, fields, count);
    bool fits = type->fixed_size <= WRITTEN_MAX_BYTES;
    int id = fits ? add_format(type, writer, system, fields) : -1;

    type->id = (uint16_t)id;
    if (id >= 0)
        return type;
    if (fits)
        error_set(error,
                  "event %s is one type too many: a file has room for 65,280, or 32 MiB of them",
                  name);
    else
        error_set(error, "the fields of event %s take more than %d bytes", name, WRITTEN_MAX_BYTES);
    free(type);
    errno = fits ? ENOSPC : E2BIG;
    return NULL;
}

/* The size of the data that a __data_loc field points to. */
static size_t located_size(const struct written_field *field, const struct flyrec_dat_value *value)
{
    if (!value->data)
        return 0;
    return is_string(field->type) ? strlen(value->s) + 1
                                  : min_u64(value->count, UINT32_MAX) * kinds[field->type].size;
}

/* An upper bound on the record's size, with each __data_loc value cut to `limit` bytes. */
static size_t measure(const struct written_type *type, const struct flyrec_dat_value *values,
                      size_t limit)
{
    size_t size = type->fixed_size;

    for (const struct written_field *field = type->fields; field < type->fields + type->count;
         field++, values++)
        size += field->as_text ? REAL_TEXT_BYTES
                : field->most  ? 0
                               : min_u64(located_size(field, values), limit);
    return size;
}

bool written_type_cut(const struct written_type *type, struct flyrec_dat_value *values,
                      struct text *room)
{
    size_t limit = 1;

    if (measure(type, values, SIZE_MAX) <= WRITTEN_MAX_BYTES)
        return false;
    for (size_t step = 1u << 15; step; step /= 2)
        limit += measure(type, values, limit + step) <= WRITTEN_MAX_BYTES ? step : 0;
    room->length = 0;

    char *next = text_extend(room, type->count * limit);

    for (const struct written_field *field = type->fields; field < type->fields + type->count;
         field++, values++) {
        size_t length = limit - 1;

        if (field->most || located_size(field, values) <= limit)
            continue;
        values->count = limit / kinds[field->type].size;
        if (!is_string(field->type))
            continue;
        while (length && (values->s[length] & 0xc0) == 0x80)
            length--;
        *(char *)mempcpy(next, values->s, length) = '\0';
        values->s = next;
        next += limit;
    }
    return true;
}

static bool fits(const struct written_field *field, const struct flyrec_dat_value *value)
{
    return field->is_number
               ? value->u + field->bias <= field->most
               : !field->most || !value->s || strnlen(value->s, field->most + 1) <= field->most;
}

static __attribute__((cold)) void *refuse_value(const struct written_type *type, size_t index,
                                                const struct flyrec_dat_value *value,
                                                struct error *error)
{
    const struct written_field *field = &type->fields[index];

    if (!field->is_number)
        error_set(error, "a string is too long for the %u characters of field %s of %s",
                  field->size, field->name, type->name);
    else
        error_set(error, "%s%" PRIu64 " does not fit field %s of %s, which is %s",
                  field->bias && value->i < 0 ? "-" : "",
                  field->bias && value->i < 0 ? 0 - value->u : value->u, field->name, type->name,
                  kinds[field->type].declaration);
    errno = ERANGE;
    return NULL;
}

static ALWAYS_INLINE void store_number(uint8_t *at, uint64_t number, size_t size)
{
    if (size == 8)
        memcpy(at, &number, 8);
    else if (size == 4)
        memcpy(at, &number, 4);
    else if (size == 2)
        memcpy(at, &number, 2);
    else
        *at = (uint8_t)number;
}

static ALWAYS_INLINE uint8_t *begin(const struct written_type *type, struct writer *writer,
                                    struct writer_stream *stream, uint64_t time, int32_t tid,
                                    uint32_t size)
{
    uint32_t padded = (size + 3) & ~3u;
    uint8_t *payload = writer_reserve(writer, stream, time, padded);

    store_number(payload + padded - 4, 0, 4);
    store_number(payload, (uint64_t)(uint32_t)tid << 32 | type->id, sizeof(struct common_fields));
    return payload;
}

/* Stores the bytes at `*end`, points the location word at them, and advances `*end`. */
static void locate(uint8_t *payload, size_t location, uint32_t *end, const void *bytes, size_t size)
{
    store_number(payload + location, size << 16 | *end, LOCATION_BYTES);
    if (size)
        memcpy(payload + *end, bytes, size);
    *end += (uint32_t)size;
}

static uint8_t *append_any(const struct written_type *type, struct writer *writer,
                           struct writer_stream *stream, uint64_t time, int32_t tid,
                           const struct flyrec_dat_value *values, struct error *error)
{
    size_t sizes[WRITTEN_MAX_FIELDS + 2], size = type->fixed_size, count = type->count;
    struct text *reals = &writer->reals;

    reals->length = 0;
    for (size_t i = 0; i < count; size += sizes[i++]) {
        const struct written_field *field = &type->fields[i];
        size_t start = reals->length;

        if (field->as_text) {
            text_add_real(reals, values[i].f);
            text_add_char(reals, '\0');
        }
        sizes[i] = field->is_number || field->most ? reals->length - start
                                                   : located_size(field, &values[i]);
    }
    if (size > WRITTEN_MAX_BYTES) {
        error_set(error, "an event %s takes %zu bytes, and the limit is %d", type->name, size,
                  WRITTEN_MAX_BYTES);
        errno = E2BIG;
        return NULL;
    }

    uint8_t *payload = begin(type, writer, stream, time, tid, (uint32_t)size);
    uint32_t end = type->fixed_size;

    for (size_t i = 0, real = 0; i < count; i++) {
        const struct written_field *field = &type->fields[i];

        if (field->is_number)
            store_number(payload + field->offset, values[i].u, field->size);
        else if (field->most)
            strncpy((char *)payload + field->offset, values[i].s ? values[i].s : "", field->size);
        else
            locate(payload, field->offset, &end, values[i].data, sizes[i]);
        if (field->as_text) {
            locate(payload, field->as_text, &end, reals->data + real, sizes[i]);
            real += sizes[i];
        }
    }
    return payload;
}

struct common_fields *written_type_append(const struct written_type *type, struct writer *writer,
                                          struct writer_stream *stream, uint64_t time, int32_t tid,
                                          const struct flyrec_dat_value *values,
                                          struct error *error)
{
    size_t count = type->count;

    if (!values && count) {
        error_set(error, "event %s has fields, but its values are NULL", type->name);
        errno = EINVAL;
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        if (UNLIKELY(!fits(&type->fields[i], &values[i])))
            return refuse_value(type, i, &values[i], error);
    return (void *)append_any(type, writer, stream, time, tid, values, error);
}

bool written_type_append_quickly(const struct written_type *type, struct writer_stream *stream,
                                 uint64_t time, int32_t tid, const struct flyrec_dat_value *values)
{
    const struct written_field *fields = type->fields;
    uint32_t size = (type->fixed_size + 3) & ~3u;
    size_t count = type->count;
    bool fit = true;

    if (!type->is_numbers || (!values && count) || !writer_has_room(stream, time, size))
        return false;

    /* Each value is stored as 8 bytes. A page keeps that much spare room after its records. */
    uint8_t *payload = stream->at + sizeof(uint32_t);

    store_number(payload, (uint64_t)(uint32_t)tid << 32 | type->id, sizeof(struct common_fields));
    for (size_t i = 0; i < count; i++) {
        fit &= values[i].u + fields[i].bias <= fields[i].most;
        store_number(payload + fields[i].offset, values[i].u & fields[i].most, sizeof(uint64_t));
    }
    if (fit)
        writer_take_room(stream, time, size);
    return fit;
}
