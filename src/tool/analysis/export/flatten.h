// SPDX-License-Identifier: MIT
/* Reads a trace, and gives a sink its records, in memory that does not grow with its length. */
#pragma once

#include "tool/analysis/export/records.h"
#include "tool/analysis/leaks/object_tracker.h"
#include "tool/format/launch.h"
#include "tool/format/message.h"
#include "tool/reader/reader.h"

#define FLATTENER_ROOMS 6
#define REMEMBERED_TYPES 1024

/* The state of flatten_analysis. */
struct flattener {
    /* Set by whoever adds the analysis. What `source` points to must outlive it. */
    struct sink *sink;
    struct source source;

    struct reader *reader;
    struct display display;
    struct tracker tracker;
    struct map clean_sites; /* by number */
    struct message_plans plans;
    struct {
        uint64_t key;
        struct element element;
    } buffer_types[REMEMBERED_TYPES]; /* as launches last had them, for the contents of transfers */
    struct map open_spans;
    struct map early_memory; /* by process: the last memory record from before the scope */

    /* For the text of the record that is being made. */
    struct text rooms[FLATTENER_ROOMS], thread_name, raw;
    struct argument_record *arguments;
    size_t argument_capacity;
};

extern const struct analysis flatten_analysis;

/* For the files that make the records: */

/* Emptied. */
static inline struct text *flattener_room(struct flattener *flattener, size_t index)
{
    flattener->rooms[index].length = 0;
    return &flattener->rooms[index];
}

struct actor flattener_actor(struct flattener *flattener, const struct event *event);

/* NULL if it is not known. */
const char *flattener_site(struct flattener *flattener, uint32_t id);

/* The call of an operation and its commands. */
void flatten_commands(struct flattener *flattener, const struct operation *operation);

/* A note without a duration, a correlation, a level, a value or text. */
struct note_record flattener_note(struct flattener *flattener, const struct event *event,
                                  enum note_kind kind, const char *name);
void flattener_give_note(struct flattener *flattener, const struct note_record *note);

/* Nothing, unless the event is of a kind that makes a note. `operation` may be NULL. */
void flatten_note(struct flattener *flattener, const struct operation *operation,
                  const struct event *event);

void flatten_loss(struct flattener *flattener, const struct event *event);
void flatten_open_spans(struct flattener *flattener);
