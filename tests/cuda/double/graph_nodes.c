// SPDX-License-Identifier: MIT
/* A graph's copies, fills and empty nodes, and its kernels' attributes. Copies have one slice. */
#include "double.h"

static char *start_of(CUmemorytype type, const void *host, CUdeviceptr device, size_t offset)
{
    return (type == CU_MEMORYTYPE_HOST ? (char *)host : (char *)device) + offset;
}

static struct work copy_work(const CUDA_MEMCPY3D *copy)
{
    return (struct work){.kind = COPY,
                         .to = start_of(copy->dstMemoryType, copy->dstHost, copy->dstDevice,
                                        copy->dstXInBytes + copy->dstY * copy->dstPitch),
                         .from = start_of(copy->srcMemoryType, copy->srcHost, copy->srcDevice,
                                          copy->srcXInBytes + copy->srcY * copy->srcPitch),
                         .bytes = copy->WidthInBytes,
                         .more_rows = copy->Height - 1,
                         .to_pitch = copy->dstPitch,
                         .from_pitch = copy->srcPitch};
}

static struct work fill_work(const CUDA_MEMSET_NODE_PARAMS *fill)
{
    return (struct work){.kind = FILL,
                         .to = (char *)fill->dst,
                         .bytes = fill->width * fill->elementSize,
                         .unit = fill->elementSize,
                         .value = fill->value,
                         .more_rows = fill->height - 1,
                         .to_pitch = fill->pitch};
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                              const CUgraphNode *dependencies, size_t numDependencies,
                              const CUDA_MEMCPY3D *copyParams, CUcontext ctx)
{
    struct work work = copy_work(copyParams);

    *phGraphNode =
        add_node(hGraph, numDependencies ? *dependencies : NULL, CU_GRAPH_NODE_TYPE_MEMCPY, &work);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddMemsetNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                              const CUgraphNode *dependencies, size_t numDependencies,
                              const CUDA_MEMSET_NODE_PARAMS *memsetParams, CUcontext ctx)
{
    struct work work = fill_work(memsetParams);

    *phGraphNode =
        add_node(hGraph, numDependencies ? *dependencies : NULL, CU_GRAPH_NODE_TYPE_MEMSET, &work);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddEmptyNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                             const CUgraphNode *dependencies, size_t numDependencies)
{
    *phGraphNode = add_node(hGraph, numDependencies ? *dependencies : NULL,
                            CU_GRAPH_NODE_TYPE_EMPTY, &(struct work){0});
    return CUDA_SUCCESS;
}

static CUmemorytype type_at(const char *address)
{
    const struct block *block = block_at(address, false);

    return block && block->place != PINNED ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode hNode, CUDA_MEMCPY3D *nodeParams)
{
    const struct work *work = &hNode->work;

    ENTER();
    DEMAND(hNode->type == CU_GRAPH_NODE_TYPE_MEMCPY, INVALID_VALUE);

    CUmemorytype from = type_at(work->from), to = type_at(work->to);

    *nodeParams =
        (CUDA_MEMCPY3D){.srcMemoryType = from,
                        .srcHost = from == CU_MEMORYTYPE_HOST ? work->from : NULL,
                        .srcDevice = from == CU_MEMORYTYPE_HOST ? 0 : (CUdeviceptr)work->from,
                        .srcPitch = work->from_pitch,
                        .dstMemoryType = to,
                        .dstHost = to == CU_MEMORYTYPE_HOST ? work->to : NULL,
                        .dstDevice = to == CU_MEMORYTYPE_HOST ? 0 : (CUdeviceptr)work->to,
                        .dstPitch = work->to_pitch,
                        .WidthInBytes = work->bytes,
                        .Height = work->more_rows + 1,
                        .Depth = 1};
    return CUDA_SUCCESS;
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode hNode, CUDA_MEMSET_NODE_PARAMS *nodeParams)
{
    const struct work *work = &hNode->work;

    DEMAND(hNode->type == CU_GRAPH_NODE_TYPE_MEMSET, INVALID_VALUE);
    *nodeParams = (CUDA_MEMSET_NODE_PARAMS){.dst = (CUdeviceptr)work->to,
                                            .pitch = work->to_pitch,
                                            .value = work->value,
                                            .elementSize = (unsigned)work->unit,
                                            .width = work->bytes / work->unit,
                                            .height = work->more_rows + 1};
    return CUDA_SUCCESS;
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                        const CUDA_MEMCPY3D *copyParams, CUcontext ctx)
{
    executable_node(hGraphExec, hNode)->work = copy_work(copyParams);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                        const CUDA_MEMSET_NODE_PARAMS *memsetParams, CUcontext ctx)
{
    executable_node(hGraphExec, hNode)->work = fill_work(memsetParams);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                  CUgraphNodeParams *nodeParams)
{
    if (nodeParams->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        return cuGraphExecMemcpyNodeSetParams(hGraphExec, hNode, &nodeParams->memcpy.copyParams,
                                              NULL);
    DEMAND(nodeParams->type == CU_GRAPH_NODE_TYPE_MEMSET, NOT_SUPPORTED);
    return cuGraphExecMemsetNodeSetParams(
        hGraphExec, hNode, (const CUDA_MEMSET_NODE_PARAMS *)&nodeParams->memset, NULL);
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode hNode, CUkernelNodeAttrID attr,
                                       const CUkernelNodeAttrValue *value)
{
    DEMAND(attr < CU_LAUNCH_ATTRIBUTE_MAX, INVALID_VALUE);
    hNode->attributes[attr] = *value;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode hNode, CUkernelNodeAttrID attr,
                                       CUkernelNodeAttrValue *value_out)
{
    DEMAND(attr < CU_LAUNCH_ATTRIBUTE_MAX, INVALID_VALUE);
    *value_out = hNode->attributes[attr];
    return CUDA_SUCCESS;
}
