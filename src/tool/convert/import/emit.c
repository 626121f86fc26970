// SPDX-License-Identifier: MIT
#include "tool/convert/import/emit.h"

#include "tool/convert/import/profile.h"
#include "tracedat/context.h"
#include "tracedat/foreign_text.h"
#include "tracedat/packed_fields.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define KERNEL_NAME_BYTES 16
#define DEFAULT_TASK "import"
#define MAX_VALUES (WRITTEN_MAX_FIELDS + 2)

/*
 * Each set of fields gets a format, in which other readers can filter by them. But n optional
 * columns make 2^n sets, so past these limits, the records of further sets name their own fields.
 */
#define MAX_FURTHER_SETS 4096 /* of all events, beyond the first of each */
#define MAX_SETS_BYTES (8u << 20)
#define PACKED_FIXED_BYTES 32 /* the common fields, three locations, and two NULs */

/* An event on its way to the writer. */
struct pending_event {
    size_t count;
    struct flyrec_dat_field fields[MAX_VALUES];
    struct flyrec_dat_value values[MAX_VALUES];
    bool is_in_room[MAX_VALUES]; /* the value is an offset into `room`, which may still move */
    uint64_t key;
};

uint64_t event_key(const struct import_row *row)
{
    return hash_string(hash_string(HASH_START, role_or(row, ROLE_SYSTEM, DEFAULT_SYSTEM)),
                       role_or(row, ROLE_EVENT, ""));
}

/* Leaves `number` as it is if the row lacks the role. */
static bool read_role(struct emitter *emitter, const struct import_row *row, enum role role,
                      const char *name, int64_t least, int64_t most, int64_t *number,
                      struct error *error)
{
    const struct import_cell *cell = &row->roles[role];
    uint64_t whole;

    if (!cell->text)
        return true;
    if (number_is_short_whole(cell->text, &whole) && whole <= (uint64_t)most) {
        *number = (int64_t)whole;
        return true;
    }

    enum decimal_mark mark =
        cell->form == FORM_NUMBER ? MARK_POINT : column_of(emitter->columns, 0, role)->mark;
    struct number_text plain;
    char *end = plain.text;

    if (number_normalise(&plain, cell->text, mark))
        *number = strtoll(plain.text, &end, strpbrk(plain.text, "xX") ? 16 : 10);
    /* pandas writes 42.0 in a column that has gaps. */
    if (end != plain.text && *end == '.')
        end += 1 + strspn(end + 1, "0");
    return (end != plain.text && !*end && *number >= least && *number <= most) ||
           fail_at(emitter->rows, row->line, error,
                   "%s '%.60s' is not a whole number from %" PRId64 " to %" PRId64, name,
                   cell->text, least, most);
}

/* The flags are a number, or ftrace's letters, which may hold the preempt count too. */
static bool read_context(struct emitter *emitter, const struct import_row *row,
                         struct event_context *context, struct error *error)
{
    const char *text = role_or(row, ROLE_FLAGS, "0");
    bool has_letters = !isdigit((unsigned char)*text);

    *context = (struct event_context){0};
    if (has_letters && !context_parse(text, context))
        return fail_at(
            emitter->rows, row->line, error,
            "flags '%.60s' is neither a number from 0 to 255, nor ftrace's letters, like d.h1.",
            text);

    int64_t flags = context->flags, count = context->preempt_count;

    if ((!has_letters &&
         !read_role(emitter, row, ROLE_FLAGS, "flags", 0, UINT8_MAX, &flags, error)) ||
        !read_role(emitter, row, ROLE_PREEMPT_COUNT, "preempt_count", 0, UINT8_MAX, &count, error))
        return false;
    if (context->preempt_count && context->preempt_count != count)
        return fail_at(emitter->rows, row->line, error,
                       "flags '%s' has another preempt count than %" PRId64, text, count);
    *context = (struct event_context){.flags = (uint8_t)flags, .preempt_count = (uint8_t)count};
    return true;
}

static struct writer_stream *stream_of(struct emitter *emitter, const struct import_row *row,
                                       struct error *error)
{
    int64_t cpu = 0;

    if (!read_role(emitter, row, ROLE_CPU, "cpu", 0, MAX_STREAMS - 1, &cpu, error))
        return NULL;

    int instance = writer_instance(emitter->writer, role_or(row, ROLE_INSTANCE, ""));
    struct writer_stream *stream =
        instance < 0 ? NULL : writer_stream(emitter->writer, (uint32_t)instance, (uint32_t)cpu);

    if (!stream)
        remark_at(emitter->rows, row->line, error,
                  "a trace has up to %d CPUs, in %d instances with names of up to %d bytes",
                  MAX_STREAMS, MAX_INSTANCES, NAME_MAX);
    return stream;
}

/* Tasks that have only a name are numbered from 1. */
static int64_t made_up_pid(struct emitter *emitter, const char *name)
{
    struct string_map *pids = &emitter->made_up_pids;
    void *pid = string_map_get(pids, name);

    if (!pid)
        string_map_set(pids, name, pid = (void *)(pids->count + 1));
    return (intptr_t)pid;
}

static bool find_task(struct emitter *emitter, const struct import_row *row, uint32_t scope,
                      int64_t *tid, struct error *error)
{
    struct tasks *tasks = &emitter->writer->tasks;
    const char *name = row->roles[ROLE_COMM].text, *given = row->roles[ROLE_PID].text;
    bool has_ids = column_of(emitter->columns, 0, ROLE_PID)->forms ||
                   column_of(emitter->columns, 0, ROLE_TID)->forms;
    /* If any row has a real pid or tid, a made-up one could collide with it. */
    int64_t pid = has_ids ? -1 : made_up_pid(emitter, name = name ? name : DEFAULT_TASK);

    /* Profilers give words such as "Spans" in place of a pid. */
    if (given && isalpha((unsigned char)*given)) {
        pid = FIRST_MADE_UP_TASK + made_up_pid(emitter, given);
        name = name ? name : given;
    } else if (!read_role(emitter, row, ROLE_PID, "pid", INT32_MIN, INT32_MAX, &pid, error)) {
        return false;
    }
    *tid = pid;
    if (!read_role(emitter, row, ROLE_TID, "tid", INT32_MIN, INT32_MAX, tid, error))
        return false;
    if (!row->roles[ROLE_PID].text)
        pid = *tid;
    if (!name && (pid == *tid || tasks_find(tasks, scope, (int32_t)*tid, 0)))
        return true;
    return tasks_name(tasks, scope, (int32_t)*tid, (int32_t)pid, row->time,
                      name ? name : UNKNOWN_TASK_NAME) ||
           fail_at(emitter->rows, row->line, error,
                   "tasks change their names more than %u times, or those take over 8 MiB",
                   MAX_TASK_NAMES);
}

static void take_array(struct text *room, struct flyrec_dat_value *value, const char *text)
{
    for (char *end; *text++ != ']' && *text != ']'; text = end, value->count++)
        text_add_bytes(room, &(uint64_t){strtoull(text, &end, 10)}, sizeof(uint64_t));
}

/* Returns true if the value's data was appended to `room`; `value->u` is then its offset. */
static bool take_value(struct text *room, struct flyrec_dat_value *value,
                       const struct import_column *column, const struct import_cell *cell)
{
    struct number_text plain;

    *value = (struct flyrec_dat_value){.u = room->length};
    if (column->type == FLYREC_DAT_U64_ARRAY || column->type == FLYREC_DAT_S64_ARRAY) {
        take_array(room, value, cell->text);
        return true;
    }
    if (column->type == WRITTEN_JSON && cell->form == FORM_STRING) {
        text_add_json(room, cell->text, strlen(cell->text));
        text_add_char(room, '\0');
        return true;
    }

    const char *digits =
        cell->form == FORM_CELL && number_normalise(&plain, cell->text, column->mark) ? plain.text
                                                                                      : cell->text;

    if (column->type == FLYREC_DAT_STRING || column->type == WRITTEN_JSON)
        value->s = cell->form == FORM_NULL && column->type != WRITTEN_JSON ? NULL : cell->text;
    else if (column->type == FLYREC_DAT_DOUBLE)
        value->f = strtod(digits, NULL);
    else if (!number_is_short_whole(digits, &value->u))
        value->u = strtoull(digits, NULL, strpbrk(digits, "xX") ? 16 : 10);
    return false;
}

static void add_field(struct pending_event *pending, uint32_t key, const char *name, unsigned type,
                      unsigned length)
{
    pending->fields[pending->count++] =
        (struct flyrec_dat_field){name, (enum flyrec_dat_type)type, length};
    pending->key = hash_bytes(pending->key, &key, sizeof key);
}

static void fill(struct emitter *emitter, const struct import_row *row,
                 struct pending_event *pending)
{
    uint64_t event = pending->key = event_key(row);

    pending->count = emitter->room.length = 0;
    for (const struct import_cell *cell = row->fields; cell < row->fields + row->count; cell++) {
        const struct import_column *column = column_of(emitter->columns, event, cell->key);
        const char *name = emitter->rows->names[cell->key - ROLES];
        /* KernelShark's and trace-cmd's plugins for the scheduler expect a comm in a char[16]. */
        bool is_name = column->type == FLYREC_DAT_STRING && column->longest < KERNEL_NAME_BYTES &&
                       !(column->forms & 1u << FORM_NULL) && strstr(name, "comm");

        if (cell->form == FORM_NULL && column->type != FLYREC_DAT_STRING &&
            column->type != WRITTEN_JSON)
            continue;
        pending->is_in_room[pending->count] =
            take_value(&emitter->room, &pending->values[pending->count], column, cell);
        add_field(pending, cell->key, name, column->type, is_name ? KERNEL_NAME_BYTES : 0);
    }
    for (size_t i = 0; i < pending->count; i++)
        if (pending->is_in_room[i])
            pending->values[i].data = text_string(&emitter->room) + pending->values[i].u;
    for (enum role role = ROLE_TEXT; role <= ROLE_MORE; role++) {
        pending->values[pending->count].s = row->roles[role].text;
        if (row->roles[role].text)
            add_field(pending, role, role == ROLE_TEXT ? "flyrec_text" : "flyrec_keys",
                      role == ROLE_TEXT ? WRITTEN_TEXT : WRITTEN_MORE, 0);
    }
}

/*
 * Replaces the fields by one that holds their names and values. An event that is too large or
 * invalid stays as it is: given a type of its own, it is then cut short or gets its error.
 */
static void pack(struct emitter *emitter, const struct import_row *row,
                 struct pending_event *pending)
{
    const char *given = row->roles[ROLE_TEXT].text, *more = row->roles[ROLE_MORE].text;
    struct text *packed = &emitter->packed, *text = &emitter->text;
    struct map names = {0};
    bool is_sound = true;

    packed->length = text->length = 0;
    for (size_t i = 0; is_sound && i < pending->count && pending->fields[i].type < WRITTEN_TEXT;
         i++) {
        uint64_t name = (uintptr_t)pending->fields[i].name;

        is_sound = !map_get(&names, name) &&
                   packed_fields_add(packed, &pending->fields[i], &pending->values[i]);
        map_set(&names, name, pending);
    }
    map_free(&names, NULL);
    if (given)
        text_add(text, given);
    else
        packed_fields_write_text(text, (struct span){packed->data, packed->length});
    if (!is_sound ||
        PACKED_FIXED_BYTES + packed->length + text->length + (more ? strlen(more) : 0) >
            WRITTEN_MAX_BYTES)
        return;
    pending->count = 0;
    pending->key = event_key(row);
    pending->values[0] = (struct flyrec_dat_value){.data = packed->data, .count = packed->length};
    pending->values[1].s = text_string(text);
    pending->values[2].s = more;
    add_field(pending, UINT32_MAX, "flyrec_fields", WRITTEN_PACKED, 0);
    add_field(pending, ROLE_TEXT, "flyrec_text", WRITTEN_TEXT, 0);
    if (more)
        add_field(pending, ROLE_MORE, "flyrec_keys", WRITTEN_MORE, 0);
}

/* A name that is too long for a format is cut, and a hash keeps it apart from others. */
static const char *fitting_name(struct emitter *emitter, const struct import_row *row,
                                char room[static WRITTEN_MAX_NAME + 1])
{
    const char *name = row->roles[ROLE_EVENT].text;
    int length = WRITTEN_MAX_NAME - (int)strlen("...~0123456789abcdef");

    if (strlen(name) <= WRITTEN_MAX_NAME)
        return name;
    while ((name[length] & 0xc0) == 0x80)
        length--;
    snprintf(room, WRITTEN_MAX_NAME + 1, "%.*s...~%016" PRIx64, length, name,
             hash_string(HASH_START, name));
    emitter->first_long_name_line = emitter->first_long_name_line ?: row->line;
    return room;
}

/* Past the limits on sets of fields, this calls pack(). Returns NULL on failure. */
static struct written_type *type_for(struct emitter *emitter, const struct import_row *row,
                                     struct pending_event *pending, struct error *error)
{
    struct written_type *type = map_get(&emitter->types, pending->key);
    char name[WRITTEN_MAX_NAME + 1];

    if (type)
        return type;
    if (map_get(&emitter->typed_events, event_key(row)) &&
        (emitter->types.count - emitter->typed_events.count >= MAX_FURTHER_SETS ||
         emitter->writer->formats.bytes >= MAX_SETS_BYTES)) {
        pack(emitter, row, pending);
        type = map_get(&emitter->types, pending->key);
    }
    if (!type)
        type = written_type_define(emitter->writer, role_or(row, ROLE_SYSTEM, DEFAULT_SYSTEM),
                                   fitting_name(emitter, row, name), pending->fields,
                                   pending->count, error);
    map_set(&emitter->types, pending->key, type);
    map_set(&emitter->typed_events, event_key(row), type);
    return type;
}

bool emit_row(struct emitter *emitter, const struct import_row *row, struct error *error)
{
    struct writer_stream *stream = stream_of(emitter, row, error);
    int64_t tid, lost = 0;
    struct error cause;
    struct event_context context;
    struct pending_event pending;

    if (!stream || !read_role(emitter, row, ROLE_LOST, "lost", 0, INT64_MAX, &lost, error))
        return false;
    if (row->roles[ROLE_LOST].text) {
        /* The only key that flyrec report adds to a gap is `or_more`. */
        writer_lose(stream, row->time, lost == 1 && row->count ? 0 : (uint64_t)lost);
        emitter->lost += (uint64_t)lost;
        return true;
    }
    if (!find_task(emitter, row, stream->instance + 1, &tid, error) ||
        !read_context(emitter, row, &context, error))
        return false;
    fill(emitter, row, &pending);

    struct written_type *type = type_for(emitter, row, &pending, &cause);

    if (!type)
        return fail_at(emitter->rows, row->line, error, "%.900s", cause.message);
    if (written_type_cut(type, pending.values, &emitter->cut_room) && !emitter->cut_events++)
        emitter->first_cut_line = row->line;
    emitter->events++;

    struct common_fields *record = written_type_append(type, emitter->writer, stream, row->time,
                                                       (int32_t)tid, pending.values, &cause);

    if (!record)
        return fail_at(emitter->rows, row->line, error, "%.900s", cause.message);
    context_store(record, context);
    return true;
}

void emitter_free(struct emitter *emitter)
{
    map_free(&emitter->types, free);
    map_free(&emitter->typed_events, NULL);
    string_map_free(&emitter->made_up_pids, NULL);
    text_free(&emitter->packed);
    text_free(&emitter->text);
    text_free(&emitter->room);
    text_free(&emitter->cut_room);
}
