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
    uint32_t magnitude; /* of its finite values before the launch, as in the `digest` event */
    const char *unread; /* why it was not scanned, or not in full; or NULL */
    /* Its sightings before and after the launch: their indices in the evidence. */
    size_t before, after, end;
};

/* All zero is empty. One struct serves for launch after launch. */
struct evidence {
    const struct kernel_signature *signature;
    bool is_from_cache; /* the program was loaded as a binary, and its source was never seen */
    struct argument_use *uses;
    size_t use_count, use_capacity;
    struct sighting *sightings;
    size_t sighting_count, sighting_capacity;
    /* Of the floating-point numbers that are passed by value: */
    struct passed_values {
        unsigned power; /* see scalar_power() */
        size_t widest;  /* in bytes */
        bool has_infinity;
        bool has_tiny;      /* one is below 1/128, and is not 0 */
        bool is_unmeasured; /* an argument without a type may hold others */
    } values;
    /* The first arguments that are integers: */
    struct passed_integer {
        const char *name;
        uint64_t value;
    } integers[16];
    size_t integer_count;
};

/* `event` is the launch's. False if the trace does not define its kernel. */
bool evidence_gather(struct evidence *evidence, const struct catalog *catalog,
                     const struct operation *operation, const struct event *event,
                     const struct launch_event *launch);

void evidence_free(struct evidence *evidence);
