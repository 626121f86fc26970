// SPDX-License-Identifier: MIT
/* Command buffers. Each scenario prints what it has computed, and the sync points that it got. */
#include "extensions.h"
#include "scenario.h"

#include <sys/mman.h>

#define ITEMS 4
#define BYTES (ITEMS * sizeof(cl_int))
#define ADD "kernel void add(global int *x, int n) { x[get_global_id(0)] += n; }"

static const cl_int digits[ITEMS] = {1, 2, 3, 4};

static cl_version version_of(const char *extension)
{
    static cl_name_version list[256];

    if (has_opencl_2())
        clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS_WITH_VERSION, sizeof list, list, NULL);
    for (const cl_name_version *each = list; each->version; each++)
        if (strcmp(each->name, extension) == 0)
            return each->version;
    return 0;
}

static void need(const char *extension)
{
    if (!version_of(extension)) {
        printf("the runtime has no %s\n", extension);
        exit(EXIT_SKIP);
    }
}

static void *function(const char *name)
{
    void *found = clGetExtensionFunctionAddressForPlatform(platform, name);

    REQUIRE(found);
    return found;
}

static void *create_on(cl_command_queue on, cl_ulong flags)
{
    void *(*create)(cl_uint, const cl_command_queue *, const cl_ulong *, cl_int *) =
        function("clCreateCommandBufferKHR");
    cl_int status;
    void *commands = create(1, &on, flags ? (cl_ulong[]){BUFFER_FLAGS, flags, 0} : NULL, &status);

    CHECK(status);
    return commands;
}

static void *start(cl_ulong flags)
{
    set_up();
    need(flags & BUFFER_MUTABLE ? "cl_khr_command_buffer_mutable_dispatch"
                                : "cl_khr_command_buffer");
    return create_on(queue, flags);
}

static cl_kernel adder(cl_mem buffer, cl_int amount)
{
    cl_kernel kernel = kernel_from(ADD, "add");

    if (buffer)
        SET(kernel, 0, buffer);
    SET(kernel, 1, amount);
    return kernel;
}

static cl_int try_launch(void *commands, const cl_ulong *properties, cl_kernel kernel, size_t items,
                         size_t group, SYNC_POINTS)
{
    cl_int (*add)(void *, cl_command_queue, const cl_ulong *, cl_kernel, cl_uint, const size_t *,
                  const size_t *, const size_t *, SYNC_POINTS) =
        function("clCommandNDRangeKernelKHR");

    return add(commands, NULL, properties, kernel, 1, NULL, &items, &group, count, waits, point,
               handle);
}

/* Intel's runtime begins with another number in each run. */
static void print_point(cl_uint point)
{
    static cl_uint first;

    first = first ? first : point;
    printf("sync point +%u\n", point - first);
}

/* Behind the sync point `after`, unless that is 0. */
static cl_uint add_launch(void *commands, cl_kernel kernel, cl_uint after)
{
    cl_uint point;

    CHECK(try_launch(commands, NULL, kernel, ITEMS, 1, after != 0, after ? &after : NULL, &point,
                     NULL));
    print_point(point);
    return point;
}

static cl_uint add_copy(void *commands, cl_mem from, cl_mem to, cl_uint after)
{
    void *copy = function("clCommandCopyBufferKHR");
    cl_int (*old)(void *, cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, SYNC_POINTS) =
        copy;
    cl_int (*new)(void *, cl_command_queue, const void *, cl_mem, cl_mem, size_t, size_t, size_t,
                  SYNC_POINTS) = copy;
    cl_uint point;

    CHECK(version_of("cl_khr_command_buffer") >= CL_MAKE_VERSION(0, 9, 5)
              ? new (commands, NULL, NULL, from, to, 0, 0, BYTES, 1, &after, &point, NULL)
              : old(commands, NULL, from, to, 0, 0, BYTES, 1, &after, &point, NULL));
    print_point(point);
    return point;
}

static void finalize(void *commands)
{
    CHECK(((cl_int(*)(void *))function("clFinalizeCommandBufferKHR"))(commands));
}

static void release(void *commands)
{
    CHECK(((cl_int(*)(void *))function("clReleaseCommandBufferKHR"))(commands));
}

static cl_int try_enqueue(void *commands, cl_event wait)
{
    cl_int (*enqueue)(cl_uint, cl_command_queue *, void *, WAIT_LIST) =
        function("clEnqueueCommandBufferKHR");

    return enqueue(0, NULL, commands, wait != NULL, wait ? &wait : NULL, NULL);
}

static void run_on(cl_command_queue on, void *commands)
{
    CHECK(try_enqueue(commands, NULL));
    CHECK(clFinish(on));
}

static void print(cl_mem buffer)
{
    cl_int values[ITEMS];

    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
    printf("%d %d %d %d\n", values[0], values[1], values[2], values[3]);
}

/* Only the copy writes `second`. With a parameter, only the command buffer holds `first`. */
static void chain(void)
{
    void *commands = start(0);
    cl_mem first = buffer_of(0, BYTES, digits), second = buffer_of(0, BYTES, NULL);
    cl_uint point = add_launch(commands, adder(first, 10), 0);

    add_launch(commands, adder(second, 100), add_copy(commands, first, second, point));
    finalize(commands);
    if (parameter)
        CHECK(clReleaseMemObject(first));
    run_on(queue, commands);
    run_on(queue, commands);
    print(second);
    release(commands);
}

static void parts(void)
{
    void *commands = start(0);
    static cl_int numbers[1024];

    for (int i = 0; i < 1024; i++)
        numbers[i] = i;

    cl_mem part =
        clCreateSubBuffer(buffer_of(0, sizeof numbers, numbers), 0, CL_BUFFER_CREATE_TYPE_REGION,
                          &(cl_buffer_region){.origin = 2048, .size = BYTES}, NULL);
    cl_mem image = image_of(2, 1, (cl_uchar[]){1, 2, 3, 4, 5, 6, 7, 8});
    cl_kernel kernel =
        kernel_from("kernel void take(global int *x, read_only image2d_t image)"
                    "{ x[get_global_id(0)] += read_imageui(image, (int2)(1, 0)).x; }",
                    "take");

    SET(kernel, 0, part);
    SET(kernel, 1, image);
    add_launch(commands, kernel, 0);
    finalize(commands);
    run_on(queue, commands);
    print(part);
}

/* Arguments that flyrec cannot copy as it does a plain buffer. */
static void awkward(void)
{
    void *commands = start(0);
    const cl_image_format format = {CL_R, CL_SIGNED_INT32};
    cl_mem hidden = buffer_of(CL_MEM_HOST_NO_ACCESS, BYTES, digits),
           sums = buffer_of(0, BYTES, digits);
    cl_mem backing = buffer_of(0, BYTES, digits);
    cl_mem view = clCreateImage(context, CL_MEM_READ_ONLY, &format,
                                &(cl_image_desc){.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER,
                                                 .image_width = ITEMS,
                                                 .buffer = backing},
                                NULL, NULL);
    cl_mem layers = clCreateImage(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &format,
                                  &(cl_image_desc){.image_type = CL_MEM_OBJECT_IMAGE2D_ARRAY,
                                                   .image_width = 2,
                                                   .image_height = 1,
                                                   .image_array_size = 2},
                                  (void *)digits, NULL);
    cl_kernel kernel = kernel_from(
        "kernel void sum(global int *x, global const int *hidden, read_only image1d_buffer_t view,"
        "                read_only image2d_array_t layers, global int *none)"
        "{ int i = get_global_id(0); x[i] += hidden[i]; }",
        "sum");

    SET(kernel, 0, sums);
    SET(kernel, 1, hidden);
    SET(kernel, 2, view);
    SET(kernel, 3, layers);
    CHECK(clSetKernelArg(kernel, 4, sizeof(cl_mem), NULL));
    add_launch(commands, kernel, 0);
    finalize(commands);
    CHECK(clReleaseMemObject(backing));
    run_on(queue, commands);
    print(sums);
}

static void released_while_pending(void)
{
    void *commands = start(0);
    cl_mem buffer = buffer_of(0, BYTES, digits);
    cl_event gate = clCreateUserEvent(context, NULL);

    add_launch(commands, adder(buffer, 10), 0);
    finalize(commands);
    CHECK(try_enqueue(commands, gate));
    release(commands);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    print(buffer);
}

static void many_launches(void)
{
    void *commands = start(0);
    cl_mem buffer = buffer_of(0, BYTES, digits);
    cl_kernel kernel = adder(buffer, 1);
    cl_uint point = 0;

    for (long i = 0; i < parameter; i++)
        CHECK(try_launch(commands, NULL, kernel, ITEMS, 1, i != 0, i ? &(cl_uint){point} : NULL,
                         &point, NULL));
    finalize(commands);
    run_on(queue, commands);
    print(buffer);
}

static void svm(void)
{
    void *commands = start(0);
    cl_int *shared = clSVMAlloc(context, 0, BYTES, 0), values[ITEMS];
    cl_kernel kernel = adder(NULL, 10);

    if (version_of("cl_khr_command_buffer") < CL_MAKE_VERSION(0, 9, 4))
        skip("the runtime's command buffers cannot copy SVM");
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, shared, digits, BYTES, 0, NULL, NULL));
    CHECK(clSetKernelArgSVMPointer(kernel, 0, shared));
    add_launch(commands, kernel, 0);
    finalize(commands);
    run_on(queue, commands);
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, values, shared, BYTES, 0, NULL, NULL));
    printf("%d\n", values[3]);
}

/*
 * The kernel does not touch its argument, so the program gets away with freeing it. With a
 * parameter, it does so while the launch is waiting.
 */
static void freed_svm(void)
{
    void *commands = start(0);
    void *shared = clSVMAlloc(context, 0, 64 << 20, 0);
    cl_kernel kernel = kernel_from("kernel void idle(global int *x) {}", "idle");

    CHECK(clSetKernelArgSVMPointer(kernel, 0, shared));
    add_launch(commands, kernel, 0);
    finalize(commands);

    cl_event gate = clCreateUserEvent(context, NULL);

    if (parameter)
        CHECK(try_enqueue(commands, gate));
    clSVMFree(context, shared);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    if (!parameter)
        CHECK(try_enqueue(commands, NULL));
    CHECK(clFinish(queue));
}

/* No command uses the refused launch's memory, so the program may give it up. */
static void refused(void)
{
    void *commands = start(0);
    void *host = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cl_mem on_host = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 4096, host, NULL);
    cl_mem buffer = buffer_of(0, BYTES, digits);
    cl_kernel kernel = adder(on_host, 1);

    printf("%d\n", try_launch(commands, NULL, kernel, ITEMS, 3, 0, NULL, NULL, NULL));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(on_host));
    REQUIRE(mprotect(host, 4096, PROT_NONE) == 0);
    kernel = adder(buffer, 10);

    cl_uint not_yet = add_launch(commands, kernel, 0) + 1;

    printf("%d\n", try_launch(commands, NULL, kernel, ITEMS, 1, 1, &not_yet, NULL, NULL));
    finalize(commands);
    run_on(queue, commands);
    print(buffer);
}

/* The same with the memory behind a buffer. With a parameter, it goes while the launch waits. */
static void unmapped_host_memory(void)
{
    void *commands = start(0);
    void *host = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cl_mem on_host = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 4096, host, NULL);
    cl_kernel kernel = kernel_from("kernel void idle(global int *x) {}", "idle");
    cl_event gate = clCreateUserEvent(context, NULL);

    SET(kernel, 0, on_host);
    add_launch(commands, kernel, 0);
    finalize(commands);
    if (parameter)
        CHECK(try_enqueue(commands, gate));
    REQUIRE(mprotect(host, 4096, PROT_NONE) == 0);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    if (!parameter)
        CHECK(try_enqueue(commands, NULL));
    CHECK(clFinish(queue));
}

static void pending(void)
{
    void *commands = start(0);
    cl_int (*ask)(void *, cl_uint, size_t, void *, size_t *) =
        function("clGetCommandBufferInfoKHR");
    cl_mem buffer = buffer_of(0, BYTES, digits);
    cl_event gate = clCreateUserEvent(context, NULL);
    cl_uint state;

    add_launch(commands, adder(buffer, 10), 0);
    printf("before it is finalized: %d\n", try_enqueue(commands, NULL));
    finalize(commands);
    CHECK(try_enqueue(commands, gate));
    CHECK(ask(commands, 0x1297 /* CL_COMMAND_BUFFER_STATE_KHR */, sizeof state, &state, NULL));
    printf("state %u, and a second time: %d\n", state, try_enqueue(commands, NULL));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    print(buffer);
}

static cl_int try_update(void *commands, struct update change)
{
    void *found = function("clUpdateMutableCommandsKHR");
    cl_int (*old)(void *, const struct linked_updates *) = found;
    cl_int (*new)(void *, cl_uint, const cl_uint *, const void **) = found;
    struct linked_update linked = {.type = 1, .update = change};

    return version_of("cl_khr_command_buffer_mutable_dispatch") >= CL_MAKE_VERSION(0, 9, 2)
               ? new (commands, 1, &(cl_uint){0}, (const void *[]){&change})
               : old(commands, &(struct linked_updates){.count = 1, .list = &linked});
}

static void update(void *commands, struct update change)
{
    CHECK(try_update(commands, change));
}

/* Adds 10 to the first two elements. Returns the handle of the launch. */
static void *add_mutable_launch(void *commands, cl_mem buffer, cl_ulong fields)
{
    cl_ulong supported = 0;
    void *handle;

    clGetDeviceInfo(device, DEVICE_UPDATABLE_FIELDS, sizeof supported, &supported, NULL);
    if ((supported & fields) != fields)
        skip("the runtime cannot update that part of a launch");
    CHECK(try_launch(commands, (cl_ulong[]){UPDATABLE_FIELDS, fields, 0}, adder(buffer, 10), 2, 1,
                     0, NULL, NULL, &handle));
    finalize(commands);
    return handle;
}

static void new_size(void)
{
    void *commands = start(BUFFER_MUTABLE);
    cl_mem buffer = buffer_of(0, BYTES, digits);
    void *handle = add_mutable_launch(commands, buffer, FIELD_GLOBAL_SIZE);

    run_on(queue, commands);
    update(commands, (struct update){.command = handle, .global = &(size_t){ITEMS}});
    run_on(queue, commands);
    print(buffer);
}

/* Whether the update is taken depends on the runtime. */
static void updated_while_pending(void)
{
    void *commands = start(BUFFER_MUTABLE);
    cl_mem buffer = buffer_of(0, BYTES, digits);
    void *handle = add_mutable_launch(commands, buffer, FIELD_GLOBAL_SIZE);
    cl_event gate = clCreateUserEvent(context, NULL);

    CHECK(try_enqueue(commands, gate));
    printf("%d\n",
           try_update(commands, (struct update){.command = handle, .global = &(size_t){ITEMS}}));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue));
    run_on(queue, commands);
    print(buffer);
}

static void new_arguments(void)
{
    void *commands = start(BUFFER_MUTABLE);
    cl_mem first = buffer_of(0, BYTES, digits), second = buffer_of(0, BYTES, digits);
    void *handle = add_mutable_launch(commands, first, FIELD_ARGUMENTS);
    const struct setting amount = {.index = 1, .size = sizeof(cl_int), .value = &(cl_int){20}};
    const struct setting target = {.index = 0, .size = sizeof(cl_mem), .value = &second};

    update(commands, (struct update){.command = handle, .argument_count = 1, .arguments = &amount});
    run_on(queue, commands);
    update(commands, (struct update){.command = handle, .argument_count = 1, .arguments = &target});
    run_on(queue, commands);
    print(first);
    print(second);
}

typedef void *remap_fn(void *, cl_bool, cl_uint, const cl_command_queue *, cl_uint, void **,
                       void **, cl_int *);

static void remapped(void)
{
    void *commands = start(0);
    cl_command_queue other = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem buffer = buffer_of(0, BYTES, digits);
    cl_int status;

    need("cl_khr_command_buffer_multi_device");
    add_launch(commands, adder(buffer, 10), 0);
    finalize(commands);

    void *copy = ((remap_fn *)function("clRemapCommandBufferKHR"))(commands, CL_FALSE, 1, &other, 0,
                                                                   NULL, NULL, &status);

    CHECK(status);
    release(commands);
    run_on(other, copy);
    print(buffer);
}

static void remapped_and_updated(void)
{
    void *commands = start(BUFFER_MUTABLE);
    cl_mem buffer = buffer_of(0, BYTES, digits);
    void *handle = add_mutable_launch(commands, buffer, FIELD_GLOBAL_SIZE), *new_handle;
    void *copy = ((remap_fn *)function("clRemapCommandBufferKHR"))(commands, CL_FALSE, 1, &queue, 1,
                                                                   &handle, &new_handle, NULL);

    update(copy, (struct update){.command = new_handle, .global = &(size_t){ITEMS}});
    run_on(queue, commands);
    run_on(queue, copy);
    print(buffer);
}

static void unknown_command(void)
{
    void *commands = start(0);
    cl_mem buffer = buffer_of(0, BYTES, digits);

    add_launch(commands, adder(buffer, 10), 0);
    CHECK(((cl_int(*)(void *, cl_mem, size_t))function("clCommandClearVENDOR"))(commands, buffer,
                                                                                BYTES / 2));
    finalize(commands);
    run_on(queue, commands);
    print(buffer);
}

const struct scenario scenarios[] = {
    {"chain", chain},
    {"parts", parts},
    {"awkward", awkward},
    {"released_while_pending", released_while_pending},
    {"many_launches", many_launches},
    {"updated_while_pending", updated_while_pending},
    {"svm", svm},
    {"freed_svm", freed_svm},
    {"refused", refused},
    {"unmapped_host_memory", unmapped_host_memory},
    {"pending", pending},
    {"new_size", new_size},
    {"new_arguments", new_arguments},
    {"remapped", remapped},
    {"remapped_and_updated", remapped_and_updated},
    {"unknown_command", unknown_command},
    {NULL},
};
