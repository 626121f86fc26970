// SPDX-License-Identifier: MIT
/* Tracks the kernels of executable graphs. The driver shows them only in the source graph. */
#include "inproc/tracer/cuda/allocations.h"
#include "inproc/tracer/cuda/graph_order.h"
#include "inproc/tracer/cuda/graph_sites.h"
#include "inproc/tracer/cuda/graph_unroll.h"
#include "inproc/tracer/cuda/internal_calls.h"

#include <stdlib.h>

static void set_kernel(struct launch_params *held, const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    struct given_arguments given = arguments_given(parameters->kernelParams, parameters->extra);
    const struct cuda_module *module;
    /* The first version of the struct has no `kern`, but always has `func`. */
    CUfunction function = parameters->func ? parameters->func : (CUfunction)parameters->kern;
    const struct cuda_layout *layout = layout_of(function, &module);
    char *packed = layout ? calloc(1, layout->bytes + 1) : NULL;
    size_t bytes = !packed             ? 0
                   : given.packed.data ? min_u64(given.packed.size, layout->bytes)
                                       : layout->bytes;

    if (packed && given.packed.data)
        memcpy(packed, given.packed.data, bytes);
    for (size_t i = 0; packed && given.each && i < layout->signature->count; i++)
        if (argument_bytes(&given, layout, i))
            memcpy(packed + layout->slots[i].offset, argument_bytes(&given, layout, i),
                   layout->slots[i].size);
    free((void *)held->arguments.packed.data);
    held->layout = packed ? layout : NULL;
    /* The reference is never released, since these structs are copied freely. */
    signature_hold(packed ? layout->signature : NULL);
    held->function = function;
    held->shape = SHAPE_OF(parameters);
    held->arguments.packed = (struct span){packed, bytes};
}

static void add_kernel(struct graph_instance *instance, CUgraph graph, CUgraphNode node,
                       CUgraphNode outermost)
{
    CUDA_KERNEL_NODE_PARAMS parameters = {0};

    if (instance->count == instance->capacity) {
        size_t capacity = max_u64(8, 2 * instance->capacity);
        struct launch_params *kernels = realloc(instance->kernels, capacity * sizeof *kernels);

        if (!kernels) {
            instance->steps.obstacle = NOT_DESCRIBED;
            return;
        }
        instance->kernels = kernels;
        instance->capacity = capacity;
    }

    struct launch_params *held = &instance->kernels[instance->count++];

    *held = (struct launch_params){.node = outermost, .site = graph_site_hold(graph, node)};
    if (cu.cuGraphKernelNodeGetParams(node, &parameters) == CUDA_SUCCESS)
        set_kernel(held, &parameters);
}

/* For a child graph, `outermost` is its node in the top graph; otherwise NULL. */
static void add_graph(struct graph_instance *instance, CUgraph graph, CUgraphNode outermost)
{
    size_t count;
    uint64_t topology;
    CUgraphNode *nodes = graph_nodes_in_order(graph, &count, &topology);

    instance->steps.topology = hash_number(instance->steps.topology, topology);
    if (!topology)
        instance->steps.obstacle = NOT_DESCRIBED;
    for (size_t i = 0; i < count; i++) {
        CUDA_MEM_ALLOC_NODE_PARAMS allocation;
        CUgraphNodeType type;
        CUgraph child = NULL;

        if (cu.cuGraphNodeGetType(nodes[i], &type) != CUDA_SUCCESS ||
            (type == CU_GRAPH_NODE_TYPE_GRAPH &&
             cu.cuGraphChildGraphNodeGetGraph(nodes[i], &child) != CUDA_SUCCESS)) {
            instance->steps.obstacle = NOT_DESCRIBED;
            continue;
        }
        if (graphs_are_unrolled())
            graph_steps_add(&instance->steps, graph, nodes[i], outermost ? outermost : nodes[i],
                            type);
        if (type == CU_GRAPH_NODE_TYPE_KERNEL)
            add_kernel(instance, graph, nodes[i], outermost ? outermost : nodes[i]);
        else if (type == CU_GRAPH_NODE_TYPE_GRAPH)
            add_graph(instance, child, outermost ? outermost : nodes[i]);
        else if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
                 cu.cuGraphMemAllocNodeGetParams(nodes[i], &allocation) == CUDA_SUCCESS)
            allocation_borrow(allocation.dptr, allocation.bytesize, "of a graph", NULL);
        else if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
            session_warn(OBJECT_NONE, "the graph has a conditional node, whose kernels are not "
                                      "shown: only the device knows whether they run");
    }
    free(nodes);
}

static struct graph_instance read_graph(CUgraph graph)
{
    struct internal_calls calls = internal_calls_begin(NULL);
    struct graph_instance instance = {0};

    add_graph(&instance, graph, NULL);
    internal_calls_end(&calls);
    return instance;
}

static void clear(struct graph_instance *instance)
{
    for (size_t i = 0; i < instance->count; i++) {
        free((void *)instance->kernels[i].arguments.packed.data);
        definition_release(instance->kernels[i].site);
    }
    free(instance->kernels);
    graph_steps_clear(&instance->steps);
    *instance = (struct graph_instance){0};
}

void cuda_on_instantiate(struct call *call)
{
    struct graph_instance *instance = cuda_claim_state(cuda_create(call), sizeof *instance);

    if (instance) {
        clear(instance);
        *instance = read_graph(ARGS(call, cuGraphInstantiate)->hGraph);
    }
    if (instance && graphs_are_unrolled())
        graph_unroll_prepare(instance, cuda_result(call));
}

/* Makes the call, and returns the executable graph that it has changed; NULL if it fails. */
static struct graph_instance *change(struct call *call)
{
    return cuda_forward(call) ? cuda_live_state(KIND_BATCH, *(CUgraphExec *)call->args) : NULL;
}

/* `graph` has the topology of what it replaces: the whole, or the child graph of `node`. */
static void update(struct graph_instance *instance, CUgraph graph, CUgraphNode node)
{
    struct graph_instance newer = read_graph(graph);

    for (size_t i = 0, next = 0; i < instance->count && next < newer.count; i++) {
        struct launch_params old = instance->kernels[i];

        if (node && old.node != node)
            continue;
        instance->kernels[i] = newer.kernels[next];
        instance->kernels[i].node = old.node;
        instance->kernels[i].disabled = old.disabled;
        newer.kernels[next++] = old;
    }
    graph_steps_update(&instance->steps, &newer.steps, node);
    clear(&newer);
}

/* Accepts the NULL of a change that has failed. The result is NULL unless graphs are unrolled. */
static struct graph_step *changed_step(struct graph_instance *instance, CUgraphNode node)
{
    return instance ? graph_steps_changed(&instance->steps, node) : NULL;
}

static void update_kernel(struct graph_instance *instance, CUgraphNode node,
                          const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    changed_step(instance, node);
    for (size_t i = 0; instance && i < instance->count; i++)
        if (instance->kernels[i].node == node)
            set_kernel(&instance->kernels[i], parameters);
}

void cuda_on_update_graph(struct call *call)
{
    struct graph_instance *instance = change(call);

    if (instance)
        update(instance, ARGS(call, cuGraphExecUpdate)->hGraph, NULL);
}

void cuda_on_update_child_node(struct call *call)
{
    const struct cuGraphExecChildGraphNodeSetParams_args *args = call->args;
    struct graph_instance *instance = change(call);

    if (instance)
        update(instance, args->childGraph, args->hNode);
}

void cuda_on_update_kernel_node(struct call *call)
{
    const struct cuGraphExecKernelNodeSetParams_v2_args *args = call->args;

    update_kernel(change(call), args->hNode, args->nodeParams);
}

void cuda_on_update_copy_node(struct call *call)
{
    const struct cuGraphExecMemcpyNodeSetParams_args *args = call->args;

    graph_step_set_copy(changed_step(change(call), args->hNode), args->copyParams);
}

void cuda_on_update_fill_node(struct call *call)
{
    const struct cuGraphExecMemsetNodeSetParams_args *args = call->args;

    graph_step_set_fill(changed_step(change(call), args->hNode), args->memsetParams);
}

void cuda_on_update_node(struct call *call)
{
    const struct cuGraphExecNodeSetParams_args *args = call->args;
    struct graph_instance *instance = change(call);

    if (instance && args->nodeParams->type == CU_GRAPH_NODE_TYPE_KERNEL)
        update_kernel(instance, args->hNode,
                      (const CUDA_KERNEL_NODE_PARAMS *)&args->nodeParams->kernel);
    else if (instance && args->nodeParams->type == CU_GRAPH_NODE_TYPE_GRAPH)
        update(instance, args->nodeParams->graph.graph, args->hNode);
    else if (instance && args->nodeParams->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        graph_step_set_copy(changed_step(instance, args->hNode),
                            &args->nodeParams->memcpy.copyParams);
    else if (instance && args->nodeParams->type == CU_GRAPH_NODE_TYPE_MEMSET)
        graph_step_set_fill(changed_step(instance, args->hNode),
                            (const CUDA_MEMSET_NODE_PARAMS *)&args->nodeParams->memset);
}

void cuda_on_enable_node(struct call *call)
{
    const struct cuGraphNodeSetEnabled_args *args = call->args;
    struct graph_instance *instance = change(call);
    struct graph_step *step = changed_step(instance, args->hNode);

    if (step)
        step->disabled = !args->isEnabled;
    for (size_t i = 0; instance && i < instance->count; i++)
        if (instance->kernels[i].node == args->hNode)
            instance->kernels[i].disabled = !args->isEnabled;
}

void cuda_on_launch_graph(struct call *call)
{
    const struct cuGraphLaunch_args *args = call->args;
    struct graph_instance *instance = cuda_live_state(KIND_BATCH, args->hGraphExec);

    if (instance && graphs_are_unrolled())
        graph_unroll_launch(call, instance, args->hStream);
    else
        launch_together(call, args->hStream, instance ? instance->kernels : NULL,
                        instance ? instance->count : 0);
}

/* Clear before the call: after it, another thread's new graph may get the same handle. */
void cuda_on_destroy_instance(struct call *call)
{
    struct graph_instance *instance = cuda_live_state(KIND_BATCH, *(CUgraphExec *)call->args);

    if (instance)
        clear(instance);
    cuda_destroy(call);
}
