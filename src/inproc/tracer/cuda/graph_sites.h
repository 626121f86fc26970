// SPDX-License-Identifier: MIT
/* Remembers the call site at which each kernel was put into a graph, until the graph is destroyed. */
#pragma once

#include "inproc/tracer/cuda/api.h"
#include "inproc/tracer/objects/definitions.h"

/* The call has just captured a launch in the stream. */
void graph_sites_note_captured(const struct call *call, CUstream stream);

/* The site of a kernel's node, with a hold for the caller; NULL if it is not known. */
struct definition *graph_site_hold(CUgraph graph, CUgraphNode node);
