// SPDX-License-Identifier: MIT
/* What a row of an API's functions.def says about a function, in the form that readers use. */
#pragma once

#include "shared/events/events.h"

/* The classes that -e selects. A row's `class` column is one of these, without the prefix. */
enum function_class {
    CLASS_KERNEL = 1 << 0,   /* launches */
    CLASS_TRANSFER = 1 << 1, /* reads, writes, copies, fills, maps */
    CLASS_ALLOCATION = 1 << 2,
    CLASS_SYNC = 1 << 3,
    CLASS_BUILD = 1 << 4,
    CLASS_ARGUMENT = 1 << 5,
    CLASS_QUERY = 1 << 6,
    CLASS_SETUP = 1 << 7,
    /* These select events that are not calls. */
    CLASS_LOG = 1 << 8,      /* the events of libflyrec's channels */
    CLASS_DEVICE = 1 << 9,   /* trace points in device code */
    CLASS_OFFLOAD = 1 << 10, /* commands reported through <flyrec/command.h> */
};

/*
 * A row's `meaning` column is 0, or any of these flags and of the three macros below, joined by |.
 * A mark is an object that stands for the last command it was recorded with (a CUDA event).
 */
enum call_flags {
    /* Setting up */
    CALL_STARTS_API = 1 << 0, /* if the call fails, the API cannot be used */
    CALL_LIFECYCLE = 1 << 1,  /* makes or ends a context, queue or program: --mode CRIT keeps it */
    CALL_MAKES_CONTEXT = 1 << 2,
    CALL_ENDS_CONTEXT = 1 << 3, /* waits for the device first, if memory goes with the context */
    CALL_BUILDS = 1 << 4,       /* compiles a program that another call created */
    CALL_LOADS = 1 << 5,        /* creates a program that is ready to run */

    /* Memory */
    CALL_DEVICE_MEMORY = 1 << 6, /* only commands write the allocation, if not fine-grained */
    CALL_IMPORTS = 1 << 7, /* allocates memory that exists already, and that others may write */
    CALL_SHARES = 1 << 8,  /* lets another process write an allocation */
    CALL_DRAINS = 1 << 9,  /* waits for the whole device, and then frees memory */
    CALL_QUEUES_FREE = 1 << 10,  /* queues a command, though its class is CLASS_ALLOCATION */
    CALL_RARE_RELEASE = 1 << 11, /* leaks are reported even if -e left this function out */

    /* Commands */
    CALL_ASYNC = 1 << 12,          /* the asynchronous form of a function; see struct api_rules */
    CALL_QUEUES_SEVERAL = 1 << 13, /* queues several commands that are not a graph */
    CALL_WAITS_UNSEEN = 1 << 14,  /* its command waits for something that the trace does not show */
    CALL_WRITES_UNSEEN = 1 << 15, /* its command, if recorded with no details, may write anywhere */
    CALL_SIGNALS = 1 << 16,       /* its command tells the host how far the queue has come */
    CALL_FLUSHES = 1 << 17, /* submits a queue's commands, though its class is not CLASS_SYNC */
    CALL_UNLISTED_BARRIER = 1 << 18, /* its barrier has no event, so the scoreboard lacks it */

    /* Events and marks */
    CALL_CREATES_USER_EVENT = 1 << 19,
    CALL_SETS_USER_EVENT = 1 << 20,
    CALL_RECORDS_MARK = 1 << 21,
    CALL_QUERIES_EVENT = 1 << 22, /* the answer may be that the event has completed */
    CALL_PROVES_EVENT = 1 << 23,  /* success shows that the event has completed */
    CALL_PROVES_MARKS = 1 << 24,  /* success shows that the marks it was given have been reached */
    CALL_PROVES_STREAM = 1 << 25, /* success shows that the stream is idle */
    CALL_POLLS = 1 << 26,         /* the tracer looks once for completed commands in this call */
    CALL_AWAITS_COMPLETIONS = 1 << 27, /* the tracer records completions while this call blocks */
    CALL_SETS_CALLBACK = 1 << 28,      /* a function of the program's will hear of the event */

    /* Memory that is used by address */
    CALL_AWAITS_USERS = 1 << 29, /* frees it, once the commands that may use it have ended */
    CALL_WIDENS_REACH = 1 << 30, /* lets a kernel use some that none of its arguments points to */
};

/* The call returns a new object of that kind, or changes the references to its first argument. */
#define CREATES(kind) ((uint64_t)KIND_##kind << 32)
#define RETAINS(kind) ((uint64_t)KIND_##kind << 40)
#define RELEASES(kind) ((uint64_t)KIND_##kind << 48)

/* The name is inline, so that loading a library need not relocate thousands of pointers. */
struct api_parameter {
    char name[31];
    enum field_attribute attribute;
};

struct api_function {
    const char *name;
    const struct api_parameter *parameters; /* the last has an empty name */
    enum function_class class;
    enum call_flags flags;
    uint8_t creates, retains, releases; /* enum object_kind */
};
