// SPDX-License-Identifier: MIT
/*
 * The page's items: a stream of varints, deflated, in base64. page/unpack.js reads it. An item is
 *
 *   flags (kind | outcome << 3 | flow << 5 | has a duration << 7), lane, and its start as a signed
 *   step from the last one's; then a value, signed, if it is one; or else
 *   its duration if any; its name's number, or 0 and a new name; its correlation plus 1; and twice
 *   the length of its details, which follow, or 1 plus twice the steps back to an item with the
 * same.
 *
 * A detail is its section's digit, its type and name, \x1f, its value, and \x1e.
 */
#pragma once

#include "tool/analysis/export/names.h"
#include "tool/analysis/export/timeline.h"

#include <nettle/base64.h>
#include <zlib.h>

#define REMEMBERED_DETAILS 4096

/* It must stay where it is. */
struct packed_items {
    struct text *out;
    uint64_t count, bytes; /* the second before compression */
    uint64_t base_ns;      /* the first one's start */

    uint64_t last_ns;
    struct text plain, details;
    struct names names;
    struct {
        uint64_t hash, item;
    } remembered[REMEMBERED_DETAILS];
    z_stream deflater;
    struct base64_encode_ctx encoder;
};

/* `items` is all zero. */
void packed_items_start(struct packed_items *items, struct text *out);

void packed_items_add(struct packed_items *items, const struct item *item);

/* Writes the rest, and frees all but the first four members. */
void packed_items_finish(struct packed_items *items);
