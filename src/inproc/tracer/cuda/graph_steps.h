// SPDX-License-Identifier: MIT
/*
 * What --unroll-graphs knows of an executable graph: its nodes as steps, each after all that it
 * depends on, with their parameters as last updated. Child graphs are flattened.
 */
#pragma once

#include "inproc/tracer/cuda/api.h"
#include "inproc/tracer/objects/definitions.h"

#define NOT_DESCRIBED "its nodes could not all be read"

struct graph_step {
    CUgraphNodeType type;
    CUgraphNode node;        /* its own, or that of the child graph which it is in */
    struct definition *site; /* where it was recorded; held, or NULL */
    const char *obstacle;    /* why it cannot run by itself, as a clause about the graph; or NULL */
    bool disabled;
    union {
        /* The n-th such step runs the graph's n-th kernel, which has the rest. */
        struct {
            CUcontext context;
            CUlaunchAttribute *attributes; /* on the heap; a priority is the last */
            unsigned attribute_count;
        } kernel;
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS fill;
    };
};

/* All zero is empty. */
struct graph_steps {
    struct graph_step *list;
    size_t count, capacity;
    uint64_t topology;    /* see graph_nodes_in_order() */
    const char *obstacle; /* one that no update removes, or NULL */
};

/* Whether anything below is needed. */
static inline bool graphs_are_unrolled(void)
{
    return session_settings.unroll_graphs;
}

/* Appends the step of a node of `graph`, unless it is empty or holds a child graph. */
void graph_steps_add(struct graph_steps *steps, CUgraph graph, CUgraphNode node,
                     CUgraphNode outermost, CUgraphNodeType type);

/* Takes the parameters of `newer` for all steps, or for those in the child graph of `node`. */
void graph_steps_update(struct graph_steps *steps, struct graph_steps *newer, CUgraphNode node);

/* The step that the driver has just changed. If it is not known, that is an obstacle: NULL. */
struct graph_step *graph_steps_changed(struct graph_steps *steps, CUgraphNode node);

/* Both accept a NULL step. */
void graph_step_set_copy(struct graph_step *step, const CUDA_MEMCPY3D *copy);
void graph_step_set_fill(struct graph_step *step, const CUDA_MEMSET_NODE_PARAMS *fill);

void graph_steps_clear(struct graph_steps *steps);
