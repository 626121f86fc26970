// SPDX-License-Identifier: MIT
/* The types of OpenCL C, and how its structs are laid out. They last for one pass. */
#pragma once

#include "shared/code/kernels/scan.h"
#include "shared/events/elements.h"

enum c_type_kind {
    C_UNKNOWN, /* it may be any of the others */
    C_VOID,
    C_ELEMENT, /* a scalar or a vector */
    C_OPAQUE,  /* a value whose size depends on the device, such as size_t */
    C_IMAGE,
    C_POINTER,
    C_ARRAY,
    C_STRUCT,
    C_UNION,
};

/* What __attribute__ has said of a declaration. */
struct c_attributes {
    uint32_t alignment; /* or 0 */
    bool is_packed, is_overloadable;
    bool is_obscure; /* it changes the type in a way that is not followed */
};

struct c_member {
    const struct token_text *name; /* NULL for an anonymous struct or union */
    const struct c_type *type;
    struct c_attributes attributes;
    uint32_t offset;
    struct c_member *next;
};

struct c_type {
    enum c_type_kind kind;
    uint32_t size, alignment; /* 0 if they are not known */
    unsigned depth;           /* of the arrays and structs in it */
    struct element element;
    const struct c_type *target; /* of a pointer or an array */
    struct c_member *members;
    unsigned scalars; /* a bit for each `enum scalar_type` in it */
    bool has_padding;
};

extern const struct c_type unknown_c_type;

const struct c_type *type_of_element(struct source_scan *scan, struct element element);
const struct c_type *type_pointer_to(struct source_scan *scan, const struct c_type *target);

/* `count` is 0 if it is not known. */
const struct c_type *type_array_of(struct source_scan *scan, const struct c_type *target,
                                   uint64_t count);

/* The type that OpenCL C itself gives this name, or NULL. */
const struct c_type *type_built_in(struct source_scan *scan, struct token_text *name);

/* Sets the size of a struct or union whose members have been read, and their offsets. */
void type_lay_out(struct source_scan *scan, struct c_type *type, struct c_attributes attributes);

/* The type of a member, which may be in an anonymous one; or NULL. */
const struct c_type *type_of_member(struct source_scan *scan, const struct c_type *type,
                                    const struct token_text *name);

/* What is left of an array without its dimensions. Any other type is returned as it is. */
const struct c_type *type_innermost(const struct c_type *type);

/* The LAYOUT of shared/events/parameters.h, for this pass; "" if there is none. */
const char *type_layout_text(struct source_scan *scan, const struct c_type *type);
