// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/graph_order.h"

#include "inproc/tracer/cuda/internal_calls.h"
#include "shared/base/basics.h"

#include <stdlib.h>
#include <string.h>

#define EDGE_DATA_BYTES 8

struct vertex {
    CUgraphNode node;
    size_t first_edge; /* its first incoming edge, counted from 1; 0 for none */
    size_t position;   /* in the result, counted from 1, once it is there */
    bool seen;
};

struct edges {
    CUgraphNode *from, *to;
    size_t *next; /* the next edge to the same node, counted from 1 */
    size_t count;
    bool are_known;
};

static int by_node(const void *first, const void *second)
{
    uintptr_t a = (uintptr_t)((const struct vertex *)first)->node,
              b = (uintptr_t)((const struct vertex *)second)->node;

    return (a > b) - (a < b);
}

static struct vertex *find(struct vertex *vertices, size_t count, CUgraphNode node)
{
    return bsearch(&(struct vertex){.node = node}, vertices, count, sizeof *vertices, by_node);
}

/* Free `from`, which holds all arrays. The driver fails unless it can store the edges' data too. */
static struct edges edges_of(CUgraph graph)
{
    struct edges edges = {0};
    size_t count = 0;

    edges.are_known = cu.cuGraphGetEdges(graph, NULL, NULL, NULL, &count) == CUDA_SUCCESS && !count;
    edges.from =
        count ? calloc(count, 2 * sizeof(CUgraphNode) + sizeof(size_t) + EDGE_DATA_BYTES) : NULL;
    if (!edges.from)
        return edges;
    edges.to = edges.from + count;
    edges.next = (size_t *)(edges.to + count);
    edges.are_known =
        cu.cuGraphGetEdges(graph, edges.from, edges.to, (CUgraphEdgeData *)(edges.next + count),
                           &count) == CUDA_SUCCESS;
    edges.count = edges.are_known ? count : 0;
    return edges;
}

/*
 * Depth first, with a stack of its own: a captured stream is one long chain. Returns a hash of the
 * walk, or 0 without memory.
 */
static uint64_t sort(CUgraphNode *nodes, size_t count, const struct edges *edges)
{
    struct vertex *vertices =
        calloc(count, sizeof *vertices + sizeof(struct vertex *) + sizeof(CUgraphNode));
    struct vertex *vertex;
    size_t depth = 0, done = 0;
    uint64_t walk = HASH_START;

    if (!vertices)
        return 0;

    struct vertex **stack = (struct vertex **)(vertices + count);
    CUgraphNode *given = memcpy(stack + count, nodes, count * sizeof(CUgraphNode));

    for (size_t i = 0; i < count; i++)
        vertices[i].node = given[i];
    qsort(vertices, count, sizeof *vertices, by_node);
    for (size_t i = edges->count; i > 0; i--) {
        if ((vertex = find(vertices, count, edges->to[i - 1]))) {
            edges->next[i - 1] = vertex->first_edge;
            vertex->first_edge = i;
        }
    }
    for (size_t root = 0; root < count || depth;) {
        struct vertex *top = depth ? stack[depth - 1] : NULL;

        if (top && !top->first_edge) {
            nodes[done++] = stack[--depth]->node;
            top->position = done;
            walk = hash_number(walk, UINT64_MAX);
            continue;
        }
        vertex = find(vertices, count, top ? edges->from[top->first_edge - 1] : given[root++]);
        if (top) {
            top->first_edge = edges->next[top->first_edge - 1];
            walk = hash_number(walk, vertex ? vertex->position : 0);
        }
        if (vertex && !vertex->seen) {
            vertex->seen = true;
            stack[depth++] = vertex;
        }
    }
    free(vertices);
    return walk | 1;
}

CUgraphNode *graph_nodes_in_order(CUgraph graph, size_t *count, uint64_t *topology)
{
    *count = 0;
    *topology = cu.cuGraphGetNodes(graph, NULL, count) == CUDA_SUCCESS && !*count;

    CUgraphNode *nodes = *count ? calloc(*count, sizeof(CUgraphNode)) : NULL;

    if (!nodes || cu.cuGraphGetNodes(graph, nodes, count) != CUDA_SUCCESS) {
        *count = 0;
        return nodes;
    }

    struct edges edges = edges_of(graph);

    if (edges.are_known)
        *topology = sort(nodes, *count, &edges);
    free(edges.from);
    return nodes;
}
