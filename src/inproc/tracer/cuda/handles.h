// SPDX-License-Identifier: MIT
/* Textures, surfaces and tensor maps: values that lead to memory in ways that are not documented.
 */
#pragma once

#include "inproc/tracer/cuda/api.h"
#include "inproc/tracer/objects/memory.h"

/* Whether a texture or a surface has been made. Their handles look like any small number. */
bool textures_exist(void);

/*
 * If the bytes begin with a tensor map that the driver has encoded, the address of its tensor;
 * otherwise NULL. Maps are remembered only if `session_inspects`.
 */
const void *tensor_map_at(struct span bytes);

/* Call when the host sends `bytes` to `memory`. Sets its `holds_tensor_map` if one is among them.
 */
void tensor_maps_note_sent(const struct memory *memory, struct span bytes);
