// SPDX-License-Identifier: MIT
/* Remembers the call site at which each node was put into a graph, until the graph is destroyed. */
#pragma once

#include "inproc/tracer/cuda/api.h"
#include "inproc/tracer/objects/definitions.h"

/* The call has just captured a launch, a copy or a fill in the stream. */
void graph_sites_note_captured(const struct call *call, CUstream stream);

/* The site of a node, with a hold for the caller; NULL if it is not known. */
struct definition *graph_site_hold(CUgraph graph, CUgraphNode node);
