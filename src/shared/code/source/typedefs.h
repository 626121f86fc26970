// SPDX-License-Identifier: MIT
/*
 * What a program's typedefs stand for, from its source: runtimes report only their names. This
 * reads no header and parses nothing else, so it also serves where kernel_facts_read() gives up.
 */
#pragma once

#include "shared/base/basics.h"

#define TYPE_NAME_MAX 64

struct typedef_entry {
    char name[TYPE_NAME_MAX];
    char element[TYPE_NAME_MAX]; /* a name for element_named(); "" if there is none, or if unsure */
};

struct typedefs {
    struct typedef_entry *list; /* on the heap */
    size_t count, capacity;
};

/* Reads the typedefs at file scope, under the source's own conditions and the options' macros. */
void typedefs_scan(struct typedefs *typedefs, const char *source, const char *options);

/* Adds the typedefs of `from`. A name on which the two disagree becomes unknown. */
void typedefs_merge(struct typedefs *typedefs, const struct typedefs *from);

/* `name` if it is a built-in type, what it stands for if that is beyond doubt, or else "". */
const char *typedefs_resolve(const struct typedefs *typedefs, const char *name);
