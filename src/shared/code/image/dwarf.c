// SPDX-License-Identifier: MIT
#include "shared/code/image/dwarf.h"

#include <dwarf.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_CODES 4096
#define MAX_TYPE_DEPTH 16

/* A read past the end moves the cursor to the end, where everything reads as zero. */
struct dwarf_cursor {
    const uint8_t *at, *end;
};

struct dwarf_unit {
    const uint8_t *start, *end;
    struct dwarf_cursor shapes[MAX_CODES]; /* by the code of an abbreviation */
    FILE *out;
};

struct dwarf_entry {
    uint64_t tag; /* 0 ends a list of children */
    bool has_children;
    const char *name, *symbol;
    uint64_t type; /* from the start of the unit; 0 for void */
};

static uint64_t take(struct dwarf_cursor *cursor, uint64_t bytes)
{
    bool fits = bytes <= (uint64_t)(cursor->end - cursor->at);
    uint64_t value = fits ? load_unsigned(cursor->at, bytes) : 0;

    cursor->at = fits ? cursor->at + bytes : cursor->end;
    return value;
}

static uint64_t take_leb128(struct dwarf_cursor *cursor)
{
    uint64_t value = 0, byte = 0x80;

    for (unsigned shift = 0; byte & 0x80; shift += 7) {
        byte = take(cursor, 1);
        value |= shift < 64 ? (byte & 0x7f) << shift : 0;
    }
    return value;
}

static const char *take_string(struct dwarf_cursor *cursor)
{
    const char *string = (const char *)cursor->at;
    size_t left = (size_t)(cursor->end - cursor->at), length = strnlen(string, left);

    take(cursor, length + 1);
    return length < left && !strpbrk(string, "\t\n\f") ? string : NULL;
}

static uint64_t take_value(struct dwarf_cursor *cursor, uint64_t form)
{
    static const uint8_t sizes[] = {
        [DW_FORM_addr] = 8,  [DW_FORM_data1] = 1, [DW_FORM_data2] = 2, [DW_FORM_data4] = 4,
        [DW_FORM_data8] = 8, [DW_FORM_flag] = 1,  [DW_FORM_ref1] = 1,  [DW_FORM_ref2] = 2,
        [DW_FORM_ref4] = 4,  [DW_FORM_ref8] = 8,  [DW_FORM_strp] = 4,  [DW_FORM_sec_offset] = 4};

    if (form < COUNT_OF(sizes) && sizes[form])
        return take(cursor, sizes[form]);
    if (form == DW_FORM_sdata || form == DW_FORM_udata || form == DW_FORM_ref_udata)
        return take_leb128(cursor);
    if (form == DW_FORM_block || form == DW_FORM_exprloc)
        take(cursor, take_leb128(cursor));
    else if (form == DW_FORM_block1 || form == DW_FORM_block2 || form == DW_FORM_block4)
        take(cursor, take(cursor, form == DW_FORM_block1 ? 1 : form == DW_FORM_block2 ? 2 : 4));
    else if (form != DW_FORM_flag_present)
        cursor->at = cursor->end;
    return 0;
}

static struct dwarf_entry take_entry(const struct dwarf_unit *unit, struct dwarf_cursor *cursor)
{
    uint64_t code = take_leb128(cursor);
    struct dwarf_entry entry = {0};

    if (code && (code >= MAX_CODES || !unit->shapes[code].at))
        cursor->at = cursor->end;
    if (!code || cursor->at == cursor->end)
        return entry;

    struct dwarf_cursor shape = unit->shapes[code];

    entry.tag = take_leb128(&shape);
    entry.has_children = take(&shape, 1);
    for (uint64_t attribute; (attribute = take_leb128(&shape));) {
        uint64_t form = take_leb128(&shape);
        const char *string = form == DW_FORM_string ? take_string(cursor) : NULL;
        uint64_t value = form == DW_FORM_string ? 0 : take_value(cursor, form);

        if (attribute == DW_AT_name)
            entry.name = string;
        else if (attribute == DW_AT_MIPS_linkage_name || attribute == DW_AT_linkage_name)
            entry.symbol = string;
        else if (attribute == DW_AT_type)
            entry.type = value;
    }
    return entry;
}

/* `alias` is the nearest typedef, for a struct that has no other name. */
static void write_type(const struct dwarf_unit *unit, uint64_t offset, const char *alias,
                       unsigned depth)
{
    struct dwarf_cursor cursor = {unit->start, unit->end};

    take(&cursor, offset && depth < MAX_TYPE_DEPTH ? offset : UINT64_MAX);

    struct dwarf_entry type = take_entry(unit, &cursor);

    if (type.tag == DW_TAG_typedef || type.tag == DW_TAG_volatile_type ||
        type.tag == DW_TAG_restrict_type) {
        write_type(unit, type.type, type.name ? type.name : alias, depth + 1);
    } else if (type.tag == DW_TAG_const_type || type.tag == DW_TAG_pointer_type ||
               type.tag == DW_TAG_reference_type) {
        write_type(unit, type.type, NULL, depth + 1);
        fputs(type.tag == DW_TAG_const_type ? " const" : "*", unit->out);
    } else {
        fputs(type.name ? type.name : alias ? alias : "void", unit->out);
    }
}

static void index_abbreviations(struct dwarf_unit *unit, struct dwarf_cursor table)
{
    memset(unit->shapes, 0, sizeof unit->shapes);
    for (uint64_t code; (code = take_leb128(&table));) {
        if (code < MAX_CODES)
            unit->shapes[code] = table;
        take_leb128(&table);
        take(&table, 1);
        while (take_leb128(&table))
            take_leb128(&table);
        take(&table, 1);
    }
}

static void write_unit(const struct dwarf_unit *unit, struct dwarf_cursor cursor)
{
    int64_t depth = 0, of_parameters = -1;

    while (cursor.at < cursor.end) {
        struct dwarf_entry entry = take_entry(unit, &cursor);

        if (entry.tag == DW_TAG_subprogram && entry.symbol && entry.has_children &&
            of_parameters < 0) {
            fprintf(unit->out, "\f%s\n", entry.symbol);
            of_parameters = depth + 1;
        } else if (entry.tag == DW_TAG_formal_parameter && depth == of_parameters) {
            write_type(unit, entry.type, NULL, 0);
            fprintf(unit->out, "\t%s\n", entry.name ? entry.name : "");
        }
        depth += entry.tag ? entry.has_children : -1;
        of_parameters = depth < of_parameters ? -1 : of_parameters;
    }
}

char *dwarf_declarations(struct span info, struct span abbreviations)
{
    struct dwarf_unit *unit = abbreviations.size ? malloc(sizeof *unit) : NULL;
    struct dwarf_cursor all = {info.data, (const uint8_t *)info.data + info.size};
    char *text = NULL;
    size_t size;

    if (!unit || !(unit->out = open_memstream(&text, &size))) {
        free(unit);
        return NULL;
    }
    while (all.at < all.end) {
        struct dwarf_cursor table = {abbreviations.data,
                                     (const uint8_t *)abbreviations.data + abbreviations.size};
        struct dwarf_cursor cursor = all;

        take(&all, take(&all, 4));
        unit->start = cursor.at;
        unit->end = cursor.end = all.at;
        take(&cursor, 4);

        uint64_t version = take(&cursor, 2);

        take(&table, take(&cursor, 4));
        if (version < 2 || version > 4 || take(&cursor, 1) != sizeof(uint64_t))
            break;
        index_abbreviations(unit, table);
        write_unit(unit, cursor);
    }
    fclose(unit->out);
    free(unit);
    return text;
}
