// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/graph_steps.h"

#include "inproc/tracer/cuda/graph_sites.h"
#include "inproc/tracer/cuda/internal_calls.h"

#include <stdlib.h>

static const char *obstacle_of_type(CUgraphNodeType type)
{
    switch (type) {
    case CU_GRAPH_NODE_TYPE_HOST:
        return "it has a host function";
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return "it records or waits for an event";
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
        return "it signals or waits for an external semaphore";
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return "it allocates or frees memory";
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return "it writes or waits for a value in memory";
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return "it has a conditional node";
    default:
        return "it has a node of a type that flyrec does not know";
    }
}

/* Reads an attribute, and returns whether it asks for more than a plain launch does. */
static bool read_attribute(CUgraphNode node, unsigned id, CUlaunchAttribute *attribute)
{
    static const CUlaunchAttribute plain;

    memset(attribute, 0, sizeof *attribute);
    attribute->id = id;
    if (cu.cuGraphKernelNodeGetAttribute(node, id, &attribute->value) != CUDA_SUCCESS)
        return false;
    if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION ||
        id == CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION)
        return (attribute->value.clusterDim.x | attribute->value.clusterDim.y |
                attribute->value.clusterDim.z) > 1;
    return memcmp((const char *)&attribute->value, (const char *)&plain.value, sizeof plain.value);
}

static void read_kernel(struct graph_step *step, CUgraphNode node)
{
    /* Those that are valid both for a node and for a launch. The priority must be the last. */
    static const unsigned ids[] = {CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
                                   CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                   CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                   CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
                                   CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP,
                                   CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN,
                                   CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION,
                                   CU_LAUNCH_ATTRIBUTE_PRIORITY};
    CUlaunchAttribute found[COUNT_OF(ids)];
    CUDA_KERNEL_NODE_PARAMS parameters = {0};
    unsigned count = 0;

    if (cu.cuGraphKernelNodeGetParams(node, &parameters) != CUDA_SUCCESS ||
        cu.cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &found->value) !=
            CUDA_SUCCESS)
        step->obstacle = NOT_DESCRIBED;
    /* The attribute's first member says so. */
    if (read_attribute(node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, found) &&
        load_unsigned(&found->value, sizeof(int)))
        step->obstacle = "kernels may change one of its nodes";
    step->kernel.context = parameters.ctx ? parameters.ctx : current_context();
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        count += read_attribute(node, ids[i], &found[count]);
    if (count && (step->kernel.attributes = malloc(count * sizeof *found))) {
        memcpy(step->kernel.attributes, found, count * sizeof *found);
        step->kernel.attribute_count = count;
    } else if (count) {
        step->obstacle = NOT_DESCRIBED;
    }
}

/* Where one side of a copy lies. 0 is pageable memory. */
static CUmemorytype place_of(CUmemorytype given, const void *host, CUdeviceptr device)
{
    CUmemorytype place = 0;

    if (given == CU_MEMORYTYPE_DEVICE || given == CU_MEMORYTYPE_ARRAY)
        return CU_MEMORYTYPE_DEVICE;
    return cu.cuPointerGetAttribute(&place, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                    given == CU_MEMORYTYPE_HOST ? (CUdeviceptr)host : device) ==
                   CUDA_SUCCESS
               ? place
               : 0;
}

/* Outside a graph, the copies with an obstacle are made during the call, and not in their turn. */
void graph_step_set_copy(struct graph_step *step, const CUDA_MEMCPY3D *copy)
{
    if (!step)
        return;

    struct internal_calls calls = internal_calls_begin(NULL);
    CUmemorytype from = place_of(copy->srcMemoryType, copy->srcHost, copy->srcDevice),
                 to = place_of(copy->dstMemoryType, copy->dstHost, copy->dstDevice);

    internal_calls_end(&calls);
    step->copy = *copy;
    step->obstacle = !from || !to ? "it copies pageable memory"
                     : from == CU_MEMORYTYPE_HOST && to == CU_MEMORYTYPE_HOST
                         ? "it copies from the host to the host"
                         : NULL;
}

void graph_step_set_fill(struct graph_step *step, const CUDA_MEMSET_NODE_PARAMS *fill)
{
    if (!step)
        return;
    step->fill = *fill;
    step->obstacle = fill->elementSize == 1 || fill->elementSize == 2 || fill->elementSize == 4
                         ? NULL
                         : NOT_DESCRIBED;
}

static struct graph_step *append(struct graph_steps *steps)
{
    if (steps->count == steps->capacity) {
        size_t capacity = max_u64(8, 2 * steps->capacity);
        struct graph_step *list = realloc(steps->list, capacity * sizeof *list);

        if (!list)
            return NULL;
        steps->list = list;
        steps->capacity = capacity;
    }
    return memset(&steps->list[steps->count++], 0, sizeof *steps->list);
}

void graph_steps_add(struct graph_steps *steps, CUgraph graph, CUgraphNode node,
                     CUgraphNode outermost, CUgraphNodeType type)
{
    CUDA_MEMSET_NODE_PARAMS fill = {0};
    CUDA_MEMCPY3D copy = {0};

    if (type == CU_GRAPH_NODE_TYPE_EMPTY || type == CU_GRAPH_NODE_TYPE_GRAPH)
        return;

    struct graph_step *step = append(steps);

    if (!step) {
        steps->obstacle = NOT_DESCRIBED;
        return;
    }
    step->type = type;
    step->node = outermost;
    step->site = graph_site_hold(graph, node);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL)
        read_kernel(step, node);
    else if (type != CU_GRAPH_NODE_TYPE_MEMCPY && type != CU_GRAPH_NODE_TYPE_MEMSET)
        step->obstacle = obstacle_of_type(type);
    else if (type == CU_GRAPH_NODE_TYPE_MEMCPY &&
             cu.cuGraphMemcpyNodeGetParams(node, &copy) == CUDA_SUCCESS)
        graph_step_set_copy(step, &copy);
    else if (type == CU_GRAPH_NODE_TYPE_MEMSET &&
             cu.cuGraphMemsetNodeGetParams(node, &fill) == CUDA_SUCCESS)
        graph_step_set_fill(step, &fill);
    else
        step->obstacle = NOT_DESCRIBED;
}

/*
 * Steps pair by their position. That is how the driver pairs them if the topologies are equal, and
 * it demands as much of a child graph.
 */
void graph_steps_update(struct graph_steps *steps, struct graph_steps *newer, CUgraphNode node)
{
    bool pairs = node || steps->topology == newer->topology;
    size_t next = 0;

    for (size_t i = 0; pairs && i < steps->count; i++) {
        struct graph_step old = steps->list[i];

        if (node && old.node != node)
            continue;
        pairs = next < newer->count && newer->list[next].type == old.type;
        if (!pairs)
            break;
        steps->list[i] = newer->list[next];
        steps->list[i].node = old.node;
        steps->list[i].disabled = old.disabled;
        newer->list[next++] = old;
    }
    if (newer->obstacle)
        steps->obstacle = newer->obstacle;
    else if (!pairs || next < newer->count)
        steps->obstacle = "it was updated from a graph whose nodes are in another order";
}

struct graph_step *graph_steps_changed(struct graph_steps *steps, CUgraphNode node)
{
    for (size_t i = 0; i < steps->count; i++)
        if (steps->list[i].node == node)
            return &steps->list[i];
    steps->obstacle = "a node inside a child graph was changed";
    return NULL;
}

void graph_steps_clear(struct graph_steps *steps)
{
    for (size_t i = 0; i < steps->count; i++) {
        definition_release(steps->list[i].site);
        if (steps->list[i].type == CU_GRAPH_NODE_TYPE_KERNEL)
            free(steps->list[i].kernel.attributes);
    }
    free(steps->list);
    *steps = (struct graph_steps){0};
}
