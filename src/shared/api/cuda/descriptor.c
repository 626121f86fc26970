// SPDX-License-Identifier: MIT
#include "shared/api/api.h"
#include "shared/api/cuda/parameters.h"

// clang-format off

static const struct api_function functions[] = {
#define CUDA(name, suffix, since, per_thread, class, meaning, handler, ...) \
    API_FUNCTION(name, CLASS_##class, meaning, __VA_ARGS__)
#include "shared/api/cuda/functions.def"
};

static const struct named_value statuses[] = {
    {0, "CUDA_SUCCESS"},
#define CUDA_ERROR(name, value) {value, "CUDA_ERROR_" #name},
#include "shared/api/cuda/errors.def"
    {0, NULL},
};

#define CHECK_DRIVER "nvidia-smi shows whether there is a driver and a device"
#define ORDER_STREAMS "call cudaEventRecord after the first, and cudaStreamWaitEvent before the second"

const struct api cuda_api = {
    .id = API_CUDA,
    .name = "CUDA",
    .system = "cuda",
    .functions = functions,
    .function_count = COUNT_OF(functions),
    .usual_launch = "cuLaunchKernel",
    .styles = (const struct style[]){{"CUresult", STYLE_NAMED, 4, statuses}, {NULL}},
    .statuses = {
        .style = "CUresult",
        .names = statuses,
        .not_ready = CUDA_ERROR_NOT_READY,
        .no_driver = CUDA_ERROR_STUB_LIBRARY,
        .out_of_memory = {CUDA_ERROR_OUT_OF_MEMORY},
    },
    .rules = {
        .has_implicit_order = true,
        .keeps_call_order = true,
        .completions_are_polled = true,
        .stages_transfers = true,
        .passes_addresses = true,
        .may_hide_arguments = true,
        .needs_whole_groups = true,
        .is_precompiled = true,
    },
    .nouns = {
        .objects = {[KIND_QUEUE] = "stream", [KIND_PROGRAM] = "module", [KIND_BATCH] = "executable-graph"},
        .queue = "stream",
        .batch = "graph",
        .batch_in_text = "graph",
        .allocation = "allocation",
    },
    .advice = {
        .check_driver = CHECK_DRIVER,
        .check_setup = CHECK_DRIVER "; check CUDA_VISIBLE_DEVICES too",
        .add_trace_points = "include <flyrec/device.h>, and compile with -DFLYREC_DEVICE_TRACE",
        .order_in_one_queue = ORDER_STREAMS,
        .order_across_queues = ORDER_STREAMS,
        .avoid_pageable_copy = "use pinned host memory, from cudaMallocHost or cudaHostRegister",
        .unblock_transfer = "use pinned host memory, from cudaMallocHost or cudaHostRegister",
        .unblock_launch = "look for a setting that makes launches block, such as CUDA_LAUNCH_BLOCKING",
        .await_command = "call cudaStreamSynchronize, or cudaEventSynchronize on a later event,",
        .foreign_pointer = "it points to memory that CUDA did not allocate",
        .uncaptured_allocation = "an allocation that no argument points to",
        .find_kernel_in_batch = "--unroll-graphs shows how far it gets",
        .options_need_source = "CUDA's code is captured compiled, so --build-options needs --source",
    },
    .command_flags = COMMAND_STREAM_KINDS,
    .platform = "CUDA",
    .variables = "CUDA_ CUBLAS_ NVIDIA_VISIBLE_ NVIDIA_TF32_ PYTORCH_ALLOC_ PYTORCH_CUDA_ PYTORCH_NO_CUDA_",
};
