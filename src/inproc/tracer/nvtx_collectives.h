// SPDX-License-Identifier: MIT
/*
 * NCCL's calls, from the payloads of its NVTX ranges. NCCL registers a schema for each kind of
 * payload, whose entries are recognised by their names, since the layouts differ between releases.
 */
#pragma once

#include "shared/base/basics.h"

#include <flyrec/flyrec.h>

#define NVTX_LEVEL FLYREC_INFO_LEVEL

/* NVTX's nvtxPayloadData_t. */
struct nvtx_payload {
    uint64_t schema;
    size_t size;
    const void *data;
};

struct nvtx_schema;

/* In all of these, `domain` is the domain's name or NULL, and only NCCL's has any effect. */

/* Implements nvtxPayloadSchemaRegister. Returns the schema's id, or 0 if it is not kept. */
uint64_t collectives_register_schema(const char *domain, const struct nvtx_schema *schema);

/*
 * Begins the span of a collective, a send or a receive, and records the stack from `caller` as its
 * site. Returns false, with no span, for any other payload, and for NULL.
 */
bool collectives_begin(flyrec_span *span, flyrec_channel *channel, const char *domain,
                       const char *name, const struct nvtx_payload *payload, const void *caller);

/* If the payload says which rank of a communicator the process is, records that. Accepts NULL. */
void collectives_note_communicator(flyrec_channel *channel, const char *domain,
                                   const struct nvtx_payload *payload);
