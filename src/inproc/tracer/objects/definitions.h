// SPDX-License-Identifier: MIT
/*
 * A definition is an event that later events refer to. Each is kept while it may be needed, so that
 * it can be recorded again before its page is reused (see inproc/recorder/definitions.h).
 *
 * A definition that nobody holds is freed once DEFINITIONS_GRACE more of its kind have been made.
 * Until then it can be found again, and the events that are left in the rings can be decoded.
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
    DEFINED_FRAME,
    DEFINED_STACK,
    DEFINED_KERNEL_NAME, /* has no event */
    DEFINITION_KINDS,
};

struct definition {
    struct map_entry entry;
    uint64_t holders;
    bool was_idle; /* nobody has held it since forget_idle() last ran */
    struct definition *next;
    struct event_type *type;
    void *event;                 /* a copy */
    void *state;                 /* the caller's */
    void (*forget)(void *state); /* frees `state`; may be NULL */
};

/* Records a definition that is never freed. Returns its copy of the event, or NULL. */
void *define_permanently(struct event_type *type, const void *event);

/* Records all definitions again, for a collector that has just come. */
void definitions_record_again(void);

/* Calls `visit` for each definition of the kind.  It may not define any. */
void definitions_for_each(enum definition_kind kind, void (*visit)(struct definition *definition));

/* Returns the definition with a hold for the caller, or NULL if there is none. */
struct definition *definition_find(enum definition_kind kind, uint64_t key);

/*
 * Returns the key's definition, with a hold for the caller; NULL without memory. A new one is a
 * copy of `wanted`, and its event is recorded; otherwise `wanted.state` is freed. The caller sets
 * `type`, `event`, `state` and `forget` in `wanted`, and any of them may be NULL.
 */
struct definition *definition_add(enum definition_kind kind, uint64_t key,
                                  struct definition wanted);

/* Both accept NULL, and take no lock. Only a holder may add a hold. */
void definition_hold(struct definition *definition);
void definition_release(struct definition *definition);
