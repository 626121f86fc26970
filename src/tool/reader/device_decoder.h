// SPDX-License-Identifier: MIT
/* Gives each `device_record` a format, so that views see only trace points. */
#pragma once
#include "tracedat/device_format.h"
#include "tracedat/metadata.h"

/* Set the first, which may be NULL, and zero the rest. */
struct device_decoder {
    const struct formats *stored;
    struct device_formats known;
    struct map taken;   /* the ids of `stored` that are known */
    struct map made_up; /* for records without a format that suits them */
    struct format **own;
    size_t own_count;
    uint64_t unknown; /* records whose format is nowhere */
    struct event event;
    uint8_t payload[DEVICE_PAYLOAD_MAX];
};

/* Takes the formats that those facts hold. */
void device_decoder_add_metadata(struct device_decoder *decoder, const struct metadata *metadata);

/* The event itself, unless it is a record; or else one that is valid until the next call. */
const struct event *device_decoder_resolve(struct device_decoder *decoder,
                                           const struct event *event);

void device_decoder_free(struct device_decoder *decoder);
