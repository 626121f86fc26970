// SPDX-License-Identifier: MIT
/*
 * Records the events that later ones refer to, and keeps each for as long as it may be needed, to
 * record it again before its page is reused (see inproc/recorder/definitions.h).
 *
 * One that nobody holds is forgotten once DEFINITIONS_GRACE more of its kind have been made. Until
 * then it can be found again, and the events that are left in the rings can be read.
 */
#pragma once

#include "inproc/tracer/objects/entry_map.h"
#include "shared/events/event_type.h"

#define DEFINITIONS_GRACE 1024

enum definition_kind {
    DEFINED_PERMANENT,
    DEFINED_SIGNATURE,
    DEFINED_PROGRAM,
    DEFINED_INSTRUMENTATION,
    DEFINED_KERNEL_NAME, /* has no event */
    DEFINITION_KINDS,
};

struct definition {
    struct map_entry entry;
    uint64_t holders;
    bool was_idle; /* at the last count, and since */
    struct definition *next;
    struct event_type *type;
    void *event;                 /* a copy */
    void *state;                 /* the caller's */
    void (*forget)(void *state); /* or NULL */
};

/* For one that is never forgotten. */
void define_permanently(struct event_type *type, const void *event);

/* It is held for the caller. NULL if there is none. */
struct definition *definition_find(enum definition_kind kind, uint64_t key);

/*
 * Records the event of `wanted` and returns a copy, held; or, if the key has one already, returns
 * that. `wanted` has `type`, `event`, `state` and `forget`, and any may be NULL. If its state is
 * not taken, it is forgotten. NULL without memory.
 */
struct definition *definition_add(enum definition_kind kind, uint64_t key,
                                  struct definition wanted);

/* Both take NULL, and no lock. Only a holder may add a hold. */
void definition_hold(struct definition *definition);
void definition_release(struct definition *definition);
