// SPDX-License-Identifier: MIT
/* Gives event types their ids: by content, the same in every process of a run, without a lock. */
#pragma once

#include "arena/arena.h"
#include "schema/event_type.h"

struct interned_format {
    uint16_t id;
    bool published;   /* some process has stored the text already */
    struct span text; /* the payload of a TYPE_FORMAT record */
};

/* Describes `type` in `buffer`. Returns false if that does not fit, or no id is left. */
bool format_intern(struct arena *arena, const struct event_type *type, char *buffer, size_t size,
                   struct interned_format *format);

/* Tells other processes that the text is stored. Until then, each stores its own copy. */
void format_publish(struct arena *arena, uint16_t id);
