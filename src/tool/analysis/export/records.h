// SPDX-License-Identifier: MIT
/*
 * A trace as flat records, from which every export format is written. A record is valid only during
 * the sink's callback. Its strings are never NULL unless a comment says so, and they are clean:
 * valid UTF-8 whose only control characters are newlines and tabs. Any other byte is written \xNN.
 */
#pragma once

#include "tool/analysis/export/origins.h"
#include "tool/analysis/export/site_records.h"
#include "tool/reader/catalog.h"

struct reader;

#define EXPORT_VERSION 1  /* of all formats; a new column or key does not change it */
#define ABSENT UINT64_MAX /* a number that is not known, or does not apply */

/* The thread that recorded an event. */
struct thread_record {
    const struct origin *origin;
    int32_t pid, tid;
    const char *name;
};

enum outcome {
    OUTCOME_FINISHED,
    OUTCOME_FAILED,
    OUTCOME_UNFINISHED,
    OUTCOME_UNKNOWN, /* its completion was lost, was not recorded, or is a separate record */
};

struct call_record {
    struct thread_record thread;
    uint64_t start_ns, duration_ns; /* the duration may be ABSENT */
    uint64_t correlation;           /* its command's id, or ABSENT */
    bool is_query;                  /* programs expect some of those to fail */
    bool has_work;                  /* a work record with that id follows */
    enum outcome outcome;
    const char *api, *name, *arguments, *results;
    const char *memory;             /* that it created, as "buffer #2"; or NULL */
    const char *error;              /* NULL unless it failed */
    const struct site_record *site; /* may be NULL */
};

struct argument_record {
    const char *type, *name, *value;
    const char *after;      /* NULL unless values from after the launch were recorded */
    const char *digests[2]; /* before and after the launch, in hexadecimal; each may be NULL */
};

enum work_kind {
    WORK_LAUNCH,
    WORK_TRANSFER,
    WORK_BATCH, /* a graph or a command buffer, whose launches and transfers follow */
    WORK_OTHER, /* such as a marker or a barrier, which keeps no device busy */
};

/* What a command waits for that never ends: ahead of it in its queue, or in its wait list. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_COMMAND,
    OBSTACLE_USER_EVENT,
};

/* A command that the runtime accepted into a queue. */
struct work_record {
    struct thread_record thread;
    enum work_kind kind;
    const char *name; /* the kernel's short name, the direction, or the kind of command */
    uint64_t correlation;
    uint64_t queued_ns; /* when its call began; ABSENT if the trace has only its completion */
    uint64_t start_ns;  /* ABSENT if not known; never before `queued_ns` */
    uint64_t device_ns; /* ABSENT if not known, as for each part of a batch */
    int64_t queue;
    unsigned flags; /* enum command_flags */
    enum obstacle obstacle;
    bool has_call; /* it follows a call record that `has_work` */
    enum outcome outcome;
    const char *error;              /* NULL unless it failed */
    const struct site_record *site; /* may be NULL */

    /* Only for a launch: */
    const char *kernel;          /* its whole name */
    uint32_t variant;            /* 0 if not known */
    const char *range;           /* "outer > inner", or NULL */
    uint64_t number, work_items; /* may be ABSENT */
    const char *grid;
    const struct argument_record *arguments;
    size_t argument_count;

    /* Only for a transfer: */
    uint64_t bytes;
    const char *source, *target, *host_memory;
    const char *values; /* may be NULL */
};

struct object_record {
    const struct origin *origin;
    int32_t pid;
    const char *kind, *created_by;
    int64_t id;
    uint64_t bytes, created_ns, released_ns; /* `bytes` and `released_ns` may be ABSENT */
    uint64_t device_bytes;
    uint64_t correlation; /* of an OpenCL event, its command's id; or ABSENT */
    bool is_leak;
    const struct site_record *site; /* may be NULL */
    const char *name;               /* of a block in a memory pool; otherwise "" */
};

enum note_kind {
    NOTE_LOG,
    NOTE_COUNTER,
    NOTE_SPAN,
    NOTE_ASSERTION,
    NOTE_DEVICE,   /* a trace point in device code */
    NOTE_CRITICAL, /* a device trace point of the kind CRIT */
    NOTE_OFFLOAD,
    NOTE_FOREIGN,
    NOTE_OPERATOR, /* of a framework; its value is its number */
    /* These four are slices that kernel_records.h makes of several events. */
    NOTE_RUNNING,
    NOTE_INTERRUPT,
    NOTE_FUNCTION,
    NOTE_OFF_CPU,
    NOTE_UNQUEUED, /* a launch that was refused, or captured into a graph */
    NOTE_RETURN,   /* of a call whose beginning is not in the trace */
    NOTE_BUILD_LOG,
    NOTE_WARNING, /* this kind and all below it are problems */
    NOTE_FAULT,
    NOTE_MISUSE,
    NOTE_LOSS,
    NOTE_KINDS,
};

/* Any event that is not a call, a command or an object. */
struct note_record {
    struct thread_record thread;
    enum note_kind kind;
    uint64_t time_ns;
    uint64_t duration_ns, correlation, level; /* each may be ABSENT */
    uint64_t cpu;                             /* of an event of the Linux kernel, or ABSENT */
    enum outcome outcome;
    bool is_untimed; /* a device's point without a clock: `time_ns` is when it was read */
    bool has_value;
    int64_t value;
    const char *system, *name, *text;
    const char *fields; /* of a foreign event in a table, as a JSON object; or NULL */
    const char *result; /* what a function returned, or the state that a task ended in; or NULL */
    bool nests;         /* it holds or follows each earlier note of its task that has this set */
    const struct site_record *site; /* may be NULL */
};

/* The device memory that a process holds from `time_ns` on. */
struct memory_record {
    struct thread_record thread;
    uint64_t time_ns, bytes;
};

/* The trace that is being read. Its catalog grows during the reading. */
struct export_source {
    const struct trace *trace;
    const struct origins *origins;
    const struct catalog *catalog;
    bool is_one_of_many;
    const char *selection; /* the options that select a part of it, for a shell; or "" */
    uint64_t to_ns;        /* of the scope */
};

/*
 * The writer of a format, at the start of that format's own struct. It takes the records of one
 * trace or, for tables, of several in turn.
 */
struct sink {
    const struct sink_methods *methods;
    bool has_failed;
    struct error error; /* after close(), the cause of the failure, without the file's name */
};

/* Records come roughly in the order in which they began, and objects when they are released. */
struct sink_methods {
    bool is_timeline; /* it takes the kernel's events as slices and counters, and without fields */
    /* May be NULL. It adds analyses to the reader, which finish before `end` is called. */
    void (*attach)(struct sink *sink, struct reader *reader, const struct origins *origins);
    void (*begin)(struct sink *sink, const struct export_source *source); /* may be NULL */
    void (*call)(struct sink *sink, const struct call_record *call);
    void (*work)(struct sink *sink, const struct work_record *work);
    void (*note)(struct sink *sink, const struct note_record *note);
    void (*object)(struct sink *sink, const struct object_record *object); /* may be NULL */
    void (*memory)(struct sink *sink, const struct memory_record *memory); /* may be NULL */
    void (*end)(struct sink *sink, const struct export_source *source);    /* may be NULL */
    /* Completes the output, and frees what the sink points to. The caller frees the sink itself. */
    void (*close)(struct sink *sink);
};

const char *outcome_name(enum outcome outcome);
const char *note_kind_name(enum note_kind kind);

/* Whether the note reports something that went wrong. */
bool note_is_trouble(const struct note_record *note);

/* Append a clean copy of a string, or return one on the heap. */
void text_add_clean(struct text *out, const char *string, size_t length);
char *clean_copy(const char *string);
