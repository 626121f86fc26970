// SPDX-License-Identifier: MIT
/* Records as items on lanes, for Perfetto, Chrome's format and the page. */
#pragma once

#include "tool/analysis/export/records.h"

#define LANE_MAX_ROWS 256 /* a slice that overlaps more than these becomes an instant */

/* A process, or the CPUs of a kernel's trace. */
struct group {
    uint32_t index;
    const struct origin *origin;
    int32_t real_pid; /* -1 for a kernel */
    int32_t pid;      /* the real one, unless another host has that too */
    char *name;
};

/* In the order in which they are shown. */
enum lane_kind {
    LANE_THREAD,
    LANE_SPANS,
    LANE_QUEUE,
    LANE_DEVICE, /* trace points */
    LANE_CPU,
    LANE_MEMORY,
    LANE_COUNTER,
};

/* The slices of a row never overlap, and come in their order. */
struct row {
    uint32_t index; /* among those of all lanes */
    int32_t tid;    /* unique; in a thread's first row the real one, as far as that can be */
    uint64_t free_from;
};

struct lane {
    uint32_t index;
    const struct group *group;
    enum lane_kind kind;
    char *name;
    struct row *rows;
    size_t row_count;
    bool is_stuck; /* a queue that has an unfinished command */
};

enum item_kind {
    ITEM_CALL,
    ITEM_LAUNCH,
    ITEM_TRANSFER,
    ITEM_COMMAND,
    ITEM_NOTE,
    ITEM_VALUE,
};

enum detail_section {
    SECTION_GENERAL,
    SECTION_ARGUMENTS,
    SECTION_AFTER
};

struct detail {
    enum detail_section section; /* they come sorted by it */
    const char *name;            /* in the general section, a constant */
    const char *type;            /* of an argument, or NULL */
    const char *text;            /* NULL for a number */
    int64_t number;
};

enum flow {
    FLOW_NONE,
    FLOW_OUT,
    FLOW_IN
};

struct item {
    const struct lane *lane;
    const struct row *row;
    enum item_kind kind;
    const char *category, *name;
    uint64_t start_ns;
    uint64_t duration_ns; /* ABSENT for an instant; what is unfinished lasts to the end */
    uint64_t correlation; /* may be ABSENT; also the id of the flow */
    enum flow flow;       /* it never leads back in time */
    enum outcome outcome; /* OUTCOME_FAILED for any trouble */
    int64_t value;
    const struct detail *details;
    size_t detail_count;
};

/* The start of a format's own struct. Set the first four, and zero the rest. */
struct timeline {
    struct sink sink;
    void (*add_group)(struct timeline *timeline, const struct group *group);
    void (*add_row)(struct timeline *timeline, const struct lane *lane, const struct row *row);
    void (*add_item)(struct timeline *timeline, const struct item *item);

    const struct source *source;
    struct group **groups;
    struct lane **lanes;
    size_t group_count, lane_count;
    uint32_t row_count, made_up_ids;
    struct map groups_met, lanes_met, pids, tids;
    struct detail *details;
    size_t detail_count, detail_capacity;
};

/* For the format's sink_methods. */
void timeline_begin(struct sink *sink, const struct source *source);
void timeline_add_call(struct sink *sink, const struct call_record *call);
void timeline_add_work(struct sink *sink, const struct work_record *work);
void timeline_add_note(struct sink *sink, const struct note_record *note);
void timeline_add_memory(struct sink *sink, const struct memory_record *memory);

const struct group *timeline_group(struct timeline *timeline, const struct actor *actor);

/* "arguments" or "after" */
const char *section_name(enum detail_section section);

void timeline_free(struct timeline *timeline);
