// SPDX-License-Identifier: MIT
/* The totals and the findings that the page opens on. All zero is empty. */
#pragma once

#include "tool/analysis/export/records.h"

enum topic {
    TOPIC_KERNELS,
    TOPIC_TRANSFERS,
    TOPIC_CALLS,
    TOPIC_ERRORS,
    TOPIC_UNFINISHED,
    TOPIC_WARNINGS,
    TOPIC_LEAKS,
    TOPIC_LOSSES,
    TOPICS,
};

struct overview {
    struct map totals[TOPICS];
    uint64_t peak_bytes;
};

/* `item` is the record's place on the timeline, or ABSENT. */
void overview_add_call(struct overview *overview, const struct call_record *call, uint64_t item);
void overview_add_work(struct overview *overview, const struct work_record *work, uint64_t item);
void overview_add_note(struct overview *overview, const struct note_record *note, uint64_t item);
void overview_add_object(struct overview *overview, const struct object_record *object);

/* Members of a JSON object: those, and what the trace says of itself. */
void overview_add_json(struct text *out, const struct overview *overview,
                       const struct source *source);

void overview_free(struct overview *overview);
