// SPDX-License-Identifier: MIT
/*
 * A trace as flat records, from which every format is written. A record lasts only while it is
 * being given to a sink. Its text is clean (tool/analysis/export/clean.h), and NULL only where that
 * is said.
 */
#pragma once

#include "tool/analysis/export/origins.h"
#include "tool/reader/catalog.h"

#define EXPORT_VERSION 1 /* of all formats. Columns and keys may be added without a new one. */
#define ABSENT UINT64_MAX

struct actor {
    const struct origin *origin;
    int32_t pid, tid;
    const char *name; /* the thread's */
};

enum outcome {
    OUTCOME_FINISHED,
    OUTCOME_FAILED,
    OUTCOME_UNFINISHED,
    OUTCOME_UNKNOWN, /* its end was lost, was not looked for, or comes as a record of its own */
};

struct call_record {
    struct actor actor;
    uint64_t start_ns, duration_ns; /* the second may be ABSENT */
    uint64_t correlation;           /* its command's id, or ABSENT */
    bool has_work;                  /* a work record with that id follows */
    enum outcome outcome;
    const char *api, *name, *arguments, *results;
    const char *error; /* NULL unless it failed */
};

struct argument_record {
    const char *type, *name, *value;
    const char *after; /* NULL unless values from after the launch were recorded */
};

enum work_kind {
    WORK_LAUNCH,
    WORK_TRANSFER,
    WORK_BATCH, /* a graph or a command buffer, whose launches and transfers follow */
    WORK_OTHER, /* such as a marker or a barrier, which keeps no device busy */
};

/* A command that the runtime took. */
struct work_record {
    struct actor actor;
    enum work_kind kind;
    const char *name; /* the kernel, the direction, or the kind of command */
    uint64_t correlation;
    uint64_t queued_ns; /* when its call began; ABSENT if only its end is in the trace */
    uint64_t start_ns;  /* ABSENT if not known; never before `queued_ns` */
    uint64_t device_ns; /* ABSENT if not known, as for each part of a batch */
    int64_t queue;
    unsigned flags; /* enum command_flags */
    bool has_call;  /* it follows a call record that `has_work` */
    enum outcome outcome;
    const char *error; /* NULL unless it failed */
    const char *site;  /* may be NULL */

    /* A launch's */
    const char *range;           /* "outer > inner", or NULL */
    uint64_t number, work_items; /* may be ABSENT */
    const char *grid;
    const struct argument_record *arguments;
    size_t argument_count;

    /* A transfer's */
    uint64_t bytes;
    const char *source, *target, *host_memory;
    const char *values; /* may be NULL */
};

struct object_record {
    const struct origin *origin;
    int32_t pid;
    const char *kind, *created_by;
    int64_t id;
    uint64_t bytes, created_ns, released_ns; /* the first and the last may be ABSENT */
    uint64_t device_bytes;
    uint64_t correlation; /* of an OpenCL event, its command's id; or ABSENT */
    bool is_leak;
    const char *site; /* may be NULL */
    const char *name; /* of a pool's block */
};

enum note_kind {
    NOTE_LOG,
    NOTE_COUNTER,
    NOTE_SPAN,
    NOTE_ASSERTION,
    NOTE_DEVICE,
    NOTE_CRITICAL, /* from a device too */
    NOTE_OFFLOAD,
    NOTE_FOREIGN,
    NOTE_UNQUEUED, /* a launch that was refused, or captured into a graph */
    NOTE_RETURN,   /* of a call whose beginning is not in the trace */
    NOTE_BUILD_LOG,
    NOTE_WARNING,
    NOTE_FAULT,
    NOTE_MISUSE,
    NOTE_LOSS,
    NOTE_KINDS,
};

/* Anything else that happened. */
struct note_record {
    struct actor actor;
    enum note_kind kind;
    uint64_t time_ns;
    uint64_t duration_ns, correlation, level; /* each may be ABSENT */
    uint64_t cpu;                             /* of a kernel's event, or ABSENT */
    enum outcome outcome;
    bool has_value;
    int64_t value;
    const char *system, *name, *text;
};

/* The device memory that a process holds from then on. */
struct memory_record {
    struct actor actor;
    uint64_t time_ns, bytes;
};

/* The trace that is being read. Its catalog grows meanwhile. */
struct source {
    const struct trace *trace;
    const struct origins *origins;
    const struct catalog *catalog;
    bool is_one_of_many;
    uint64_t watched_until; /* may be long after the last event, if the program hung; or 0 */
};

/* Takes the records of one trace or, for tables, of several in turn. */
struct sink {
    const struct sink_methods *methods;
    bool has_failed; /* so there is no point in going on; close() says why */
};

/* Records come roughly in the order they began, and objects when they end. */
struct sink_methods {
    void (*begin)(struct sink *sink, const struct source *source); /* may be NULL */
    void (*call)(struct sink *sink, const struct call_record *call);
    void (*work)(struct sink *sink, const struct work_record *work);
    void (*note)(struct sink *sink, const struct note_record *note);
    void (*object)(struct sink *sink, const struct object_record *object); /* may be NULL */
    void (*memory)(struct sink *sink, const struct memory_record *memory); /* may be NULL */
    void (*end)(struct sink *sink, const struct source *source);           /* may be NULL */
    bool (*close)(struct sink *sink, struct error *error);                 /* frees it either way */
};

const char *outcome_name(enum outcome outcome);
const char *note_kind_name(enum note_kind kind);

/* Whether it is something that went wrong. */
bool note_is_trouble(const struct note_record *note);

/* What is added to the trace's times to give nanoseconds since 1970; false if that is not known. */
bool source_real_time(const struct source *source, int64_t *offset_ns);
