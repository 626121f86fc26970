// SPDX-License-Identifier: MIT
/* Reading the comma-separated lists and the numbers in option values, without allocating. */
#pragma once

#include "shared/base/basics.h"

#define LIST_ITEM_MAX 255

/* An iterator. Initialise it as {.rest = text}; NULL is an empty list. */
struct list {
    const char *rest;
    char item[LIST_ITEM_MAX + 1];
};

/* Copies the next item that is not empty into `item`, without the spaces around it. */
bool list_next(struct list *list, const char *separators);

/* Whether no item is longer than LIST_ITEM_MAX. */
bool list_fits(const char *text, const char *separators);

/* Reads decimal digits and moves past them. False if there are none, or too many. */
bool take_number(const char **text, uint64_t *number);
