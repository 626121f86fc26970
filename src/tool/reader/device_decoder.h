// SPDX-License-Identifier: MIT
/* Finds the format of each raw `device_record`, so that analyses see ordinary trace points. */
#pragma once
#include "tracedat/device_format.h"
#include "tracedat/metadata.h"

struct device_decoder {
    const struct formats *stored; /* set by the caller: the trace's formats, or NULL */
    struct device_formats known;
    struct map taken;     /* the ids of `stored` that are in `known` */
    struct map fallbacks; /* formats made for records that fit no known one */
    struct format **own;
    size_t own_count;
    uint64_t unknown; /* the number of records whose format was not found */
    struct event event;
    uint8_t payload[DEVICE_PAYLOAD_MAX];
};

/* Learns the device formats that are stored in the metadata. */
void device_decoder_add_metadata(struct device_decoder *decoder, const struct metadata *metadata);

/* Returns `event`, or for a `device_record` a decoded event that lasts until the next call. */
const struct event *device_decoder_resolve(struct device_decoder *decoder,
                                           const struct event *event);

void device_decoder_free(struct device_decoder *decoder);
