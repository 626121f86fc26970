// SPDX-License-Identifier: MIT
/* How --kernel and --type name kernels. */
#pragma once

#include "shared/base/basics.h"

/* An iterator over a list of such names. Initialise it as {.rest = text}; NULL is an empty list. */
struct glob_list {
    const char *rest;
    struct span item;
};

/*
 * Finds the next item that is not empty, without the spaces around it. Commas separate items,
 * except between < and > or in parentheses, where they belong to a C++ name.
 */
bool glob_list_next(struct glob_list *list);

/* Whether no item is longer than LIST_ITEM_MAX, other than C++ names and symbols. */
bool glob_list_fits(const char *text);

/* Takes a leading '!' off the item, and returns whether there was one. */
bool glob_take_exclusion(struct span *glob);

/*
 * A C++ name also matches without its template's arguments, and then without its namespaces; and by
 * its demangled and its short name (shared/base/short_name.h).
 */
bool kernel_matches(struct span glob, const char *kernel);
