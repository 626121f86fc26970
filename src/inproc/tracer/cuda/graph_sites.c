// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/graph_sites.h"

#include "inproc/tracer/cuda/context.h"
#include "inproc/tracer/cuda/graph_order.h"
#include "inproc/tracer/cuda/graph_steps.h"
#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/sites/sites.h"

#include <stdlib.h>

struct noted_node {
    struct map_entry entry;
    struct noted_node *next;
    struct definition *site; /* of a kernel, a copy or a fill; held */
    CUgraph child;           /* or else the graph that the node owns */
};

struct noted_graph {
    struct map_entry entry;
    struct entry_map by_handle;
    struct noted_node *nodes;
};

/* Under the session lock. */
static struct entry_map graphs;

/* Returns the handle's entry. A new one has `size` bytes, all zero. NULL without memory. */
static void *claim(struct entry_map *map, const void *handle, size_t size)
{
    struct map_entry *entry = entry_map_find(map, (uintptr_t)handle);

    if (entry || !(entry = calloc(1, size)))
        return entry;
    entry->key = (uintptr_t)handle;
    if (entry_map_add(map, entry))
        return entry;
    free(entry);
    return NULL;
}

/* Takes over the hold on `site`. The handle may be that of a node which was destroyed unseen. */
static void note(CUgraph graph, CUgraphNode handle, struct definition *site, CUgraph child)
{
    session_lock();

    struct noted_graph *noted = claim(&graphs, graph, sizeof *noted);
    size_t count = noted ? noted->by_handle.count : 0;
    struct noted_node *node = noted ? claim(&noted->by_handle, handle, sizeof *node) : NULL;

    definition_release(node ? node->site : site);
    if (node) {
        node->site = site;
        node->child = child;
    }
    if (node && noted->by_handle.count > count) {
        node->next = noted->nodes;
        noted->nodes = node;
    }
    session_unlock();
}

/* Needs the lock. */
static void forget(CUgraph graph)
{
    struct noted_graph *noted = (struct noted_graph *)entry_map_remove(&graphs, (uintptr_t)graph);

    if (!noted)
        return;
    for (struct noted_node *node; (node = noted->nodes); free(node)) {
        noted->nodes = node->next;
        definition_release(node->site);
        if (node->child)
            forget(node->child);
    }
    free(noted->by_handle.buckets);
    free(noted);
}

struct definition *graph_site_hold(CUgraph graph, CUgraphNode node)
{
    session_lock();

    const struct noted_graph *noted = (void *)entry_map_find(&graphs, (uintptr_t)graph);
    const struct noted_node *found =
        noted ? (void *)entry_map_find(&noted->by_handle, (uintptr_t)node) : NULL;
    struct definition *site = found ? found->site : NULL;

    definition_hold(site);
    session_unlock();
    return site;
}

/* What is captured next will depend on the new node alone, which is how the driver names it. */
void graph_sites_note_captured(const struct call *call, CUstream stream)
{
    const struct cuda_stream *known = session_is_recording() ? stream_of(call, stream) : NULL;
    CUstreamCaptureStatus status;
    CUgraph graph;
    const CUgraphNode *last;
    const CUgraphEdgeData *edges;
    size_t count;

    if (known &&
        cu.cuStreamGetCaptureInfo(known->handle, &status, NULL, &graph, &last, &edges, &count) ==
            CUDA_SUCCESS &&
        status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1)
        note(graph, *last, site_hold(call->caller), NULL);
}

/* Copies and fills are shown only if their graph is unrolled. */
static bool has_site(CUgraphNodeType type)
{
    return type == CU_GRAPH_NODE_TYPE_KERNEL ||
           (graphs_are_unrolled() &&
            (type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET));
}

static void copy_sites(CUgraph original, CUgraph copy);

/* The node owns a copy of `original`, or that graph itself if the program has given it away. */
static void note_child(CUgraph graph, CUgraphNode node, CUgraph original)
{
    CUgraph child;

    if (cu.cuGraphChildGraphNodeGetGraph(node, &child) != CUDA_SUCCESS)
        return;
    note(graph, node, NULL, child);
    if (child != original)
        copy_sites(original, child);
}

static void copy_node(CUgraph original, CUgraphNode from, CUgraph copy, CUgraphNode to)
{
    CUgraphNodeType type, new_type;
    CUgraph child;

    if (cu.cuGraphNodeGetType(from, &type) != CUDA_SUCCESS ||
        cu.cuGraphNodeGetType(to, &new_type) != CUDA_SUCCESS || type != new_type)
        return;
    if (has_site(type))
        note(copy, to, graph_site_hold(original, from), NULL);
    else if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
             cu.cuGraphChildGraphNodeGetGraph(from, &child) == CUDA_SUCCESS)
        note_child(copy, to, child);
}

/* The driver need pair nodes only after cuGraphClone. Those of a child graph pair by their order.
 */
static void copy_sites(CUgraph original, CUgraph copy)
{
    struct internal_calls calls = internal_calls_begin(NULL);
    size_t count, new_count;
    uint64_t topology;
    CUgraphNode *nodes = graph_nodes_in_order(original, &count, &topology);
    CUgraphNode *new_nodes = graph_nodes_in_order(copy, &new_count, &topology);

    for (size_t i = 0; count == new_count && i < count; i++) {
        CUgraphNode twin;

        if (cu.cuGraphNodeFindInClone(&twin, nodes[i], copy) != CUDA_SUCCESS)
            twin = new_nodes[i];
        copy_node(original, nodes[i], copy, twin);
    }
    free(nodes);
    free(new_nodes);
    internal_calls_end(&calls);
}

/* All functions that add a node begin with the same two parameters. */
static void note_added(const struct call *call)
{
    const struct cuGraphAddKernelNode_args *args = call->args;

    note(args->hGraph, *args->phGraphNode, site_hold(call->caller), NULL);
}

void cuda_on_add_kernel_node(struct call *call)
{
    if (cuda_forward(call))
        note_added(call);
}

void cuda_on_add_transfer_node(struct call *call)
{
    if (cuda_forward(call) && graphs_are_unrolled())
        note_added(call);
}

void cuda_on_add_child_node(struct call *call)
{
    const struct cuGraphAddChildGraphNode_args *args = call->args;

    if (cuda_forward(call))
        note_child(args->hGraph, *args->phGraphNode, args->childGraph);
}

void cuda_on_add_node(struct call *call)
{
    const struct cuGraphAddNode_args *args = call->args;

    if (!cuda_forward(call))
        return;

    const CUgraphNodeParams *parameters = call_is(call, CU_cuGraphAddNode)
                                              ? args->nodeParams
                                              : ARGS(call, cuGraphAddNode_v2)->nodeParams;

    if (has_site(parameters->type))
        note_added(call);
    else if (parameters->type == CU_GRAPH_NODE_TYPE_GRAPH)
        note_child(args->hGraph, *args->phGraphNode, parameters->graph.graph);
}

void cuda_on_clone_graph(struct call *call)
{
    if (cuda_create(call))
        copy_sites(ARGS(call, cuGraphClone)->originalGraph, cuda_result(call));
}

/* Forget before the call: after it, another thread's new graph may get the same handle. */
void cuda_on_destroy_graph(struct call *call)
{
    session_lock();
    forget(ARGS(call, cuGraphDestroy)->hGraph);
    session_unlock();
    cuda_destroy(call);
}
