// SPDX-License-Identifier: MIT
/* Records which elements each new kernel touches, where its source shows that. */
#include "shared/code/source/indexing.h"

#include "inproc/tracer/opencl/command.h"
#include "inproc/tracer/opencl/program.h"

#include <stdlib.h>

#define REMEMBERED 1024

/* Each kernel costs a reading of the whole source, so a program's later kernels stay unknown. */
#define PROGRAM_BUDGET_BYTES (2u << 20)
#define LEAST_COST_BYTES (16u << 10)

/* Many libraries create a kernel for each launch, so a signature is scanned only when it is new. */
static bool is_new(const struct signature *signature)
{
    static uint32_t scanned[REMEMBERED];

    /* Relaxed: it guards no data, and a second scan does no harm. */
    return __atomic_exchange_n(&scanned[signature->id % REMEMBERED], signature->id,
                               __ATOMIC_RELAXED) != signature->id;
}

/* `*source` starts as NULL, and is fetched when first needed. */
static void record_indexing(const struct call *call, cl_program handle, cl_kernel created,
                            char **source)
{
    struct program *program = object_live_state(KIND_PROGRAM, handle);
    const struct kernel *kernel = object_live_state(KIND_KERNEL, created);
    const struct signature *signature = kernel ? kernel->signature : NULL;

    if (!call->recorded || !program || !signature || !signature->count || !is_new(signature))
        return;
    /* Relaxed, here and below: the count guards no data. */
    if (__atomic_load_n(&program->indexing_cost, __ATOMIC_RELAXED) >= PROGRAM_BUDGET_BYTES)
        return;
    *source = *source ? *source : program_source(call->route, handle);
    __atomic_fetch_add(&program->indexing_cost,
                       max_u64(*source ? strlen(*source) : 0, LEAST_COST_BYTES), __ATOMIC_RELAXED);

    uint8_t *indexing = *source ? malloc(signature->count) : NULL;

    if (indexing &&
        source_indexing(*source, program->options ? program->options : "", signature->name,
                        signature->parameters, signature->count, indexing))
        record_event(&indexing_schema, clock_now(),
                     &(struct indexing_event){.signature = signature->id,
                                              .parameters = {indexing, signature->count}});
    free(indexing);
}

void on_create_and_scan_kernel(struct call *call)
{
    char *source = NULL;

    on_create_kernel(call);
    if (call->created)
        record_indexing(call, ARGS(call, clCreateKernel)->program, (cl_kernel)call->result,
                        &source);
    free(source);
}

void on_create_and_scan_kernels(struct call *call)
{
    const struct clCreateKernelsInProgram_args *args = call->args;
    char *source = NULL;

    on_create_kernels(call);
    for (size_t i = 0; args->kernels && i < min_u64(call->result_count, args->num_kernels); i++)
        record_indexing(call, args->program, args->kernels[i], &source);
    free(source);
}
