// SPDX-License-Identifier: MIT
/* The nodes of a graph, each after all that it depends on. */
#pragma once

#include "shared/api/cuda/driver.h"

/*
 * The caller frees the result. Nodes that the edges do not order keep the driver's order.
 * `*topology` is equal for graphs with the same edges, in the same order, between the same
 * positions. It is 0 if nodes may be missing or out of order.
 */
CUgraphNode *graph_nodes_in_order(CUgraph graph, size_t *count, uint64_t *topology);
