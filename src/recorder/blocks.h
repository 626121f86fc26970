// SPDX-License-Identifier: MIT
/* Passes what an allocator says of its blocks to the tracer, if that is in the process. */
#pragma once

#include "base/basics.h"
#include "recorder/private.h"

struct block_call {
    const void *buffer;
    uint64_t offset;
    uint64_t bytes;          /* 0 for a release */
    const char *name, *type; /* neither is NULL */
    const void *caller;
};

/* Unlike the recorder's other private names, this one is the tracer's. */
void tracer_take_block(const struct block_call *call) FOR_TRACER(take_block) __attribute__((weak));
