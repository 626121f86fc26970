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
};

enum result {
    RESULT_PASS,
    RESULT_FAIL,
    RESULT_UNSUPPORTED,
    RESULT_NO_DEVICE, /* then no other case can run either */
};

/* The child writes it in shared memory, so it holds no pointers. */
struct verdict {
    enum result result;
    bool concluded;
    char stage[48];    /* what the child is doing */
    uint64_t progress; /* stages begun; each has the time-out to itself */
    char detail[8192];
    char device[256];
    char argument[256]; /* the name of the first argument that differs */
    struct mismatch mismatch;
    uint64_t runs, varying_runs;
    uint64_t least_ns, median_ns, most_ns; /* on the device; 0 if it would not say */
    uint64_t wall_ns;
};

/* For the child: announce a new stage; and store the result and exit. */
void verdict_enter(struct verdict *verdict, const char *stage);
_Noreturn void verdict_conclude(struct verdict *verdict, enum result result, const char *format,
                                ...) PRINTF_LIKE(3, 4);
