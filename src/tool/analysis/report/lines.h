// SPDX-License-Identifier: MIT
/* A trace as JSON lines: one for each stored event, and one for each gap. */
#pragma once

#include "tool/format/launch.h"
#include "tool/format/message_plan.h"
#include "tool/output/printer.h"
#include "tool/reader/operation.h"

struct held_line;

/* Set the first two, and zero the rest. */
struct lines {
    struct printer *printer;
    struct display display;
    struct text scratch;
    struct message_plans plans;
    struct held_line *held; /* a heap, by index */
    size_t held_count, held_capacity;
};

/* The gap before the event, which has one; and the event. */
void lines_add_gap(struct lines *lines, const struct event *event);
void lines_add_event(struct lines *lines, const struct event *event);

/*
 * The events of an operation. Operations must come in the order they began; their events, which
 * interleave, are held back until their turn.
 */
void lines_add_operation(struct lines *lines, const struct operation *operation);

/* Writes what is held back, and frees everything. */
void lines_finish(struct lines *lines);
