// SPDX-License-Identifier: MIT
/* Graphs. An executable one is a copy, and a node depends on one other at most. */
#include "double.h"

CUgraphNode add_node(CUgraph graph, CUgraphNode after, CUgraphNodeType type,
                     const struct work *work)
{
    graph->nodes = NEW(struct CUgraphNode_st, graph->nodes, after, type, *work);
    keep_parameters(&graph->nodes->work);
    return graph->nodes;
}

static CUgraphNode copy_nodes(CUgraphNode node)
{
    if (!node)
        return NULL;

    CUgraphNode copy = memcpy(must_allocate(sizeof *node), node, sizeof *node);

    copy->next = copy_nodes(node->next);
    copy->original = node;
    copy->child = node->child ? NEW(struct CUgraph_st, copy_nodes(node->child->nodes)) : NULL;
    for (CUgraphNode older = copy->next; older; older = older->next)
        copy->after = older->original == node->after ? older : copy->after;
    return copy;
}

CUresult cuGraphCreate(CUgraph *phGraph, unsigned flags)
{
    *phGraph = NEW(struct CUgraph_st, NULL);
    return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *phGraphClone, CUgraph originalGraph)
{
    *phGraphClone = NEW(struct CUgraph_st, copy_nodes(originalGraph->nodes), .is_clone = true);
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeFindInClone(CUgraphNode *phNode, CUgraphNode hOriginalNode,
                                CUgraph hClonedGraph)
{
    CUgraphNode node = hClonedGraph->nodes;

    while (node && node->original != hOriginalNode)
        node = node->next;
    DEMAND(node && hClonedGraph->is_clone, INVALID_VALUE);
    *phNode = node;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    hGraph->nodes = NULL;
    return CUDA_SUCCESS;
}

static CUresult set_kernel(struct work *work, const CUDA_KERNEL_NODE_PARAMS *given)
{
    *work = (struct work){.launch = {given->func ? given->func : (CUfunction)given->kern,
                                     {given->gridDimX, given->gridDimY, given->gridDimZ},
                                     {given->blockDimX, given->blockDimY, given->blockDimZ},
                                     given->sharedMemBytes}};
    TRY(prepare_launch(&work->launch, given->kernelParams, given->extra));
    keep_parameters(work);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *phGraphNode, CUgraph hGraph,
                                 const CUgraphNode *dependencies, size_t numDependencies,
                                 const CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
    struct work work;

    TRY(set_kernel(&work, nodeParams));
    *phGraphNode =
        add_node(hGraph, numDependencies ? *dependencies : NULL, CU_GRAPH_NODE_TYPE_KERNEL, &work);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                                  const CUgraphNode *dependencies, size_t numDependencies,
                                  CUgraph childGraph)
{
    *phGraphNode = add_node(hGraph, numDependencies ? *dependencies : NULL,
                            CU_GRAPH_NODE_TYPE_GRAPH, &(struct work){0});
    (*phGraphNode)->child = NEW(struct CUgraph_st, copy_nodes(childGraph->nodes));
    return CUDA_SUCCESS;
}

CUresult cuGraphAddNode_v2(CUgraphNode *phGraphNode, CUgraph hGraph,
                           const CUgraphNode *dependencies, const CUgraphEdgeData *dependencyData,
                           size_t numDependencies, CUgraphNodeParams *nodeParams)
{
    if (nodeParams->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return cuGraphAddKernelNode_v2(phGraphNode, hGraph, dependencies, numDependencies,
                                       (const CUDA_KERNEL_NODE_PARAMS *)&nodeParams->kernel);
    DEMAND(nodeParams->type == CU_GRAPH_NODE_TYPE_GRAPH, NOT_SUPPORTED);
    TRY(cuGraphAddChildGraphNode(phGraphNode, hGraph, dependencies, numDependencies,
                                 nodeParams->graph.graph));
    if (nodeParams->graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE)
        (*phGraphNode)->child = nodeParams->graph.graph;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes)
{
    size_t count = 0;

    for (CUgraphNode node = hGraph->nodes; node && (!nodes || count < *numNodes);
         node = node->next, count++)
        if (nodes)
            nodes[count] = node;
    *numNodes = count;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetEdges_v2(CUgraph hGraph, CUgraphNode *from, CUgraphNode *to,
                            CUgraphEdgeData *edgeData, size_t *numEdges)
{
    size_t count = 0;

    for (CUgraphNode node = hGraph->nodes; node && (!from || count < *numEdges);
         count += node->after != NULL, node = node->next) {
        if (from && node->after) {
            from[count] = node->after;
            to[count] = node;
            edgeData[count] = (CUgraphEdgeData){0};
        }
    }
    *numEdges = count;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType *type)
{
    *type = hNode->type;
    return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode hNode, CUgraph *phGraph)
{
    *phGraph = hNode->child;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode hNode, CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
    struct launch *launch = &hNode->work.launch;
    CUfunction function = launch->function;

    hNode->pointers = must_allocate((function->count + 1) * sizeof(void *));
    for (size_t i = 0; i < function->count; i++)
        hNode->pointers[i] = launch->packed + function->offsets[i];
    *nodeParams =
        (CUDA_KERNEL_NODE_PARAMS){function->is_kernel ? NULL : function,
                                  launch->grid[0],
                                  launch->grid[1],
                                  launch->grid[2],
                                  launch->block[0],
                                  launch->block[1],
                                  launch->block[2],
                                  launch->shared_bytes,
                                  hNode->pointers,
                                  .kern = function->is_kernel ? (CUkernel)function : NULL};
    if (!launch->short_bytes)
        return CUDA_SUCCESS;

    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, launch->packed, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &launch->short_bytes, CU_LAUNCH_PARAM_END};

    nodeParams->extra = hNode->pointers = memcpy(must_allocate(sizeof extra), extra, sizeof extra);
    nodeParams->kernelParams = NULL;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags)
{
    *phGraphExec = (CUgraphExec)NEW(struct CUgraph_st, copy_nodes(hGraph->nodes), .flags = flags);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecGetFlags(CUgraphExec hGraphExec, cuuint64_t *flags)
{
    *flags = ((CUgraph)hGraphExec)->flags;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    return cuGraphDestroy((CUgraph)hGraphExec);
}

static void update_nodes(CUgraphNode old, CUgraphNode newer)
{
    for (; old && newer; old = old->next, newer = newer->next) {
        old->work = newer->work;
        if (old->child)
            update_nodes(old->child->nodes, newer->child->nodes);
    }
}

CUresult cuGraphExecUpdate_v2(CUgraphExec hGraphExec, CUgraph hGraph,
                              CUgraphExecUpdateResultInfo *resultInfo)
{
    update_nodes(((CUgraph)hGraphExec)->nodes, hGraph->nodes);
    return CUDA_SUCCESS;
}

CUgraphNode executable_node(CUgraphExec instance, CUgraphNode original)
{
    CUgraphNode node = ((CUgraph)instance)->nodes;

    while (node->original != original)
        node = node->next;
    return node;
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec hGraphExec, CUgraphNode hNode,
                                           const CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
    return set_kernel(&executable_node(hGraphExec, hNode)->work, nodeParams);
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                            CUgraph childGraph)
{
    update_nodes(executable_node(hGraphExec, hNode)->child->nodes, childGraph->nodes);
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeSetEnabled(CUgraphExec hGraphExec, CUgraphNode hNode, unsigned isEnabled)
{
    executable_node(hGraphExec, hNode)->disabled = !isEnabled;
    return CUDA_SUCCESS;
}

static CUresult submit_nodes(CUstream stream, CUgraphNode node)
{
    if (!node)
        return CUDA_SUCCESS;
    TRY(submit_nodes(stream, node->next));
    if (node->child)
        return submit_nodes(stream, node->child->nodes);
    if (node->disabled || node->type == CU_GRAPH_NODE_TYPE_EMPTY)
        return CUDA_SUCCESS;
    for (size_t y = 0; y <= node->work.more_rows; y++) {
        struct work row = node->work;

        row.to = (char *)((uintptr_t)row.to + y * row.to_pitch);
        row.from = (const char *)((uintptr_t)row.from + y * row.from_pitch);
        TRY(submit(stream, &row));
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraph, CUstream hStream)
{
    ENTER();
    TRY(find_stream(&hStream));
    return submit_nodes(hStream, ((CUgraph)hGraph)->nodes);
}
