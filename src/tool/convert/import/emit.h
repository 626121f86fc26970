// SPDX-License-Identifier: MIT
/* Turns rows, in time order and with their columns settled, into a writer's events. */
#pragma once

#include "tool/convert/import/columns.h"

#define DEFAULT_SYSTEM "import"

/* Set the first three, and zero the rest. */
struct emitter {
    struct writer *writer;
    const struct rows *rows;
    struct columns *columns;

    uint64_t events, lost;
    uint64_t cut_events, first_cut_line; /* that were too large */
    struct map types;                    /* by the event and the fields that it has */
    struct map typed_events;             /* those that have a type, by their key */
    struct map made_up_pids;             /* by the name */
    struct text room, cut_room, packed, text;
};

/* Names the columns of the row's fields. */
uint64_t event_key(const struct row *row);

bool emit_row(struct emitter *emitter, const struct row *row, struct error *error);

void emitter_free(struct emitter *emitter);
