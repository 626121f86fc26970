// SPDX-License-Identifier: MIT
/*
 * All that the rest of flyrec knows of an accelerator API. Each API fills in a struct api in the
 * descriptor.c of its folder. Other code asks the descriptor what holds, never which API it is.
 */
#pragma once

#include "shared/api/functions.h"
#include "shared/api/styles.h"

enum api_id {
    API_OPENCL,
    API_CUDA,
    API_COUNT,
};

/* Success is 0 in every API, so 0 here means that the API has no such status. */
struct api_statuses {
    const char *style;               /* of the `status` field of a call's exit */
    const struct named_value *names; /* success comes first */
    int32_t not_ready;               /* an answer to a query, and not a failure */
    int32_t no_platform;
    int32_t no_driver;
    int32_t awaited_command_failed; /* the call did wait, and a command had failed */
    int32_t unexplained_failure; /* of a command; it is shown as a number, as its name misleads */
    int32_t out_of_memory[4];
};

/* How commands are ordered, and how they reach memory. */
struct api_rules {
    bool commands_have_events; /* any command can be waited for, and not only a marker */
    bool failure_cancels;      /* a command fails without running if one that it waits for fails */
    bool needs_flush;          /* a command need not start until its queue is flushed */
    bool has_implicit_order;   /* streams wait for a context's default stream, and it for them */
    bool keeps_call_order;     /* commands of overlapping calls are queued in the order recorded */
    bool completions_are_polled; /* the tracer sees completions only during the program's calls */
    /* A transfer is asynchronous only with CALL_ASYNC, and copies pageable memory in its call. */
    bool stages_transfers;
    bool passes_addresses;   /* kernels take pointers, and not buffer, image or sampler objects */
    bool may_hide_arguments; /* a launch that has no arguments in the trace may have had some */
    bool needs_whole_groups; /* a launch's global size is a multiple of its local size */
    bool is_precompiled;     /* programs are loaded as binaries, and kernels found by symbol */
};

/* The API's own words, for output. */
struct api_nouns {
    const char *objects[KIND_COUNT]; /* NULL where the style `object_kind` has the right word */
    const char *queue;
    const char *batch;         /* the name of a COMMAND_BATCH in exports */
    const char *batch_in_text; /* what a command with COMMAND_IN_BATCH is a part of */
    const char *allocation;    /* the kind of a pointer argument in a case's manifest */
};

/* Texts for the user. One is NULL if what it is about cannot happen in this API. */
struct api_advice {
    const char *install_driver;             /* after the status `no_platform` */
    const char *check_driver, *check_setup; /* after the API did not start: in brief, and in full */
    const char *add_trace_points;
    const char *order_in_one_queue, *order_across_queues; /* remedies for a race */
    const char *avoid_pageable_copy, *unblock_transfer, *unblock_launch;
    const char *await_command;         /* how to wait for one; "before ..." follows it */
    const char *foreign_pointer;       /* why a pointer argument has no values */
    const char *uncaptured_allocation; /* what a pointer found in a case's input points into */
    const char *find_kernel_in_batch;  /* after a batch has not ended */
    const char *options_need_source;   /* why replay refuses --build-options without --source */
};

/* A rule of `answer_styles`. */
struct answer_style {
    const char *queries; /* an extended glob of the names of constants */
    const char *style;
};

struct api {
    enum api_id id;
    const char *name;   /* "OpenCL" */
    const char *system; /* "opencl": the event system of its calls, and its name in a manifest */
    const struct api_function *functions; /* a row for each version of each function */
    size_t function_count;
    const char *usual_launch;   /* stands in for a launch's function, if its call was lost */
    const struct style *styles; /* of its own types; the last has a NULL type */
    struct api_statuses statuses;
    struct api_rules rules;
    struct api_nouns nouns;
    struct api_advice advice;

    /* Commands and devices are stored without their API, and are recognised by these. */
    uint16_t command_flags; /* each command in one of its queues has one of these */
    const char *platform;   /* of all its devices */

    /* Values in its calls' arguments. */
    int64_t map_to_read, map_to_overwrite;    /* the flags of a map that does only that */
    int64_t event_status_query;               /* of CALL_QUERIES_EVENT; 0 or less means completed */
    const struct answer_style *answer_styles; /* for answers to queries; NULL, or ends with NULLs */

    /* Its runtimes. Lists end with NULL. */
    const char *eager_platforms[3]; /* known to start commands without a flush */
    const char *lazy_platforms[2];  /* report completions only when a wait has run all commands */
    const char *variables;          /* prefixes of the environment variables that a trace stores */
    const char *layer_variable;     /* lists the libraries that its loader inserts; or NULL */
};

extern const struct api opencl_api, cuda_api;
extern const struct api *const apis[API_COUNT];

/* The API of a stored record that has no sign of any other. */
#define DEFAULT_API (apis[0])

/* NULL if no API has that event system. */
const struct api *api_of_system(const char *system);

/* The API that a stored value belongs to, or DEFAULT_API. event_api() picks the one for an event.
 */
const struct api *api_of_command(unsigned command_flags);
const struct api *api_of_platform(const char *platform);
const struct api *api_of_signature(bool has_symbol);
const struct api *api_of_status(int64_t status);

/* The function's first row, in any API. One without a row gets a row of zeros, never NULL. */
const struct api_function *api_function_named(const char *name);

/* The attribute that any version of the function gives to the parameter, or FIELD_SECRET. */
enum field_attribute api_parameter_attribute(const struct api *api, const char *function,
                                             const char *parameter);

static inline bool status_is_failure(const struct api *api, int64_t status)
{
    return status != 0 && status != api->statuses.not_ready;
}

bool status_is_out_of_memory(const struct api *api, int64_t status);

/* "?" if the status has no name. */
const char *status_name(const struct api *api, int64_t status);
