// SPDX-License-Identifier: MIT
/* Prints the answers to everything that tracing could change. They must be the same without it. */
#include "scenario.h"

#include <errno.h>

#define ASK(function, ...)                                                   \
    do {                                                                     \
        unsigned char answer[64] = {0};                                      \
        size_t size = 0;                                                     \
        cl_int result = function(__VA_ARGS__, sizeof answer, answer, &size); \
        show(#__VA_ARGS__, result, answer, size);                            \
    } while (0)

static void show(const char *question, cl_int status, const unsigned char *answer, size_t size)
{
    printf("%s: %d", question, status);
    for (size_t i = 0; status == CL_SUCCESS && i < size; i++)
        printf(" %02x", answer[i]);
    putchar('\n');
}

static void queues(void)
{
    const cl_queue_properties unordered[] = {CL_QUEUE_PROPERTIES,
                                             CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    const cl_queue_properties profiled[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    const cl_queue_properties *lists[] = {NULL, (cl_queue_properties[]){0}, unordered, profiled};

    set_up();
    ASK(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
    ASK(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES_ARRAY);
    if (!has_opencl_2())
        return;
    for (size_t i = 0; i < 4; i++) {
        cl_command_queue other =
            clCreateCommandQueueWithProperties(context, device, lists[i], NULL);

        ASK(clGetCommandQueueInfo, other, CL_QUEUE_PROPERTIES);
        ASK(clGetCommandQueueInfo, other, CL_QUEUE_PROPERTIES_ARRAY);
    }
}

static void ask_about_build(cl_program program)
{
    cl_kernel kernel = clCreateKernel(program, "k", NULL);

    ASK(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_OPTIONS);
    for (cl_uint name = CL_KERNEL_ARG_ADDRESS_QUALIFIER; name <= CL_KERNEL_ARG_NAME; name++)
        ASK(clGetKernelArgInfo, kernel, 0, name);
    ASK(clGetKernelArgInfo, kernel, 1, CL_KERNEL_ARG_NAME);
    ASK(clGetProgramInfo, program, CL_PROGRAM_REFERENCE_COUNT);
    ASK(clGetContextInfo, context, CL_CONTEXT_REFERENCE_COUNT);
    printf("%d\n",
           clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, 4, (char[4]){0}, NULL));
}

static void builds(void)
{
    const char *options[] = {NULL, "", "-DA=1 -w", "-cl-kernel-arg-info", "-w -cl-kernel-arg-info"};
    const char *source = "kernel void k(global int *x) {}";

    set_up();
    for (size_t i = 0; i < 5; i++)
        ask_about_build(build(source, options[i]));

    cl_program part = clCreateProgramWithSource(context, 1, &source, NULL, NULL);

    CHECK(clCompileProgram(part, 0, NULL, "-DB", 0, NULL, NULL, NULL, NULL));
    ASK(clGetProgramBuildInfo, part, device, CL_PROGRAM_BUILD_OPTIONS);
    for (size_t i = 0; i < 2; i++)
        ask_about_build(clLinkProgram(context, 0, NULL, options[i], 1, &part, NULL, NULL, NULL));
}

static int callbacks_run;

static void on_complete(cl_event event, cl_int status, void *data)
{
    printf("callback %d %s\n", status, (const char *)data);
    ASK(clGetEventInfo, event, CL_EVENT_COMMAND_TYPE);
    __atomic_fetch_add(&callbacks_run, 1, __ATOMIC_SEQ_CST);
}

static void on_destroyed(cl_mem memory, void *data)
{
    (void)memory;
    puts(data);
}

static void events(void)
{
    cl_event launched, written;
    cl_ulong time;

    set_up();

    cl_mem counts = buffer_of(CL_MEM_HOST_WRITE_ONLY, 4, &(cl_int){0});
    cl_event gate = clCreateUserEvent(context, NULL);
    cl_kernel kernel = increment_kernel(counts);

    ASK(clGetMemObjectInfo, counts, CL_MEM_FLAGS);
    launch_on(queue, kernel, 1, gate, &launched);
    CHECK(clEnqueueWriteBuffer(queue, counts, CL_FALSE, 0, 4, &callbacks_run, 0, NULL, &written));
    ASK(clGetEventInfo, launched, CL_EVENT_COMMAND_TYPE);
    ASK(clGetEventInfo, launched, CL_EVENT_COMMAND_EXECUTION_STATUS);
    ASK(clGetEventInfo, launched, CL_EVENT_REFERENCE_COUNT);
    CHECK(clSetEventCallback(written, CL_COMPLETE, on_complete, "of a released event"));
    CHECK(clReleaseEvent(written));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue));
    while (!__atomic_load_n(&callbacks_run, __ATOMIC_SEQ_CST))
        usleep(1000);
    /* The runtime lets go of its own references a moment after it has finished. */
    usleep(300000);
    ASK(clGetEventInfo, launched, CL_EVENT_COMMAND_EXECUTION_STATUS);
    ASK(clGetEventInfo, launched, CL_EVENT_REFERENCE_COUNT);
    printf("%d\n",
           clGetEventProfilingInfo(launched, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
    CHECK(clReleaseEvent(launched));
    launch_on(queue, increment_kernel(buffer_of(0, 4, NULL)), 1, NULL, &launched);
    CHECK(clFinish(queue));
    usleep(300000);
    ASK(clGetEventInfo, launched, CL_EVENT_REFERENCE_COUNT);
    CHECK(clReleaseEvent(launched));
    ASK(clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT);
    ASK(clGetContextInfo, context, CL_CONTEXT_REFERENCE_COUNT);
    ASK(clGetMemObjectInfo, counts, CL_MEM_REFERENCE_COUNT);
    CHECK(clSetMemObjectDestructorCallback(counts, on_destroyed, "destroyed"));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(counts));
    usleep(100000);
    puts("released");
}

static void on_context_end(cl_context ended, void *has_ended)
{
    (void)ended;
    __atomic_store_n((bool *)has_ended, true, __ATOMIC_SEQ_CST);
}

static void release_context(const bool *has_ended)
{
    CHECK(clReleaseContext(context));
    for (int tries = 0; !__atomic_load_n(has_ended, __ATOMIC_SEQ_CST) && tries < 5000; tries++)
        usleep(1000);
    printf("the context has ended: %d\n", __atomic_load_n(has_ended, __ATOMIC_SEQ_CST));
}

/* Launches without events, whose ends the program sees only in what they leave alive. */
static void let_go(void)
{
    static bool has_ended;

    set_up();
    need_svm();
    CHECK(clSetContextDestructorCallback(context, on_context_end, &has_ended));

    cl_program program = build("kernel void nothing(void) {}", NULL);
    cl_kernel kernel = clCreateKernel(program, "nothing", NULL);
    cl_uint references = UINT32_MAX;

    for (int i = 0; i < 200; i++)
        launch(kernel, 1);
    CHECK(clFinish(queue));
    for (int tries = 0; references > 2 && tries < 5000; tries++, usleep(1000))
        CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, sizeof references, &references,
                                    NULL));
    printf("the events hold the queue: %d\n", references > 2);
    for (int i = 0; i < 200; i++)
        launch(kernel, 1);
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
    release_context(&has_ended);
}

static void on_submission(cl_event event, cl_int status, void *unused)
{
    (void)event, (void)status, (void)unused;
    CHECK(clReleaseCommandQueue(queue));
}

/* PoCL 3 calls on_submission() while it holds the lock of the first launch's event. */
static void let_go_in_callback(void)
{
    static bool has_ended;

    set_up();
    need_svm();
    CHECK(clSetContextDestructorCallback(context, on_context_end, &has_ended));

    cl_program program = build("kernel void nothing(void) {}", NULL);
    cl_kernel kernel = clCreateKernel(program, "nothing", NULL);
    cl_event gate = clCreateUserEvent(context, NULL), second;

    launch_on(queue, kernel, 1, gate, NULL);
    launch_on(queue, kernel, 1, NULL, &second);
    CHECK(clSetEventCallback(second, CL_SUBMITTED, on_submission, NULL));
    CHECK(clReleaseEvent(second));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clReleaseEvent(gate));
    release_context(&has_ended);
}

static void process_state(void)
{
    cl_uint count;

    set_up();
    for (int i = 0; i < 20000; i++) {
        errno = EDOM;
        clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof count, &count, NULL);
        CHECK(errno != EDOM);
    }
    printf("the first free descriptor is %d\n", dup(0));
    printf("%d\n", clEnqueueMarker(queue, NULL));
}

const struct scenario scenarios[] = {
    {"queues", queues},
    {"builds", builds},
    {"events", events},
    {"let_go", let_go},
    {"let_go_in_callback", let_go_in_callback},
    {"process_state", process_state},
    {NULL},
};
