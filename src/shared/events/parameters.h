// SPDX-License-Identifier: MIT
/*
 * A kernel's parameters, as a `signature` event stores them. Each is
 * "ROLE|TYPE|ELEMENT|NAME|ACCESS|CAST|LAYOUT|STORES;", and the last four parts may be missing:
 *
 *   ROLE, ACCESS  the letters of the enums below; ACCESS_READ_WRITE and ACCESS_ATOMIC are followed
 *                 by the letter of `first_read`, if any, and then by SURELY_WRITES if that holds;
 *                 those and ACCESS_READ end with the letter of `reads_if`, if any
 *   TYPE          the type as declared
 *   ELEMENT       the scalar or vector that TYPE resolves to, or nothing
 *   CAST          for a pointer to bytes or void, what the kernel uses it as: an element's name,
 *                 CAST_STRUCT, or CAST_PLAIN_BYTES; nothing if that is not known
 *   LAYOUT        for a struct, "SIZE" and then ",NAME:OFFSET:ELEMENT:COUNT" for each member
 *   STORES        "TRAITS:DEGREE:EXPONENT", the numbers of stores.h
 */
#pragma once

#include "shared/events/stores.h"

/* The name shown for memory that a kernel reaches only through pointers stored in memory. */
#define INDIRECT_NAME "(indirect)"

#define CAST_STRUCT "struct"
#define CAST_PLAIN_BYTES "bytes"

/* What the parameter's declaration allows. */
enum parameter_role {
    ROLE_UNKNOWN = '?', /* the runtime would not say */
    ROLE_VALUE = 'v',
    ROLE_INPUT = 'r',  /* memory that the kernel cannot write */
    ROLE_OUTPUT = 'w', /* memory that it may write */
    ROLE_LOCAL = 'l',
};

/*
 * What the kernel's body, with the functions that it calls, does to a pointer's or an image's
 * memory. What a value rules out is certain: under ACCESS_READ, no launch writes through the
 * parameter. What it names is only in the source: the statement may be under a condition that no
 * launch meets, and may touch any part of the memory.
 */
enum parameter_access {
    ACCESS_UNKNOWN = 0, /* there is no source, or the pointer goes where the scan cannot follow */
    ACCESS_NONE = 'n',
    ACCESS_READ = 'r',
    ACCESS_WRITE = 'w',
    ACCESS_READ_WRITE = 'b', /* also atomic functions mixed with plain reads or writes */
    ACCESS_ATOMIC = 'a',     /* only atomic functions touch it */
};

/* Whether the kernel reads the memory before it has stored anything there, as `y[i] += x` does. */
enum first_read {
    FIRST_READ_NONE = 0,
    FIRST_READ_PERHAPS = 'p', /* a read comes first in the source, but a store can run without it */
    FIRST_READ_IF_USED = 'u', /* if it stores at all; an option may turn that off */
    FIRST_READ_SURELY = 's',
};

#define SURELY_WRITES '!'

/* What decides whether the kernel reads the memory at all. */
enum read_condition {
    READS_ANYWAY = 0,
    READS_IF_ARGUMENT = 'o', /* an option, or the number of a loop's rounds */
    READS_IF_DATA = 'd',     /* what is in memory, or something that the scan cannot follow */
};

/*
 * More on a parameter that is read. "Surely" takes it that some work-item passes a test of its id,
 * and that a loop has a first round.
 */
struct parameter_habits {
    enum first_read first_read;
    enum read_condition reads_if;
    bool surely_writes;
};

/* Where a parameter's `element` and `layout` come from. */
enum parameter_typing {
    /*
     * Nothing says what the memory holds, so it may hold floats. Either `element` is
     * SCALAR_UNKNOWN, or the parameter points to `char` or `uchar` and the kernel's use of it is
     * unknown or casts it to several types; `element` is then that byte type.
     */
    TYPING_UNKNOWN,
    TYPING_DECLARED,    /* from the declaration; never for a pointer to bytes */
    TYPING_PLAIN_BYTES, /* a pointer to bytes that the kernel uses as bytes, or not at all */
    /*
     * A pointer to bytes or void that the kernel always casts to one scalar type (or vectors of
     * it), or to one struct. A kernel that only moves data may cast floats to integers of their
     * size. The kernel may add any number of bytes first, but OpenCL C requires the result to be
     * aligned to the scalar.
     */
    TYPING_CAST,
    TYPING_GIVEN, /* by --type, an image's format or an allocator's block */
};

/* A member of a struct. Those of nested structs are listed in their place, as in "body[1].mass". */
struct struct_member {
    const char *name;
    uint32_t offset;
    uint32_t count;         /* of elements: more than 1 for an array, of any number of dimensions */
    struct element element; /* never SCALAR_UNKNOWN; a union of mixed integers is uchar[] */
};

/*
 * A struct as the kernel sees it. The members are in order of offset, do not overlap, and lie
 * within `size`. Bytes that no member covers are padding, as is the fourth lane of a vector of
 * three. If `count` is 0 and `size` is not, the struct has too many members to list, or a union
 * of floats and other types; its typing is then unknown, and so is its padding.
 */
struct struct_layout {
    uint32_t size; /* sizeof, in bytes; 0 if the type is not a struct, or its layout is unknown */
    uint32_t count;
    const struct struct_member *members;
};

struct parameter {
    enum parameter_role role;
    enum parameter_access access;
    struct parameter_habits habits;
    enum parameter_typing typing;
    const char *type;
    const char *name;
    struct element element;      /* of the value, or of what it points to; unknown for a struct */
    struct struct_layout layout; /* likewise */
    struct stores stores;
};

/* Whether a launch can write, or read, the parameter's memory. True unless that is ruled out. */
static inline bool parameter_may_write(const struct parameter *parameter)
{
    return parameter->access == ACCESS_UNKNOWN
               ? parameter->role != ROLE_INPUT
               : parameter->access != ACCESS_NONE && parameter->access != ACCESS_READ;
}

static inline bool parameter_may_read(const struct parameter *parameter)
{
    return parameter->access != ACCESS_NONE && parameter->access != ACCESS_WRITE;
}

/* Replaces the parameter's element and layout, unless `element` is zeroed. */
void parameter_give_element(struct parameter *parameter, struct element element);

/* Whether the byte at `offset`, in an array of these structs, is known to be padding. */
bool layout_is_padding(const struct struct_layout *layout, uint64_t offset);

/* The member that holds the byte at `offset` in an array of these structs, or NULL. */
const struct struct_member *layout_member_at(const struct struct_layout *layout, uint64_t offset);

/* Writes a LAYOUT. A member's name is built in `path`, and passed on as its length, from 0. */
struct layout_text {
    char text[4096], path[256];
    size_t length;
    bool has_failed; /* then only the size is given; the caller may set it too */
};

void layout_text_start(struct layout_text *layout, uint64_t size);

/* These two add ".NAME" or "[INDEX]" to a member's name, and return the new length. */
size_t layout_text_name(struct layout_text *layout, size_t path, const char *name);
size_t layout_text_index(struct layout_text *layout, size_t path, uint64_t index);

/* Adds a member that takes `size` bytes. */
void layout_text_add(struct layout_text *layout, size_t path, uint64_t offset,
                     struct element element, uint64_t size);

/* The text, which lies in `layout`. */
const char *layout_text_finish(struct layout_text *layout);

/* The parts of a stored parameter. A string that is NULL is stored as nothing. */
struct parameter_parts {
    enum parameter_role role;
    enum parameter_access access;
    struct parameter_habits habits;
    const char *type, *element, *name, *cast, *layout;
    struct stores stores;
};

/* Appends one parameter to the heap string `*text`, which may be NULL. False without memory. */
bool parameters_append(char **text, const struct parameter_parts *parts);

/*
 * Cuts the first parameter off `*text` in place, and moves `*text` past it. The strings are never
 * NULL: a missing part is "", and so are all if `*text` is NULL.
 */
struct parameter_parts parameters_take(char **text);

size_t parameters_count(const char *text);

/* The bytes that parameters_parse() needs, for the parameters and their members. */
size_t parameters_size(const char *text);

/*
 * Cuts `text` up in place. `parameters` has parameters_size(text) bytes, and points into `text`.
 * A layout that breaks the rules of `struct struct_layout` is dropped.
 */
void parameters_parse(char *text, struct parameter *parameters);
