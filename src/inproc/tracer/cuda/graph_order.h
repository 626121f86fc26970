// SPDX-License-Identifier: MIT
/* The nodes of a graph, each after all that it depends on. */
#pragma once

#include "shared/api/cuda/driver.h"

/* On the heap. Where the edges leave a choice, or cannot be had, they are in the driver's order. */
CUgraphNode *graph_nodes_in_order(CUgraph graph, size_t *count);
