// SPDX-License-Identifier: MIT
#include "tool/convert/import/rows.h"

#include "shared/settings/quantities.h"
#include "util/alloc.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define MAX_NAMES (1u << 20)

/* A row's header. Each cell follows it as a 32-bit key, a byte for the form, and a string. */
struct stored_row {
    uint64_t line, time;
    uint64_t size; /* of the header and the cells, without the padding after them */
};

enum role role_named(const char *name, uint64_t *unit)
{
    static const char *const names[] = {"ts",  "event",  "cpu",      "pid",  "comm",
                                        "tid", "system", "instance", "lost", "text"};
    char word[16];

    for (size_t role = 0; role < COUNT_OF(names); role++)
        if ((*name | 0x20) == *names[role] && strcasecmp(name, names[role]) == 0)
            return (enum role)role;
    if (strncasecmp(name, "ts", 2) != 0 || !strchr(" _([/", name[2]))
        return ROLES;
    name += 2 + strspn(name + 2, " _([/");

    size_t length = strcspn(name, ")]");

    snprintf(word, sizeof word, "%.*s", (int)min_u64(length, sizeof word), name);
    *unit = name[length] && name[length + 1] ? 0 : time_unit_named(word);
    return *unit ? ROLE_TS : ROLES;
}

uint32_t rows_key(struct row_store *rows, const char *name, bool in_lower_case)
{
    char *lower = in_lower_case ? xstrdup(name) : NULL;

    for (char *at = lower; at && *at; at++)
        *at = (char)tolower((unsigned char)*at);

    uintptr_t key = (uintptr_t)string_map_get(&rows->keys, name = lower ? lower : name);

    if (!key) {
        key = ROLES + rows->name_count;
        *APPEND(rows->names, rows->name_count) = xstrdup(name);
        string_map_set(&rows->keys, name, (void *)key);
    }
    free(lower);
    return (uint32_t)key;
}

void rows_begin(struct row_store *rows, uint64_t line)
{
    rows->start = rows->store.pending.length;
    rows->field_count = 0;
    text_add_bytes(&rows->store.pending, &(struct stored_row){.line = line},
                   sizeof(struct stored_row));
}

void rows_add(struct row_store *rows, uint32_t key, enum form form, struct span text)
{
    struct text *out = &rows->store.pending;

    text_add_bytes(out, &key, sizeof key);
    text_add_char(out, (char)form);
    text_add_bytes(out, text.data, text.size ? strnlen(text.data, text.size) : 0);
    text_add_char(out, '\0');
    rows->field_count += key >= ROLES;
}

bool rows_end(struct row_store *rows, struct error *error)
{
    struct text *out = &rows->store.pending;
    struct stored_row *row = (struct stored_row *)(out->data + rows->start);
    size_t padding = -out->length % sizeof(uint64_t);

    row->size = out->length - rows->start;
    if (rows->field_count > WRITTEN_MAX_FIELDS)
        return fail_at(rows, row->line, error, "an event has %zu fields, and the limit is %d",
                       rows->field_count, WRITTEN_MAX_FIELDS);
    if (rows->name_count > MAX_NAMES)
        return fail_at(rows, row->line, error, "there are more than %u names of fields", MAX_NAMES);
    memset(text_extend(out, padding), 0, padding);
    rows->count++;
    temp_file_flush(&rows->store);
    return true;
}

bool rows_next(const struct row_store *rows, size_t *offset, struct import_row *row)
{
    if (*offset >= rows->store.size)
        return false;

    struct stored_row *stored = (struct stored_row *)(rows->store.data + *offset);

    row->line = stored->line;
    row->time = &stored->time;
    row->count = 0;
    memset(row->roles, 0, sizeof row->roles);
    for (const char *at = (char *)(stored + 1); at < (char *)stored + stored->size;) {
        struct import_cell cell = {.key = (uint32_t)load_unsigned(at, sizeof cell.key),
                                   .form = (enum form)at[sizeof cell.key],
                                   .text = at + sizeof cell.key + 1};

        *(cell.key < ROLES ? &row->roles[cell.key] : &row->fields[row->count++]) = cell;
        at = cell.text + strlen(cell.text) + 1;
    }
    *offset += stored->size + -stored->size % sizeof(uint64_t);
    return true;
}

void rows_free(struct row_store *rows)
{
    for (size_t i = 0; i < rows->name_count; i++)
        free(rows->names[i]);
    free(rows->names);
    string_map_free(&rows->keys, NULL);
    temp_file_free(&rows->store);
}
