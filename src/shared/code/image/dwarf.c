// SPDX-License-Identifier: MIT
#include "shared/code/image/dwarf.h"

#include "shared/base/affix.h"
#include "shared/code/image/prototype.h"
#include "shared/events/parameters.h"

#include <dwarf.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_CODES 4096
#define MAX_TYPE_DEPTH 16
#define MAX_LAYOUT_STEPS 2000000 /* entries that all layouts of an image may read */

/* A read past the end moves the cursor to the end, where everything reads as zero. */
struct dwarf_cursor {
    const uint8_t *at, *end;
};

struct dwarf_unit {
    const uint8_t *start, *end;
    struct dwarf_cursor shapes[MAX_CODES]; /* by the code of an abbreviation */
    FILE *out;
    uint64_t steps;
    struct layout_text layout; /* that is being written */
};

struct dwarf_entry {
    uint64_t tag; /* 0 ends a list of children */
    bool has_children;
    const char *name, *symbol;
    uint64_t type; /* from the start of the unit; 0 for void */
    uint64_t size, count, offset;
    bool has_offset, is_bit_field;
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

/* A member's offset is a constant, or an expression that adds one. */
static void take_offset(struct dwarf_cursor cursor, uint64_t form, struct dwarf_entry *to)
{
    if (form == DW_FORM_block1) {
        take(&cursor, 1);
        to->has_offset = take(&cursor, 1) == DW_OP_plus_uconst;
        to->offset = take_leb128(&cursor);
    } else {
        to->has_offset = form == DW_FORM_data1 || form == DW_FORM_data2 || form == DW_FORM_udata;
        to->offset = take_value(&cursor, form);
    }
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

        if (attribute == DW_AT_data_member_location)
            take_offset(*cursor, form, &entry);

        const char *string = form == DW_FORM_string ? take_string(cursor) : NULL;
        uint64_t value = form == DW_FORM_string ? 0 : take_value(cursor, form);

        if (attribute == DW_AT_name)
            entry.name = string;
        else if (attribute == DW_AT_MIPS_linkage_name || attribute == DW_AT_linkage_name)
            entry.symbol = string;
        else if (attribute == DW_AT_type)
            entry.type = value;
        else if (attribute == DW_AT_byte_size)
            entry.size = value;
        else if (attribute == DW_AT_count || attribute == DW_AT_upper_bound)
            entry.count = value + (attribute == DW_AT_upper_bound);
        entry.is_bit_field |= attribute == DW_AT_bit_size;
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

/* Like take_entry(), but gives an empty entry once the layouts have used up their steps. */
static struct dwarf_entry take_counted(struct dwarf_unit *unit, struct dwarf_cursor *cursor)
{
    unit->layout.has_failed |= ++unit->steps > MAX_LAYOUT_STEPS;
    return unit->steps > MAX_LAYOUT_STEPS ? (struct dwarf_entry){0} : take_entry(unit, cursor);
}

/* The type without typedefs and qualifiers. `children` is left just after its entry. */
static struct dwarf_entry bare_type(struct dwarf_unit *unit, uint64_t offset,
                                    struct dwarf_cursor *children)
{
    for (unsigned depth = 0; depth < MAX_TYPE_DEPTH; depth++) {
        *children = (struct dwarf_cursor){unit->start, unit->end};
        take(children, offset ? offset : UINT64_MAX);

        struct dwarf_entry type = take_counted(unit, children);

        if (type.tag != DW_TAG_typedef && type.tag != DW_TAG_const_type &&
            type.tag != DW_TAG_volatile_type && type.tag != DW_TAG_restrict_type)
            return type;
        offset = type.type;
    }
    return (struct dwarf_entry){0};
}

static bool is_pointer(struct dwarf_entry type)
{
    return type.tag == DW_TAG_pointer_type || type.tag == DW_TAG_reference_type;
}

static bool is_struct(struct dwarf_entry type)
{
    return type.tag == DW_TAG_structure_type || type.tag == DW_TAG_class_type;
}

/* A pointer counts as a ulong. */
static struct element element_of_type(struct dwarf_entry type)
{
    const char *name = is_pointer(type) ? "ulong"
                       : type.tag == DW_TAG_enumeration_type
                           ? (type.size == sizeof(int32_t) ? "int" : "")
                       : type.name ? prototype_element(type.name)
                                   : "";

    return element_named(name, strlen(name));
}

static void write_members(struct dwarf_unit *unit, struct dwarf_cursor members, uint64_t offset,
                          size_t path, unsigned depth);

/* `path` is the length of the member's name in the layout. An array's dimensions count as one. */
static void write_member(struct dwarf_unit *unit, uint64_t type_offset, uint64_t offset,
                         size_t path, unsigned depth)
{
    struct layout_text *layout = &unit->layout;
    struct dwarf_cursor children;
    struct dwarf_entry type = bare_type(unit, type_offset, &children);
    bool is_array = type.tag == DW_TAG_array_type;
    uint64_t count = 1;

    for (; type.tag == DW_TAG_array_type; type = bare_type(unit, type.type, &children))
        for (struct dwarf_entry range;
             type.has_children && (range = take_counted(unit, &children)).tag;)
            count = min_u64(count * min_u64(range.count, UINT32_MAX), UINT32_MAX);

    struct element element = element_of_type(type);

    if (element.scalar != SCALAR_UNKNOWN) {
        layout_text_add(layout, path, offset, element,
                        count * (is_pointer(type) ? sizeof(uint64_t) : type.size));
        return;
    }
    layout->has_failed |= !is_struct(type) || depth == MAX_TYPE_DEPTH;
    for (uint64_t i = 0; type.has_children && i < count && !layout->has_failed; i++)
        write_members(unit, children, offset + i * type.size,
                      is_array ? layout_text_index(layout, path, i) : path, depth + 1);
}

static void write_members(struct dwarf_unit *unit, struct dwarf_cursor members, uint64_t offset,
                          size_t path, unsigned depth)
{
    for (int64_t level = 0; level >= 0 && !unit->layout.has_failed;) {
        struct dwarf_entry member = take_counted(unit, &members);

        if (level == 0 && (member.tag == DW_TAG_member || member.tag == DW_TAG_inheritance)) {
            /* nvcc writes a base class as a member with such a name. */
            bool is_named = member.name && !starts_with(member.name, "__b_");

            unit->layout.has_failed |= !member.has_offset || member.is_bit_field;
            write_member(unit, member.type, offset + member.offset,
                         is_named ? layout_text_name(&unit->layout, path, member.name) : path,
                         depth);
        }
        level += member.tag ? member.has_children : -1;
    }
}

/* Writes a tab and the layout, if the type is a struct or points to one. */
static void write_layout(struct dwarf_unit *unit, uint64_t offset)
{
    struct dwarf_cursor children;
    struct dwarf_entry type = bare_type(unit, offset, &children);

    if (is_pointer(type))
        type = bare_type(unit, type.type, &children);
    if (!is_struct(type) || !type.has_children || element_of_type(type).scalar != SCALAR_UNKNOWN)
        return;
    layout_text_start(&unit->layout, type.size);
    write_members(unit, children, 0, 0, 0);
    fprintf(unit->out, "\t%s", layout_text_finish(&unit->layout));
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

static void write_unit(struct dwarf_unit *unit, struct dwarf_cursor cursor)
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
            fprintf(unit->out, "\t%s", entry.name ? entry.name : "");
            write_layout(unit, entry.type);
            fputc('\n', unit->out);
        }
        depth += entry.tag ? entry.has_children : -1;
        of_parameters = depth < of_parameters ? -1 : of_parameters;
    }
}

char *dwarf_declarations(struct span info, struct span abbreviations)
{
    struct dwarf_unit *unit = abbreviations.size ? calloc(1, sizeof *unit) : NULL;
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
