// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The pages of flyrec.ko. Each describes itself, since a dump has them in any order, among stale
 * ones. Stored in dumps and in copies of debugfs: never reorder.
 *
 * In the trailer, `arena` is the id of one load of the module, and `kind` an enum kernel_page_kind.
 * The owner's `process` is the number of the trace, its `name` the beginning of the trace's name,
 * its `pid` the second since 1970 in which the page was made, and its `tid` kernel_page_check().
 */
#pragma once

#include "shared/ring/page.h"

/* A dump also holds the copies that were read from debugfs, which must not pass for live pages. */
#define KERNEL_PAGE_MAGIC 0x454741504b594c46ull /* "FLYKPAGE" */
#define KERNEL_COPY_MAGIC 0x59504f434b594c46ull /* "FLYKCOPY" */
#define KERNEL_PAGE_VERSION 1

#define KERNEL_NAME_BYTES 64
#define KERNEL_MAX_CPUS 2048

/* The second ring is for nested writes, such as an NMI's. Ring number = CPU * 2 + (0 or 1). */
#define KERNEL_RINGS_PER_CPU 2

/* The pages of a CPU's second ring, and of both rings, if the first has `pages`. */
#define kernel_nested_pages(pages) ((pages) / 16 + 2)
#define kernel_cpu_pages(pages) ((pages) + kernel_nested_pages(pages))

enum kernel_page_kind {
    KERNEL_PAGE_EVENTS = RING_EVENTS,
    KERNEL_PAGE_LOAD,    /* the data is a struct kernel_load_label */
    KERNEL_PAGE_TRACE,   /* a struct kernel_trace_label */
    KERNEL_PAGE_FORMATS, /* struct kernel_points; `ring` counts these pages from 0 */
    KERNEL_PAGE_TASKS,   /* struct kernel_tasks; `ring` counts these pages too */
};

/* The kernel's log is timed by local_clock(), which starts later and drifts from the events' clock.
 */
struct kernel_clock_sample {
    uint64_t time; /* on the events' clock */
    int64_t lead;  /* how far the log's clock was ahead of that */
};

#define KERNEL_CLOCK_SAMPLES 128

struct kernel_log_clock {
    uint64_t count;                                           /* 0 in the pages of flyrec 0.1.0 */
    struct kernel_clock_sample samples[KERNEL_CLOCK_SAMPLES]; /* by rising time */
};

struct kernel_load_label {
    uint64_t loaded_at;        /* on the events' clock */
    uint64_t clock_offset;     /* how far that clock is ahead of CLOCK_MONOTONIC_RAW */
    uint64_t realtime_offset;  /* how far it is behind real time; 0 while that is unknown */
    uint32_t traces;           /* that are registered */
    uint32_t times_are_cycles; /* the counter's rate is not known yet */
    char host[KERNEL_NAME_BYTES];
    char release[KERNEL_NAME_BYTES];
    struct kernel_log_clock log_clock;
    uint64_t folders_made; /* in debugfs; a reader looks for new traces when it changes */
};

enum kernel_trace_state {
    KERNEL_TRACE_RUNNING,
    KERNEL_TRACE_FROZEN, /* by its driver */
    KERNEL_TRACE_FROZEN_BY_ASSERTION,
    KERNEL_TRACE_FROZEN_BY_OOPS,
    KERNEL_TRACE_FROZEN_BY_PANIC,
    KERNEL_TRACE_UNREGISTERED, /* only a reader that had it open sees this */
    KERNEL_TRACE_LEFT,         /* by a module whose init has failed */
    KERNEL_TRACE_STATES,
};

struct kernel_trace_label {
    char name[KERNEL_NAME_BYTES];
    uint32_t sub_buffer_pages;
    uint32_t sub_buffer_count;
    uint32_t pages; /* in all its rings: recovery should find this many */
    uint32_t cpus;  /* the highest that has rings, plus 1 */
    int32_t level;  /* as it was last set; a freeze leaves it */
    uint32_t state; /* enum kernel_trace_state */
    uint64_t dropped;
};

/*
 * A trace point. Its id is its page's number times KERNEL_POINTS_PER_PAGE, plus its offset in units
 * of KERNEL_POINT_UNIT. There may be holes between points.
 */
struct kernel_point {
    uint32_t check; /* kernel_point_check(); stored last */
    uint16_t size;  /* with the text */
    uint16_t kind;  /* enum kernel_point_kind */
    uint32_t line;
    char text[]; /* the file and the format, each with a NUL; see shared/events/point.h */
};

#define KERNEL_POINT_UNIT 16
#define KERNEL_POINTS_PER_PAGE (PAGE_DATA_BYTES / KERNEL_POINT_UNIT)

enum kernel_point_kind {
    KERNEL_POINT_LOG,
    KERNEL_POINT_DATA,
    KERNEL_POINT_ASSERTION,
    KERNEL_POINT_CRASH, /* an oops or a panic; each trace has a copy, with the same time */
    KERNEL_POINT_KINDS,
};

/* A task's name. The tid determines the slot, so a later task may overwrite it. */
struct kernel_task {
    uint64_t name[2]; /* a string */
    int64_t tid;      /* 0 for none */
};

#define KERNEL_TASKS_PER_PAGE 128

/*
 * In an event's common fields, `type` is its point, `preempt_count` its level, and `flags` one of
 * these. A record with RECORD_IS_PART is no event; it marks where events were dropped.
 */
enum kernel_context {
    KERNEL_IN_TASK,
    KERNEL_IN_SOFTIRQ,
    KERNEL_IN_HARDIRQ,
    KERNEL_IN_NMI,
    KERNEL_CONTEXTS,
};

static inline const char *kernel_state_name(enum kernel_trace_state state)
{
    static const char *const names[KERNEL_TRACE_STATES] = {
        "running",           "frozen by its driver", "frozen by an assertion", "frozen by an oops",
        "frozen by a panic", "unregistered",         "left by a failed init",
    };

    return names[state];
}

static inline const char *kernel_context_name(enum kernel_context context)
{
    static const char *const names[KERNEL_CONTEXTS] = {"task", "softirq", "irq", "nmi"};

    return names[context % KERNEL_CONTEXTS];
}

/* The lead at a time between those of two samples, on the straight line through them. */
static inline int64_t kernel_lead_between(const struct kernel_clock_sample *before,
                                          const struct kernel_clock_sample *after, uint64_t time)
{
    uint64_t part = time - before->time, whole = after->time - before->time;
    uint64_t from = (uint64_t)before->lead, to = (uint64_t)after->lead;
    bool rises = after->lead >= before->lead;
    uint64_t change = rises ? to - from : from - to;

    /* The kernel cannot divide 128 bits, so the fraction is cut to 32. */
    for (; whole >> 32; whole >>= 1)
        part >>= 1;
    change = change / whole * part + change % whole * part / whole;
    return (int64_t)(rises ? from + change : from - change);
}

/* What dmesg would show for an event's time. It is negative before the log's clock has started. */
static inline int64_t kernel_log_time(const struct kernel_log_clock *clock, uint64_t time)
{
    const struct kernel_clock_sample *samples = clock->samples;
    uint64_t later = clock->count;

    if (!later)
        return (int64_t)time;
    while (later > 0 && samples[later - 1].time > time)
        later--;
    return (int64_t)(time + (uint64_t)(later == 0 ? samples[0].lead
                                       : later == clock->count
                                           ? samples[later - 1].lead
                                           : kernel_lead_between(&samples[later - 1],
                                                                 &samples[later], time)));
}

/* 32-bit FNV-1a; never 0. */
static inline uint32_t kernel_hash(const void *bytes, size_t size)
{
    uint32_t hash = 0x811c9dc5;

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x01000193;
    return hash ? hash : 1;
}

static inline int32_t kernel_page_check(const struct page_trailer *trailer)
{
    const uint64_t words[] = {trailer->arena, trailer->ring, trailer->kind, trailer->owner.process,
                              (uint32_t)trailer->owner.pid};

    return (int32_t)kernel_hash(words, sizeof words);
}

static inline uint32_t kernel_point_check(const struct kernel_point *point)
{
    return kernel_hash((const uint8_t *)point + sizeof point->check,
                       point->size - sizeof point->check);
}

/* In a trace, the kernel's pages have this for their owner's `process`, and ftrace's flags. */
#define KERNEL_PROCESS (~0u)

static inline uint8_t kernel_context_flags(enum kernel_context context)
{
    static const uint8_t flags[KERNEL_CONTEXTS] = {0, 0x10, 0x08, 0x48};

    return flags[context];
}

static inline enum kernel_context kernel_context_of(uint8_t flags)
{
    enum kernel_context context = KERNEL_IN_NMI;

    while (context > KERNEL_IN_TASK && kernel_context_flags(context) != flags)
        context--;
    return context;
}
