// SPDX-License-Identifier: MIT
/* The nodes of a graph, each after all that it depends on. */
#pragma once

#include "shared/api/cuda/driver.h"

/* The caller frees the result. Nodes that the edges do not order keep the driver's order. */
CUgraphNode *graph_nodes_in_order(CUgraph graph, size_t *count);
