// SPDX-License-Identifier: MIT
/* The options of a replay, and the result of one case. */
#pragma once
#include "shared/api/api.h"
#include "shared/settings/settings.h"
#include "tool/reader/compare.h"

struct replay_options {
    struct tolerance tolerance;
    const struct settings *settings; /* for --type */
    const char *source_path;         /* or NULL */
    const struct api *source_api;    /* of the cases that the file is for */
    const char *source;              /* the file's text, unless that API is precompiled */
    struct span image;               /* otherwise, the binary to load */
    const char *build_options;       /* or NULL */
    const char *device;              /* a number or a part of a name, or NULL */
    uint64_t repeat, timeout_ns;
    uint64_t budget_ns;    /* of processor time, for a checker on one case */
    bool has_exact_memory; /* for a checker: no guard zones, and no regard for captured addresses */
};

static inline bool changes_program(const struct replay_options *options)
{
    return options->source_path || options->build_options;
}

static inline struct replay_options without_changes(struct replay_options options)
{
    options.source_path = options.source = options.build_options = NULL;
    options.image = (struct span){0};
    return options;
}

enum result {
    RESULT_PASS,
    RESULT_FAIL,
    RESULT_UNSUPPORTED,
    RESULT_NO_DEVICE, /* then no other case can run either */
};

/* How a case failed. */
enum failure {
    FAILURE_MISMATCH,
    FAILURE_ROUNDING,
    FAILURE_CRASH,
    FAILURE_TIMEOUT,
    FAILURE_BUILD,
    FAILURE_DAMAGED,
    FAILURE_BAD_ACCESS,
    FAILURE_UNINITIALIZED,
    FAILURE_RACE,
    FAILURE_DIVERGENCE,
    FAILURE_NAN,
    FAILURE_DIVISION,
    FAILURE_KINDS,
};

/* The value of "failure" in JSON. */
const char *failure_name(enum failure failure);

#define VERDICT_NAME_BYTES 256

/* An access outside a buffer. */
struct bad_access {
    char argument[VERDICT_NAME_BYTES]; /* empty if the address is near no argument */
    bool is_write;
    int64_t offset; /* in bytes from the buffer's start */
    uint64_t size;  /* of the buffer */
};

/* The replayer writes it in shared memory, so it holds no pointers. */
struct verdict {
    enum result result;
    enum failure failure; /* of RESULT_FAIL; until then, what an error at this stage would be */
    bool concluded;       /* the result stands, whatever becomes of the replayer */
    bool spoils_process;  /* no other case may run in that replayer */
    bool is_other_device; /* than at the capture */
    bool lacks_driver;    /* of RESULT_NO_DEVICE: a driver is broken, or there is none */
    char stage[48];       /* what the replayer is doing */
    uint64_t progress;    /* stages begun; each has the time-out to itself */
    char detail[8192];
    char device[VERDICT_NAME_BYTES];
    char argument[VERDICT_NAME_BYTES]; /* the name of the first argument that differs */
    struct mismatch mismatch;
    size_t wrong_argument;     /* of FAILURE_MISMATCH: from 1, the first that differs by more than
                                  rounding; or 0 */
    struct bad_access access;  /* of FAILURE_BAD_ACCESS */
    struct tolerance would_do; /* of FAILURE_ROUNDING: with this, the case passes */
    char types[VERDICT_NAME_BYTES]; /* the --type options that this needs too */
    uint64_t groups_at_once;        /* the device cannot run more work-groups together; or 0 */
    uint64_t runs, varying_runs;
    uint64_t least_ns, median_ns, most_ns; /* on the device; 0 if it would not say */
    uint64_t wall_ns;
};

static inline bool verdict_is_hang(const struct verdict *verdict)
{
    return verdict->result == RESULT_FAIL && verdict->failure == FAILURE_TIMEOUT;
}

#define STAGE_RUNNING "running the kernel"

/* Announces a new stage, and what kind of failure an error in it is. */
void verdict_enter(struct verdict *verdict, const char *stage, enum failure failure);

/* Stores a result. `failure` counts only with RESULT_FAIL. */
void verdict_set(struct verdict *verdict, enum result result, enum failure failure,
                 const char *detail);

/* Ends the replayer for an error. It becomes the result, unless there is one already. */
_Noreturn void verdict_conclude(struct verdict *verdict, enum result result, const char *format,
                                ...) PRINTF_LIKE(3, 4);
