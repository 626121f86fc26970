// SPDX-License-Identifier: MIT
/* The allocation and freeing of memory that is used by address: SVM, and Intel's USM. */
#include "inproc/tracer/opencl/pending_reads.h"
#include "inproc/tracer/sites/sites.h"
#include "shared/settings/selection.h"

#include <inttypes.h>
#include <stdlib.h>

static bool is_call_of(const struct call *call, enum function_index function)
{
    return call->function == &functions[function];
}

/* The driver's own function of that name, or NULL. */
static void *extension_function(const struct route *route, cl_context context, const char *name)
{
    const struct device *device = device_of_context(route, context);

    return device ? REAL(route, clGetExtensionFunctionAddressForPlatform)(device->platform, name)
                  : NULL;
}

/* The function that copies from what the call allocates, or NULL. */
static void *reader_for(const struct call *call)
{
    if (is_call_of(call, FN_clSVMAlloc) || is_call_of(call, FN_clSVMAllocWithPropertiesKHR))
        return call->route->real[FN_clEnqueueSVMMemcpy];
    return extension_function(call->route, *(cl_context *)call->args,
                              is_call_of(call, FN_clSVMAllocARM) ? "clEnqueueSVMMemcpyARM"
                                                                 : "clEnqueueMemcpyINTEL");
}

void on_allocate_shared(struct call *call)
{
    /* Make any deferred frees first, so that their memory is available. */
    watch_run_deferred();
    call_forward(call);

    void *address = (void *)call->result;

    if (!address) {
        /* clSVMAlloc returns no status, but the trace should show its failure. */
        call->status = call->status ? call->status : CL_MEM_OBJECT_ALLOCATION_FAILURE;
        if (call->recorded)
            memory_record_failed_allocation(call->caller);
        return;
    }

    struct memory *memory =
        memory_start(object_create(KIND_MEMORY, address), address, MEMORY_SHARED);

    if (!memory)
        return;
    memory->bytes = argument_named(call, "size");
    memory->host_storage = (struct span){address, memory->bytes};
    memory->reader = reader_for(call);
    if (is_call_of(call, FN_clSVMAlloc) || is_call_of(call, FN_clSVMAllocARM)) {
        memory->flags = ARGS(call, clSVMAlloc)->flags;
        /* Only a coarse-grained allocation has to be mapped before the host writes it. */
        memory->in_host_memory = memory->flags & CL_MEM_SVM_FINE_GRAIN_BUFFER;
    } else {
        memory->in_host_memory = !is_call_of(call, FN_clDeviceMemAllocINTEL);
    }
    if (session_inspects && memory->in_host_memory)
        memory_assume_written(memory);
    ranges_add(&shared_allocations,
               (struct range){.start = address, .bytes = memory->bytes, .memory = memory});
    if (call->recorded)
        memory_record_allocation(memory, site_of(call->caller));
}

static void forget_shared(const struct call *call, const void *address)
{
    struct range range;

    if (!ranges_remove(&shared_allocations, address, &range)) {
        const struct object *freed = object_find(KIND_MEMORY, address);

        if (freed && object_is_stale(freed) && call->recorded)
            object_record_stale_use(KIND_MEMORY, freed->number, call->caller);
        return;
    }

    struct release_event event =
        memory_release_event(range.memory, call->recorded ? site_of(call->caller) : 0);

    object_add_references(object_find(KIND_MEMORY, address), -1);
    if (call->recorded)
        memory_record_release(&event);
}

/* The whole allocation that begins at the address; of size 0 if none is known. */
static struct span allocation_at(const void *address)
{
    struct range range;
    bool found = ranges_find(&shared_allocations, address, &range) && range.start == address;

    return (struct span){address, found ? range.bytes : 0};
}

/* Where all calls are recorded, `check` and the live view find this, with the command and the line.
 */
static void warn_of_early_free(const struct call *call, const void *address)
{
    static bool warned;

    /* Relaxed: it guards no data. */
    if (call->recorded && !__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED) &&
        selection_leaves_calls_out(&session_settings))
        session_warn(OBJECT_NONE,
                     "%s frees buffer #%" PRId64 " before a command that uses it has ended",
                     call->function->name, object_number(KIND_MEMORY, address));
}

/* If flyrec is still reading, `release` frees the memory later. With NULL, it is freed now. */
static void free_shared(struct call *call, cl_context context, void *address,
                        clSVMFree_real *release)
{
    struct span memory = allocation_at(session_has_read_back && release ? address : NULL);
    enum pending_read_state reads =
        memory.size && object_find(KIND_CONTEXT, context) ? pending_reads_of(memory) : READS_NONE;

    if (reads == READS_PENDING_WITH_COMMAND)
        warn_of_early_free(call, address);
    forget_shared(call, address);
    if (reads == READS_NONE)
        call_forward(call);
    else
        pending_reads_defer_free(call->route, release, context, memory);
}

/* All such functions take a context and an address. clMemBlockingFreeINTEL waits by itself. */
void on_free_shared(struct call *call)
{
    const struct clSVMFree_args *args = call->args;

    free_shared(call, args->context, args->svm_pointer,
                is_call_of(call, FN_clMemBlockingFreeINTEL) ? NULL : (clSVMFree_real *)call->real);
}

/* The extension defines no property and no flag for it, so it does what clSVMFree does. */
void on_free_with_properties(struct call *call)
{
    const struct clSVMFreeWithPropertiesKHR_args *args = call->args;

    free_shared(call, args->context, args->ptr, REAL(call->route, clSVMFree));
}

/*
 * A clEnqueueSVMFree that may run before flyrec's reads in another queue. The runtime is given a
 * free function that frees nothing; flyrec frees the memory when the command and the reads end.
 */
struct queued_free {
    struct substitute substitute;
    const struct route *route;
    struct clEnqueueSVMFree_args *args; /* only until the call has been made */
    void *programs_data;
    clSVMFree_real *release;
    cl_context context; /* with a reference */
    bool has_run;
    size_t count;
    struct span allocations[];
};

static void note_run(cl_command_queue queue, cl_uint count, void **pointers, void *data)
{
    (void)queue;
    (void)count;
    (void)pointers;
    ((struct queued_free *)data)->has_run = true;
}

static void install(struct substitute *substitute)
{
    struct queued_free *queued = (struct queued_free *)substitute;

    queued->args->pfn_free_func = note_run;
    queued->args->user_data = queued;
}

static bool restore(struct substitute *substitute, cl_int status)
{
    struct queued_free *queued = (struct queued_free *)substitute;

    (void)status;
    queued->args->pfn_free_func = NULL;
    queued->args->user_data = queued->programs_data;
    return false;
}

static void free_queued(struct completion_callback *callback)
{
    struct queued_free *queued = (struct queued_free *)callback;
    const struct route *route = queued->route;
    struct call_context outer = call_own_begin(route);

    for (size_t i = 0; queued->has_run && i < queued->count; i++)
        if (queued->allocations[i].data)
            pending_reads_defer_free(route, queued->release, queued->context,
                                     queued->allocations[i]);
    REAL(route, clReleaseContext)(queued->context);
    free(queued);
    call_context = outer;
}

/* NULL if flyrec is reading none of the allocations, so that the runtime may free them. */
static struct substitute *take_over_free(const struct call *call)
{
    const struct route *route = call->route;
    struct clEnqueueSVMFree_args *args = call->args;
    size_t count = args->svm_pointers ? args->num_svm_pointers : 0;
    struct queued_free *queued = malloc(sizeof *queued + count * sizeof(struct span));
    bool is_read = false;

    if (!queued)
        return NULL;
    *queued = (struct queued_free){
        .substitute = {.callback.deferred = free_queued, .install = install, .restore = restore},
        .route = route,
        .args = args,
        .programs_data = args->user_data,
        .count = count};
    for (size_t i = 0; i < count; i++) {
        queued->allocations[i] = allocation_at(args->svm_pointers[i]);
        is_read |= pending_reads_of(queued->allocations[i]) != READS_NONE;
    }
    if (is_read && REAL(route, clGetCommandQueueInfo)(args->command_queue, CL_QUEUE_CONTEXT,
                                                      sizeof(cl_context), &queued->context,
                                                      NULL) == CL_SUCCESS)
        queued->release = is_call_of(call, FN_clEnqueueSVMFreeARM)
                              ? extension_function(route, queued->context, "clSVMFreeARM")
                              : route->real[FN_clSVMFree];
    if (!queued->release) {
        free(queued);
        return NULL;
    }
    REAL(route, clRetainContext)(queued->context);
    return &queued->substitute;
}

void on_enqueue_free_shared(struct call *call)
{
    struct clEnqueueSVMFree_args *args = call->args;
    /* A program that passes its own free function decides itself whether they are freed. */
    bool frees = !args->pfn_free_func;
    struct opencl_command command;

    command_begin(&command, call, args->command_queue);
    command_record(&command, COMMAND_OTHER);
    if (session_has_read_back && frees && command.queue)
        command.substitute = take_over_free(call);
    command_run(&command);
    for (size_t i = 0; call->status == CL_SUCCESS && frees && i < args->num_svm_pointers; i++)
        forget_shared(call, args->svm_pointers[i]);
}
