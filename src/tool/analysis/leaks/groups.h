// SPDX-License-Identifier: MIT
/* Groups objects by call site, and judges each group. */
#pragma once

#include "tool/analysis/leaks/leaks.h"

enum group_state {
    GROUP_LEAKED,   /* never released */
    GROUP_HELD,     /* a hint: never released, but made by a library for its own use, it seems */
    GROUP_PILED_UP, /* a hint: it grew during the run, and all of it was released in the end */
    GROUP_STATES,
};

/*
 * Objects of one kind from one call site. An allocator declares all its blocks at one site, so
 * blocks are also grouped by name.
 */
struct object_group {
    const struct tracked_object *first;
    enum group_state state;
    uint64_t count, bytes, device_bytes, retains, releases; /* of the objects that remain */
    uint64_t grew_to, grew_to_bytes;                        /* 0 unless it grew during the run */
};

struct object_groups {
    struct tracked_object **objects; /* in the order of creation */
    size_t object_count;
    struct object_group **groups; /* the largest first */
    size_t count;
    struct group_totals {
        uint64_t groups, objects, device_bytes;
    } totals[GROUP_STATES];
    struct string_map by_site;
};

/* What was never released, and what grew. */
struct object_groups groups_at_end(const struct leaks *leaks, struct reader *reader);

/* What is live at the moment of --at. Nothing is judged, so all groups count as GROUP_LEAKED. */
struct object_groups groups_at_moment(const struct leaks *leaks, struct reader *reader);

/* The group of one of `objects`. */
const struct object_group *groups_find(const struct object_groups *groups, struct reader *reader,
                                       const struct tracked_object *object);

void groups_free(struct object_groups *groups);
