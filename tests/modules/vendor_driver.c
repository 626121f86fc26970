// SPDX-License-Identifier: MIT
/*
 * Preloaded behind flyrec, it gives PoCL the extensions that no runtime in Debian has, and builds
 * them from core functions. Its command buffers have the newer forms of their functions, or with
 * VENDOR_OLD_FORMS the older ones. It checks little more than the tests need.
 */
#include "../programs/extensions.h"

#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define MAX_COMMANDS 256
#define MAX_BUFFERS 16
#define INVALID_SYNC_POINT_WAIT_LIST (-1139)

static bool has_old_forms(void)
{
    return getenv("VENDOR_OLD_FORMS") != NULL;
}

/* Command buffers. Their commands run in the order of recording. */

struct command {
    cl_kernel kernel;
    size_t items;
    cl_mem from, to;
    size_t from_offset, to_offset;
    const void *from_address;
    void *to_address;
    size_t bytes;
};

struct commands {
    cl_command_queue queue;
    cl_uint count;
    struct command list[MAX_COMMANDS];
};

static void *create(cl_uint count, const cl_command_queue *queues, const void *properties,
                    cl_int *status)
{
    struct commands *commands = calloc(count, sizeof *commands);

    (void)properties;
    commands->queue = queues[0];
    if (status)
        *status = CL_SUCCESS;
    return commands;
}

static cl_int accept(void *object)
{
    return object ? CL_SUCCESS : CL_INVALID_VALUE;
}

static cl_int add(struct commands *commands, struct command command, SYNC_POINTS)
{
    for (cl_uint i = 0; i < count; i++)
        if (!waits[i] || waits[i] > commands->count)
            return INVALID_SYNC_POINT_WAIT_LIST;
    if (commands->count == MAX_COMMANDS)
        return CL_OUT_OF_RESOURCES;
    if (command.kernel)
        command.kernel = NEXT(clCloneKernel)(command.kernel, NULL);
    if (command.from)
        NEXT(clRetainMemObject)(command.from);
    if (command.to)
        NEXT(clRetainMemObject)(command.to);
    if (handle)
        *handle = &commands->list[commands->count];
    commands->list[commands->count++] = command;
    if (point)
        *point = commands->count;
    return CL_SUCCESS;
}

static cl_int release(struct commands *commands)
{
    for (struct command *each = commands->list; each < commands->list + commands->count; each++) {
        if (each->kernel)
            NEXT(clReleaseKernel)(each->kernel);
        if (each->from)
            NEXT(clReleaseMemObject)(each->from);
        if (each->to)
            NEXT(clReleaseMemObject)(each->to);
    }
    free(commands);
    return CL_SUCCESS;
}

static cl_int add_launch(void *commands, cl_command_queue queue, const void *properties,
                         cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                         const size_t *global, const size_t *local, SYNC_POINTS)
{
    (void)properties;
    if (queue || dimensions != 1 || offset || (local && *global % *local))
        return CL_INVALID_WORK_GROUP_SIZE;
    return add(commands, (struct command){.kernel = kernel, .items = *global}, count, waits, point,
               handle);
}

static cl_int old_copy(void *commands, cl_command_queue queue, cl_mem from, cl_mem to,
                       size_t from_offset, size_t to_offset, size_t bytes, SYNC_POINTS)
{
    struct command copy = {
        .from = from, .to = to, .from_offset = from_offset, .to_offset = to_offset, .bytes = bytes};

    return queue ? CL_INVALID_COMMAND_QUEUE : add(commands, copy, count, waits, point, handle);
}

static cl_int new_copy(void *commands, cl_command_queue queue, const void *properties, cl_mem from,
                       cl_mem to, size_t from_offset, size_t to_offset, size_t bytes, SYNC_POINTS)
{
    return properties ? CL_INVALID_VALUE
                      : old_copy(commands, queue, from, to, from_offset, to_offset, bytes, count,
                                 waits, point, handle);
}

static cl_int old_svm_copy(void *commands, cl_command_queue queue, void *to, const void *from,
                           size_t bytes, SYNC_POINTS)
{
    struct command copy = {.from_address = from, .to_address = to, .bytes = bytes};

    return queue ? CL_INVALID_COMMAND_QUEUE : add(commands, copy, count, waits, point, handle);
}

static cl_int new_svm_copy(void *commands, cl_command_queue queue, const void *properties, void *to,
                           const void *from, size_t bytes, SYNC_POINTS)
{
    return properties ? CL_INVALID_VALUE
                      : old_svm_copy(commands, queue, to, from, bytes, count, waits, point, handle);
}

/* No registry has this one. */
static cl_int add_clearing(void *commands, cl_mem buffer, size_t bytes)
{
    return add(commands, (struct command){.to = buffer, .bytes = bytes}, 0, NULL, NULL, NULL);
}

static cl_int run(cl_command_queue queue, const struct command *command)
{
    if (command->kernel)
        return NEXT(clEnqueueNDRangeKernel)(queue, command->kernel, 1, NULL, &command->items, NULL,
                                            0, NULL, NULL);
    if (command->from)
        return NEXT(clEnqueueCopyBuffer)(queue, command->from, command->to, command->from_offset,
                                         command->to_offset, command->bytes, 0, NULL, NULL);
    if (command->to)
        return NEXT(clEnqueueFillBuffer)(queue, command->to, &(cl_int){0}, sizeof(cl_int), 0,
                                         command->bytes, 0, NULL, NULL);
    return NEXT(clEnqueueSVMMemcpy)(queue, CL_FALSE, command->to_address, command->from_address,
                                    command->bytes, 0, NULL, NULL);
}

static cl_int enqueue(cl_uint queue_count, cl_command_queue *queues, struct commands *commands,
                      WAIT_LIST)
{
    cl_command_queue queue = queue_count ? queues[0] : commands->queue;
    cl_int status = NEXT(clEnqueueBarrierWithWaitList)(queue, count, waits, NULL);

    for (cl_uint i = 0; i < commands->count && !status; i++)
        status = run(queue, &commands->list[i]);
    return status ? status : NEXT(clEnqueueMarkerWithWaitList)(queue, 0, NULL, event);
}

static cl_int apply(const struct commands *commands, const struct update *update)
{
    struct command *command = update->command;

    if (command < commands->list || command >= commands->list + commands->count)
        return CL_INVALID_VALUE;
    for (const struct setting *each = update->arguments;
         each < update->arguments + update->argument_count; each++)
        NEXT(clSetKernelArg)(command->kernel, each->index, each->size, each->value);
    if (update->global)
        command->items = *update->global;
    return CL_SUCCESS;
}

static cl_int old_update(void *commands, const struct linked_updates *updates)
{
    return updates->count == 1 && updates->list->type == 1 ? apply(commands, &updates->list->update)
                                                           : CL_INVALID_VALUE;
}

static cl_int new_update(void *commands, cl_uint count, const cl_uint *types, const void **updates)
{
    return count == 1 && types[0] == 0 ? apply(commands, updates[0]) : CL_INVALID_VALUE;
}

static void *remap(struct commands *from, cl_bool automatic, cl_uint queue_count,
                   const cl_command_queue *queues, cl_uint count, struct command *const *handles,
                   void **new_handles, cl_int *status)
{
    struct commands *to = create(queue_count, queues, NULL, status);

    (void)automatic;
    for (cl_uint i = 0; i < from->count; i++)
        add(to, from->list[i], 0, NULL, NULL, NULL);
    for (cl_uint i = 0; i < count; i++)
        new_handles[i] = &to->list[handles[i] - from->list];
    return to;
}

EXPORT cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value,
                              size_t *size_out)
{
    const cl_name_version extensions[] = {
        {CL_MAKE_VERSION(0, 9, has_old_forms() ? 4 : 5), "cl_khr_command_buffer"},
        {CL_MAKE_VERSION(0, 9, has_old_forms() ? 1 : 2), "cl_khr_command_buffer_mutable_dispatch"},
        {CL_MAKE_VERSION(0, 9, 1), "cl_khr_command_buffer_multi_device"},
        {CL_MAKE_VERSION(1, 0, 2), "cl_ext_buffer_device_address"},
    };

    if (name == DEVICE_UPDATABLE_FIELDS) {
        *(cl_ulong *)value = FIELD_GLOBAL_SIZE | FIELD_ARGUMENTS;
        return CL_SUCCESS;
    }
    if (name == CL_DEVICE_VERSION && getenv("VENDOR_OPENCL_1_1")) {
        strncpy(value, "OpenCL 1.1 ", size);
        return CL_SUCCESS;
    }
    if (name != CL_DEVICE_EXTENSIONS_WITH_VERSION)
        return NEXT(clGetDeviceInfo)(device, name, size, value, size_out);
    if (value)
        memcpy(value, extensions, sizeof extensions);
    if (size_out)
        *size_out = sizeof extensions;
    return CL_SUCCESS;
}

/* A loader calls through an old driver's table without looking whether the entry is there. */
EXPORT cl_int clGetKernelArgInfo(cl_kernel kernel, cl_uint index, cl_kernel_arg_info name,
                                 size_t size, void *value, size_t *size_out)
{
    if (getenv("VENDOR_OPENCL_1_1"))
        abort();
    return NEXT(clGetKernelArgInfo)(kernel, index, name, size, value, size_out);
}

/* Device addresses. The high half of one says which buffer it is in. */

static cl_mem addressed[MAX_BUFFERS];
static size_t addressed_count;

EXPORT cl_mem clCreateBufferWithProperties(cl_context context, const cl_mem_properties *properties,
                                           cl_mem_flags flags, size_t size, void *host,
                                           cl_int *status)
{
    (void)properties;
    return NEXT(clCreateBuffer)(context, flags, size, host, status);
}

EXPORT cl_int clGetMemObjectInfo(cl_mem buffer, cl_mem_info name, size_t size, void *value,
                                 size_t *size_out)
{
    if (name != MEM_DEVICE_ADDRESS)
        return NEXT(clGetMemObjectInfo)(buffer, name, size, value, size_out);
    addressed[++addressed_count] = buffer;
    *(cl_ulong *)value = addressed_count << 32;
    if (size_out)
        *size_out = sizeof(cl_ulong);
    return CL_SUCCESS;
}

static cl_int set_device_pointer(cl_kernel kernel, cl_uint index, cl_ulong address)
{
    cl_buffer_region region = {.origin = (cl_uint)address, .size = sizeof(cl_int)};
    cl_mem buffer = addressed[address >> 32];

    if (region.origin)
        buffer = NEXT(clCreateSubBuffer)(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
    return NEXT(clSetKernelArg)(kernel, index, sizeof(cl_mem), &buffer);
}

/* Memory of other kinds */

static void *allocate_unified(cl_context context, const void *properties, cl_uint type, size_t size,
                              cl_int *status)
{
    *status = properties || type ? CL_INVALID_VALUE : CL_SUCCESS;
    return *status ? NULL : NEXT(clSVMAlloc)(context, 0, size, 0);
}

static cl_int free_unified(cl_context context, const void *properties, cl_ulong flags,
                           void *address)
{
    NEXT(clSVMFree)(context, address);
    return properties || flags ? CL_INVALID_VALUE : CL_SUCCESS;
}

static cl_int set_bytes(cl_command_queue queue, void *address, cl_int value, size_t bytes,
                        WAIT_LIST)
{
    return NEXT(clEnqueueSVMMemFill)(queue, address, &(char){(char)value}, 1, bytes, count, waits,
                                     event);
}

static cl_mem import_memory(cl_context context, cl_mem_flags flags, const void *properties,
                            void *memory, size_t size, cl_int *status)
{
    (void)properties;
    return NEXT(clCreateBuffer)(context, flags | CL_MEM_USE_HOST_PTR, size, memory, status);
}

/* Semaphores. Each is a user event, and so can be signalled once. */

static void *create_semaphore(cl_context context, const void *properties, cl_int *status)
{
    (void)properties;
    return NEXT(clCreateUserEvent)(context, status);
}

static cl_int wait_for_semaphores(cl_command_queue queue, cl_uint semaphore_count,
                                  const cl_event *semaphores, const void *payloads, WAIT_LIST)
{
    return payloads || count || waits
               ? CL_INVALID_VALUE
               : NEXT(clEnqueueBarrierWithWaitList)(queue, semaphore_count, semaphores, event);
}

static cl_int signal_semaphores(cl_command_queue queue, cl_uint semaphore_count,
                                const cl_event *semaphores, const void *payloads, WAIT_LIST)
{
    if (payloads || semaphore_count != 1)
        return CL_INVALID_VALUE;
    NEXT(clSetUserEventStatus)(semaphores[0], CL_COMPLETE);
    return NEXT(clEnqueueMarkerWithWaitList)(queue, count, waits, event);
}

/* It cancels nothing, but refuses any event that is not a launch's. */
static cl_int cancel(const cl_event *events, size_t count)
{
    cl_command_type type = 0;

    NEXT(clGetEventInfo)(events[count - 1], CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
    return type == CL_COMMAND_NDRANGE_KERNEL ? CL_SUCCESS : CL_INVALID_EVENT;
}

/* No registry has this one either. It can also be found by dlsym. */
EXPORT cl_int clFrobnicateVENDOR(cl_int number);

cl_int clFrobnicateVENDOR(cl_int number)
{
    return number + 1;
}

/* Nor this one. Like a real driver's, its command passes no loader, and so no layer. */
static cl_int set_words(cl_command_queue queue, cl_mem buffer, cl_uint value, size_t count)
{
    const cl_icd_dispatch *driver = *(const cl_icd_dispatch **)queue;

    return driver->clEnqueueFillBuffer(queue, buffer, &value, sizeof value, 0, count * sizeof value,
                                       0, NULL, NULL);
}

/* By which flyrec tells a driver from other libraries. */
EXPORT void *clGetExtensionFunctionAddress(const char *name)
{
    const struct {
        const char *name;
        void *function;
    } functions[] = {
        {"clCreateCommandBufferKHR", create},
        {"clFinalizeCommandBufferKHR", accept},
        {"clReleaseCommandBufferKHR", release},
        {"clEnqueueCommandBufferKHR", enqueue},
        {"clRemapCommandBufferKHR", remap},
        {"clCommandNDRangeKernelKHR", add_launch},
        {"clCommandCopyBufferKHR", has_old_forms() ? (void *)old_copy : (void *)new_copy},
        {"clCommandSVMMemcpyKHR", has_old_forms() ? (void *)old_svm_copy : (void *)new_svm_copy},
        {"clUpdateMutableCommandsKHR", has_old_forms() ? (void *)old_update : (void *)new_update},
        {"clCommandClearVENDOR", add_clearing},
        {"clFrobnicateVENDOR", clFrobnicateVENDOR},
        {"clEnqueueSetWordsVENDOR", set_words},
        {"clGetDeviceFunctionPointerINTEL", accept},
        {"clSetKernelArgDevicePointerEXT", set_device_pointer},
        {"clSVMAllocWithPropertiesKHR", allocate_unified},
        {"clSVMFreeWithPropertiesKHR", free_unified},
        {"clEnqueueMemsetINTEL", set_bytes},
        {"clImportMemoryARM", import_memory},
        {"clSVMAllocARM", NEXT(clSVMAlloc)},
        {"clSVMFreeARM", NEXT(clSVMFree)},
        {"clEnqueueSVMMemcpyARM", NEXT(clEnqueueSVMMemcpy)},
        {"clSetKernelArgSVMPointerARM", NEXT(clSetKernelArgSVMPointer)},
        {"clCreateSemaphoreWithPropertiesKHR", create_semaphore},
        {"clEnqueueWaitSemaphoresKHR", wait_for_semaphores},
        {"clEnqueueSignalSemaphoresKHR", signal_semaphores},
        {"clCancelCommandsIMG", cancel},
        /* Some drivers give out core functions too, which are not the loader's. */
        {"clRetainContext", accept},
        {"clRetainDevice", accept},
        {"clRetainEvent", accept},
        {"clRetainKernel", accept},
        {"clRetainProgram", accept},
        {"clRetainSampler", accept},
    };

    for (size_t i = 0; i < sizeof functions / sizeof functions[0]; i++)
        if (strcmp(functions[i].name, name) == 0)
            return functions[i].function;
    return NULL;
}

EXPORT void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name)
{
    return platform ? clGetExtensionFunctionAddress(name) : NULL;
}
