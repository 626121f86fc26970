// SPDX-License-Identifier: MIT
/* What one launch's events say of abnormal values in its arguments. */
#pragma once

#include "shared/events/extents.h"
#include "tool/analysis/nan/origins.h"
#include "tool/reader/catalog.h"
#include "tool/reader/operation.h"

/* One argument that is or may be floating-point, or memory of any type. */
struct argument_use {
    struct parameter parameter;
    size_t index;
    enum float_content floats;
    int64_t memory;      /* negative if it is a value, or is not known */
    struct extent range; /* in `memory` */
    bool reads, writes;
    bool was_scanned;   /* before the launch, and after it too if it `writes` */
    bool had_type;      /* when it was scanned; that may have been another launch's */
    const char *unread; /* why it was not scanned, or not in full; or NULL */
    /* Its sightings before and after the launch: their indices in the evidence. */
    size_t before, after, end;
};

/* All zero is empty. One struct serves for launch after launch. */
struct evidence {
    const struct kernel_signature *signature;
    struct argument_use *uses;
    size_t use_count, use_capacity;
    struct sighting *sightings;
    size_t sighting_count, sighting_capacity;
};

/* `event` is the launch's. False if the trace does not define its kernel. */
bool evidence_gather(struct evidence *evidence, const struct catalog *catalog,
                     const struct operation *operation, const struct event *event,
                     const struct launch_event *launch);

void evidence_free(struct evidence *evidence);
