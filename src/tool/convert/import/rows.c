// SPDX-License-Identifier: MIT
#include "tool/convert/import/rows.h"

#include "util/alloc.h"
#include "util/moment.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define MAX_NAMES (1u << 20)

/* Its cells follow: each a 32-bit key, a byte for the form, and a string. */
struct stored_row {
    uint64_t line, time;
    uint64_t size; /* with this, and without the padding that aligns the next */
};

enum role role_named(const char *name, uint64_t *unit)
{
    static const char *const names[] = {"ts",  "event",  "cpu",      "pid",  "comm",
                                        "tid", "system", "instance", "lost", "text"};
    char word[16];

    for (size_t role = 0; role < COUNT_OF(names); role++)
        if (strcasecmp(name, names[role]) == 0)
            return (enum role)role;
    if (strncasecmp(name, "ts", 2) != 0 || !strchr(" _([/", name[2]))
        return ROLES;
    name += 2 + strspn(name + 2, " _([/");

    size_t length = strcspn(name, ")]");

    snprintf(word, sizeof word, "%.*s", (int)min_u64(length, sizeof word), name);
    *unit = name[length] && name[length + 1] ? 0 : time_unit_named(word);
    return *unit ? ROLE_TS : ROLES;
}

uint32_t rows_key(struct rows *rows, const char *name, bool in_lower_case)
{
    uint64_t hash = HASH_START;

    for (const char *at = name; *at; at++)
        hash =
            hash_bytes(hash, &(char){in_lower_case ? (char)tolower((unsigned char)*at) : *at}, 1);

    uintptr_t key = (uintptr_t)map_get(&rows->keys, hash);

    if (key)
        return (uint32_t)key;

    char *copy = xstrdup(name);

    for (char *at = copy; in_lower_case && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    key = ROLES + rows->name_count;
    *APPEND(rows->names, rows->name_count) = copy;
    map_set(&rows->keys, hash, (void *)key);
    return (uint32_t)key;
}

void rows_begin(struct rows *rows, uint64_t line)
{
    rows->start = rows->store.pending.length;
    rows->field_count = 0;
    text_add_bytes(&rows->store.pending, &(struct stored_row){line}, sizeof(struct stored_row));
}

void rows_add(struct rows *rows, uint32_t key, enum form form, struct span text)
{
    struct text *out = &rows->store.pending;

    text_add_bytes(out, &key, sizeof key);
    text_add_char(out, (char)form);
    text_add_bytes(out, text.data, text.size ? strnlen(text.data, text.size) : 0);
    text_add_char(out, '\0');
    rows->field_count += key >= ROLES;
}

bool rows_end(struct rows *rows, struct error *error)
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
    scratch_pause(&rows->store);
    return true;
}

bool rows_next(const struct rows *rows, size_t *offset, struct row *row)
{
    if (*offset >= rows->store.size)
        return false;

    struct stored_row *stored = (struct stored_row *)(rows->store.data + *offset);

    row->line = stored->line;
    row->time = &stored->time;
    row->count = 0;
    memset(row->roles, 0, sizeof row->roles);
    for (const char *at = (char *)(stored + 1); at < (char *)stored + stored->size;) {
        struct cell cell = {(uint32_t)load_unsigned(at, sizeof cell.key),
                            (enum form)at[sizeof cell.key], at + sizeof cell.key + 1};

        *(cell.key < ROLES ? &row->roles[cell.key] : &row->fields[row->count++]) = cell;
        at = cell.text + strlen(cell.text) + 1;
    }
    *offset += stored->size + -stored->size % sizeof(uint64_t);
    return true;
}

void rows_free(struct rows *rows)
{
    for (size_t i = 0; i < rows->name_count; i++)
        free(rows->names[i]);
    free(rows->names);
    map_free(&rows->keys, NULL);
    scratch_free(&rows->store);
}
