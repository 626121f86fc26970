// SPDX-License-Identifier: MIT
/*
 * --unroll-graphs: runs a graph's steps in the stream of its launch, as calls inside the program's
 * cuGraphLaunch. They pass through the usual handlers, so every option applies to them.
 */
#pragma once

#include "inproc/tracer/cuda/graph_steps.h"
#include "inproc/tracer/cuda/launch.h"

/* An executable graph. All zero is empty. */
struct graph_instance {
    struct launch_params *kernels; /* their packed arguments are on the heap */
    size_t count, capacity;
    /* Only under --unroll-graphs: */
    struct graph_steps steps;
    bool uses_priorities;    /* those of its nodes, and not the stream's */
    const char *last_notice; /* the obstacle that the user has been told of */
    CUevent last_end;        /* of its last launch; NULL until it is first unrolled */
    const struct cuda_stream *last_stream;
    int64_t last_stream_number; /* the struct may have passed to another stream */
};

/* Notes the flags of an instance that has just been made. */
void graph_unroll_prepare(struct graph_instance *instance, CUgraphExec handle);

/* Leaves all graphs whole from now on. `obstacle` is a clause that is never freed. */
void graph_unroll_forbid(const char *obstacle);

/* Handles cuGraphLaunch: node by node, or else whole and with a notice. */
void graph_unroll_launch(struct call *call, struct graph_instance *instance, CUstream stream);
