// SPDX-License-Identifier: MIT
#include "shared/code/kernels/types.h"

#include "shared/base/affix.h"
#include "shared/events/parameters.h"

#define MAX_TYPE_BYTES (1u << 30)
#define MAX_TYPE_DEPTH 16

const struct c_type unknown_c_type = {.kind = C_UNKNOWN};

static const struct c_type *new_type(struct source_scan *scan, struct c_type type)
{
    struct c_type *copy = SCAN_NEW(scan, struct c_type);

    *copy = type;
    return copy;
}

const struct c_type *type_of_element(struct source_scan *scan, struct element element)
{
    return new_type(scan, (struct c_type){.kind = C_ELEMENT,
                                          .size = (uint32_t)element_size(element),
                                          .alignment = (uint32_t)element_size(element),
                                          .element = element,
                                          .scalars = 1u << element.scalar,
                                          .has_padding = element.lanes != element.stride});
}

const struct c_type *type_pointer_to(struct source_scan *scan, const struct c_type *target)
{
    return new_type(scan, (struct c_type){.kind = C_POINTER, .target = target});
}

const struct c_type *type_array_of(struct source_scan *scan, const struct c_type *target,
                                   uint64_t count)
{
    uint64_t size = min_u64(count, UINT32_MAX) * target->size;

    if (target->depth >= MAX_TYPE_DEPTH)
        return &unknown_c_type;
    return new_type(scan, (struct c_type){.kind = C_ARRAY,
                                          .size = size <= MAX_TYPE_BYTES ? (uint32_t)size : 0,
                                          .alignment = target->alignment,
                                          .depth = target->depth + 1,
                                          .target = target,
                                          .scalars = target->scalars,
                                          .has_padding = target->has_padding});
}

static const struct c_type *find_built_in(struct source_scan *scan, const struct token_text *name)
{
    static const struct c_type void_type = {.kind = C_VOID}, opaque = {.kind = C_OPAQUE},
                               image = {.kind = C_IMAGE};
    const char *text = spelled(name, "bool") ? "uchar" : name->text;
    struct element element = element_named(text, strlen(text));

    /* bf16 is flyrec's name, not the language's. */
    if (element.scalar != SCALAR_UNKNOWN && !scalar_is_extension(element.scalar))
        return type_of_element(scan, element);
    if (spelled(name, "void"))
        return &void_type;
    if (spelled_among(name, " size_t ptrdiff_t intptr_t uintptr_t sampler_t event_t atomic_flag "
                            "cl_mem_fence_flags memory_order memory_scope "))
        return &opaque;
    if (!ends_with(text, "_t"))
        return NULL;
    return starts_with(text, "image") ? &image : &unknown_c_type;
}

const struct c_type *type_built_in(struct source_scan *scan, struct token_text *name)
{
    static const struct c_type none;

    if (!name->now.built_in) {
        const struct c_type *found = find_built_in(scan, name);

        name->now.built_in = found ? found : &none;
    }
    return name->now.built_in == &none ? NULL : name->now.built_in;
}

static uint64_t round_up(uint64_t size, uint64_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

void type_lay_out(struct source_scan *scan, struct c_type *type, struct c_attributes attributes)
{
    uint64_t size = 0, filled = 0, alignment = max_u64(attributes.alignment, 1);
    bool is_known = !attributes.is_obscure && !scan->changes_packing;

    for (struct c_member *member = type->members; member; member = member->next) {
        const struct c_type *of = member->type;
        bool is_packed = attributes.is_packed || member->attributes.is_packed;
        uint64_t own =
            max_u64(max_u64(is_packed ? 1 : of->alignment, 1), member->attributes.alignment);
        uint64_t offset = type->kind == C_UNION ? 0 : round_up(size, own);

        is_known &= of->size != 0;
        member->offset = (uint32_t)offset;
        size = max_u64(size, offset + of->size);
        filled = type->kind == C_UNION ? size : filled + of->size;
        alignment = max_u64(alignment, own);
        type->depth = (unsigned)max_u64(type->depth, of->depth + 1);
        type->scalars |= of->scalars;
        type->has_padding |= of->has_padding;
    }
    size = round_up(size, alignment);
    type->has_padding |= filled != size;
    if (type->depth > MAX_TYPE_DEPTH) {
        *type = unknown_c_type;
    } else if (is_known && size <= MAX_TYPE_BYTES) {
        type->size = (uint32_t)size;
        type->alignment = (uint32_t)alignment;
    }
}

const struct c_type *type_of_member(struct source_scan *scan, const struct c_type *type,
                                    const struct token_text *name)
{
    for (const struct c_member *member = type->members; member; member = member->next) {
        const struct c_type *found = !member->name ? type_of_member(scan, member->type, name)
                                     : member->name == name ? member->type
                                                            : NULL;

        scan_spend(scan, 1);
        if (found)
            return found;
    }
    return NULL;
}

const struct c_type *type_innermost(const struct c_type *type)
{
    while (type->kind == C_ARRAY)
        type = type->target;
    return type;
}

/* In these, `path` is the length of the member's name in `layout`. */
static void write_type(struct source_scan *scan, struct layout_text *layout,
                       const struct c_type *type, uint32_t offset, size_t path);

static void write_member(struct source_scan *scan, struct layout_text *layout,
                         const struct c_member *member, uint32_t offset, size_t path)
{
    write_type(scan, layout, member->type, offset + member->offset,
               member->name ? layout_text_name(layout, path, member->name->text) : path);
}

/* Which member of a union is in use is not known, so it is listed only if that does not matter. */
static void write_union(struct source_scan *scan, struct layout_text *layout,
                        const struct c_type *type, uint32_t offset, size_t path)
{
    const struct c_member *first = type->members;
    bool is_uniform = (type->scalars & (type->scalars - 1)) == 0;
    struct element element = {.scalar = is_uniform ? (enum scalar_type)__builtin_ctz(type->scalars)
                                                   : SCALAR_U8,
                              .lanes = 1,
                              .stride = 1};

    if (is_uniform && first->type->size == type->size && !first->type->has_padding)
        write_member(scan, layout, first, offset, path);
    else if (is_uniform || type->scalars < 1u << SCALAR_HALF)
        layout_text_add(layout, path ? path : layout_text_name(layout, 0, "union"), offset, element,
                        type->size);
    else
        layout->has_failed = true;
}

static void write_type(struct source_scan *scan, struct layout_text *layout,
                       const struct c_type *type, uint32_t offset, size_t path)
{
    const struct c_type *innermost = type_innermost(type);

    scan_spend(scan, 16);
    if (layout->has_failed)
        return;
    if (innermost->kind == C_ELEMENT) {
        layout_text_add(layout, path, offset, innermost->element, type->size);
    } else if (type->kind == C_UNION) {
        write_union(scan, layout, type, offset, path);
    } else if (type->kind == C_ARRAY) {
        for (uint32_t i = 0; i < type->size / type->target->size && !layout->has_failed; i++)
            write_type(scan, layout, type->target, offset + i * type->target->size,
                       layout_text_index(layout, path, i));
    } else {
        for (const struct c_member *member = type->members; member; member = member->next)
            write_member(scan, layout, member, offset, path);
    }
}

const char *type_layout_text(struct source_scan *scan, const struct c_type *type)
{
    if ((type->kind != C_STRUCT && type->kind != C_UNION) || !type->size)
        return "";

    struct layout_text *layout = SCAN_NEW(scan, struct layout_text);

    layout_text_start(layout, type->size);
    write_type(scan, layout, type, 0, 0);
    return layout_text_finish(layout);
}
