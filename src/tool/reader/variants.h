// SPDX-License-Identifier: MIT
/*
 * Tells apart the different kernels that share a name. A name's variants differ in their program,
 * its build options or their symbol. They are numbered from 1 in the order in which the program
 * created them, so a number means the same under any selection.
 */
#pragma once

#include "tool/reader/catalog.h"
#include "util/text.h"

/* All zero is empty. */
struct variants {
    struct map by_signature;
    struct string_map by_identity; /* owns the numbers */
    struct string_map counts;      /* by name */
};

/* 0 if the catalog does not have the signature. */
uint32_t variant_of(struct variants *variants, const struct catalog *catalog, uint32_t signature);

/* Adds " (variant 2)". The first has no mark, since a live view cannot know of later ones. */
void text_add_variant(struct text *out, uint32_t variant);

void variants_free(struct variants *variants);
