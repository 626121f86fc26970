// SPDX-License-Identifier: MIT
/* Uses extensions other than command buffers. Each scenario prints what it has computed. */
#include "extensions.h"
#include "scenario.h"

#include <dlfcn.h>

typedef cl_int set_address_fn(cl_kernel, cl_uint, cl_ulong);
typedef cl_int set_pointer_fn(cl_kernel, cl_uint, const void *);
typedef cl_int copy_fn(cl_command_queue, cl_bool, void *, const void *, size_t, WAIT_LIST);
typedef cl_int semaphore_fn(cl_command_queue, cl_uint, void **, const void *, WAIT_LIST);

static void *function(const char *name)
{
    void *found = has_opencl_2() ? clGetExtensionFunctionAddressForPlatform(platform, name) : NULL;

    if (!found) {
        printf("the runtime has no %s\n", name);
        exit(EXIT_SKIP);
    }
    return found;
}

static cl_kernel start(void)
{
    set_up();
    return kernel_from("kernel void inc(global int *x) { x[0]++; }", "inc");
}

static void print(cl_mem buffer, size_t index)
{
    cl_int value;

    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, index * sizeof value, sizeof value, &value, 0,
                              NULL, NULL));
    printf("%d\n", value);
}

static void device_address(void)
{
    cl_kernel kernel = start();
    set_address_fn *set_address = function("clSetKernelArgDevicePointerEXT");
    cl_int numbers[257] = {[0] = 10, [256] = 50};
    cl_mem other = buffer_of(0, sizeof(cl_int), &(cl_int){70});
    cl_mem buffer = clCreateBufferWithProperties(
        context, (cl_mem_properties[]){MEM_DEVICE_PRIVATE_ADDRESS, CL_TRUE, 0},
        CL_MEM_COPY_HOST_PTR, sizeof numbers, numbers, NULL);
    cl_ulong address;

    CHECK(clGetMemObjectInfo(buffer, MEM_DEVICE_ADDRESS, sizeof address, &address, NULL));
    CHECK(set_address(kernel, 0, address));
    launch(kernel, 1);
    SET(kernel, 0, other);
    CHECK(set_address(kernel, 0, address));
    launch(kernel, 1);
    CHECK(set_address(kernel, 0, address + 256 * sizeof(cl_int)));
    launch(kernel, 1);
    print(buffer, 0);
    print(buffer, 256);
}

static void count_in(cl_kernel kernel, cl_int *shared, copy_fn *copy, set_pointer_fn *set_pointer)
{
    cl_int value = 10;

    CHECK(copy(queue, CL_TRUE, shared, &value, sizeof value, 0, NULL, NULL));
    CHECK(set_pointer(kernel, 0, shared));
    launch(kernel, 1);
    CHECK(copy(queue, CL_TRUE, &value, shared, sizeof value, 0, NULL, NULL));
    printf("%d\n", value);
}

static void arm_svm(void)
{
    cl_kernel kernel = start();
    cl_int *shared =
        ((__typeof__(clSVMAlloc) *)function("clSVMAllocARM"))(context, 0, sizeof *shared, 0);

    count_in(kernel, shared, function("clEnqueueSVMMemcpyARM"),
             function("clSetKernelArgSVMPointerARM"));
    ((__typeof__(clSVMFree) *)function("clSVMFreeARM"))(context, shared);
}

static void unified_svm(void)
{
    cl_kernel kernel = start();
    void *(*allocate)(cl_context, const void *, cl_uint, size_t, cl_int *) =
        function("clSVMAllocWithPropertiesKHR");
    cl_int (*give_back)(cl_context, const void *, cl_ulong, void *) =
        function("clSVMFreeWithPropertiesKHR");
    cl_int status, *shared = allocate(context, NULL, 0, sizeof *shared, &status);

    count_in(kernel, shared, clEnqueueSVMMemcpy, clSetKernelArgSVMPointer);
    CHECK(give_back(context, NULL, 0, shared));
}

static void set_bytes(void)
{
    set_up();

    cl_int (*set)(cl_command_queue, void *, cl_int, size_t, WAIT_LIST) =
        function("clEnqueueMemsetINTEL");

    CHECK(set(queue, clSVMAlloc(context, 0, 16, 0), 7, 8, 0, NULL, NULL));
    CHECK(clFinish(queue));
}

static void imported(void)
{
    static _Alignas(4096) cl_int memory[1] = {10};
    cl_kernel kernel = start();
    cl_mem (*import)(cl_context, cl_mem_flags, const void *, void *, size_t, cl_int *) =
        function("clImportMemoryARM");
    cl_mem buffer = import(context, CL_MEM_READ_WRITE, NULL, memory, sizeof memory, NULL);

    SET(kernel, 0, buffer);
    launch(kernel, 1);
    print(buffer, 0);
}

/* The launch can run only once the program has gone on to signal the semaphore. */
static void semaphore(void)
{
    cl_kernel kernel = start();
    void *(*create)(cl_context, const void *, cl_int *) =
        function("clCreateSemaphoreWithPropertiesKHR");
    semaphore_fn *wait = function("clEnqueueWaitSemaphoresKHR"),
                 *signal = function("clEnqueueSignalSemaphoresKHR");
    cl_mem buffer = buffer_of(0, sizeof(cl_int), &(cl_int){10});
    void *shared = create(context, NULL, NULL);

    SET(kernel, 0, buffer);
    CHECK(wait(queue, 1, &shared, NULL, 0, NULL, NULL));
    launch(kernel, 1);
    CHECK(signal(clCreateCommandQueue(context, device, 0, NULL), 1, &shared, NULL, 0, NULL, NULL));
    print(buffer, 0);
}

static void cancelled(void)
{
    cl_kernel kernel = start();
    cl_int (*cancel)(const cl_event *, size_t) = function("clCancelCommandsIMG");
    cl_mem buffer = buffer_of(0, sizeof(cl_int), &(cl_int){10});
    cl_event event;

    SET(kernel, 0, buffer);
    launch_on(queue, kernel, 1, NULL, &event);
    printf("%d\n", cancel(&event, 1));
    print(buffer, 0);
}

/* Between two launches, looks up each function in LOOK_UP twice. With a parameter, by dlsym. */
static void looks_up(void)
{
    cl_kernel kernel = start();
    cl_mem buffer = buffer_of(0, sizeof(cl_int), &(cl_int){10});
    char *names = getenv("LOOK_UP");

    SET(kernel, 0, buffer);
    launch(kernel, 1);
    for (const char *name; (name = strsep(&names, " "));) {
        for (int i = 0; i < 2; i++) {
            cl_int (*found)(cl_int) =
                parameter ? dlsym(RTLD_DEFAULT, name)
                          : clGetExtensionFunctionAddressForPlatform(platform, name);

            printf("%d\n",
                   found && strcmp(name, "clFrobnicateVENDOR") == 0 ? found(41) : found != NULL);
        }
    }
    launch(kernel, 1);
    print(buffer, 0);
}

const struct scenario scenarios[] = {
    {"device_address", device_address}, {"arm_svm", arm_svm},   {"unified_svm", unified_svm},
    {"set_bytes", set_bytes},           {"imported", imported}, {"semaphore", semaphore},
    {"cancelled", cancelled},           {"looks_up", looks_up}, {NULL},
};
