// SPDX-License-Identifier: MIT
/*
 * The items of the HTML page: a stream of varints, deflated, in base64. page/unpack.js reads it.
 * Each item has, in this order:
 *
 *   flags        one byte: kind | outcome << 3 | flow << 5 | has_duration << 7
 *   lane         its index
 *   start        signed, relative to the start of the previous item
 *   value        signed; only in an ITEM_VALUE, which ends here
 *   duration     only with has_duration
 *   name         its number; or 0, then the length and the bytes of a new name
 *   correlation  plus 1
 *   stack        its number, or 0 for none
 *   details      2 * length, then the bytes; or 2 * N + 1 for the details of the item N back
 *
 * A detail is its section's digit, its type and name, \x1f, its value, and \x1e.
 *
 * Stacks and frames are numbered from 1, and described where their numbers first come. A stack has
 * the depth of its site, a count, and so many frames. A frame has its text and its path, each as a
 * length and the bytes.
 */
#pragma once

#include "tool/analysis/export/timeline.h"

#include <nettle/base64.h>
#include <zlib.h>

#define REMEMBERED_DETAILS 4096

/* It must not move, since zlib points to `deflater`. */
struct packed_items {
    struct text *out;
    uint64_t count, bytes; /* `bytes` is before compression */
    uint64_t base_ns;      /* the start of the first item */

    uint64_t last_ns;
    struct text plain, details;
    struct map names, stacks, frames;
    struct {
        uint64_t hash, item;
    } remembered[REMEMBERED_DETAILS]; /* a cache: the last item whose details had this hash */
    z_stream deflater;
    struct base64_encode_ctx encoder;
};

/* `items` must be zeroed. */
void packed_items_start(struct packed_items *items, struct text *out);

void packed_items_add(struct packed_items *items, const struct item *item);

/* Flushes and frees the buffers. `count`, `bytes` and `base_ns` stay valid. */
void packed_items_finish(struct packed_items *items);
