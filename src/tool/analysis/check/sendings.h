// SPDX-License-Identifier: MIT
/* Judges `source_changed` events: whether the host could know by then that the write had ended. */
#pragma once

#include "tool/analysis/check/buffers.h"

#define SENDINGS_MAX 1024 /* more than the tracer follows at a time */

struct sending {
    struct mention by; /* its id is 0 in an empty slot */
    struct extent bytes;
    bool is_explained; /* another command may write those bytes */
};

struct sendings {
    /* Set by the caller: */
    struct order *order;
    struct buffers *buffers;
    bool runs_host_code; /* a command has been queued that runs a function of the program's */

    struct sending *ring;
    size_t count;
    bool holds_host_writes; /* a write to the host's memory may be waiting for a user event */
};

/*
 * Takes each command before the order does. Returns whether it is a non-blocking write from the
 * host's memory. The order must then know its event, with one reference for these sendings.
 */
bool sendings_feed(struct sendings *sendings, const struct work *work);

void sendings_judge_change(struct sendings *sendings, uint64_t command);

void sendings_free(struct sendings *sendings);
