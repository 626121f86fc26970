// SPDX-License-Identifier: MIT
/* Programs that have long been set up when `flyrec -p` comes to them. */
#include "scenario.h"

#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>

#define THREADS 3

static const char source[] =
    "#ifdef POINTS\n#include <flyrec/device.h>\n"
    "kernel void talk(global int *n FLYREC_PARAM)\n"
    "{ FLYREC_TRACE(\"n is %d\", n[0]); FLYREC_CRIT(\"trouble\"); n[0] += 10; }\n"
    "#endif\n"
    "typedef float real;\n"
    "kernel void shift(global real *x, real step, long unused) { x[get_global_id(0)] += step; }\n"
    "kernel void count(global int *n) { n[get_global_id(0)]++; }";

static cl_program program;
static cl_kernel shift, count, talk;
static cl_mem x, n, spare;
static cl_event gate, kept;
static sem_t has_called_back, may_go_on;
static cl_uint slow_result;

static void prepare(void)
{
    const cl_float start[4] = {1, 2, 3, 4}, step = 0.5f;
    const cl_int zeros[4] = {0};
    const cl_long unused = 7;

    set_up();
    program = build(source, getenv("OPTIONS"));
    shift = clCreateKernel(program, "shift", NULL);
    count = clCreateKernel(program, "count", NULL);
    x = buffer_of(CL_MEM_READ_WRITE, sizeof start, start);
    n = buffer_of(CL_MEM_READ_WRITE, sizeof zeros, zeros);
    spare = buffer_of(CL_MEM_READ_WRITE, 64, NULL);
    /* As bindings do. */
    CHECK(clRetainMemObject(x));
    CHECK(clReleaseMemObject(x));
    SET(shift, 0, spare);
    SET(shift, 0, x);
    SET(shift, 1, start[0]);
    SET(shift, 1, step);
    SET(shift, 2, unused);
    SET(count, 0, n);
    if ((talk = clCreateKernel(program, "talk", NULL)))
        SET(talk, 0, n);
}

static void launch_both(void)
{
    cl_event event;

    launch_on(queue, shift, 4, NULL, &event);
    launch_on(queue, count, 4, event, NULL);
    CHECK(clFinish(queue));
    CHECK(clReleaseEvent(event));
}

static void set_step(cl_float step)
{
    SET(shift, 1, step);
}

/* It must be the kernel's own, and not that of a read of flyrec's. */
static void examine_kept_event(void)
{
    cl_command_type type = 0;

    CHECK(clWaitForEvents(1, &kept));
    CHECK(clGetEventInfo(kept, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    REQUIRE(type == CL_COMMAND_NDRANGE_KERNEL);
    CHECK(clReleaseEvent(kept));
}

static void launch_again(cl_event event, cl_int status, void *data)
{
    (void)event, (void)status, (void)data;
    launch(count, 4);
    sem_post(&has_called_back);
}

/* As a pipeline does, which queues each stage from the callback of the one before. */
static void call_back_behind_gate(void)
{
    cl_event event;

    sem_init(&has_called_back, 0, 0);
    gate = clCreateUserEvent(context, NULL);
    launch_on(queue, shift, 4, gate, &event);
    CHECK(clSetEventCallback(event, CL_COMPLETE, launch_again, NULL));
    CHECK(clReleaseEvent(event));
}

/* The last launch has host memory, and so flyrec flushes all three commands. */
static void queue_slow_work(void)
{
    static cl_int host[4];
    cl_kernel slow = kernel_from("kernel void slow(global uint *x) { uint v = x[get_global_id(0)];"
                                 "for (int i = 0; i < 60000; i++) v = v * 1664525 + (v >> 7) + 1;"
                                 "x[get_global_id(0)] = v | 1; }",
                                 "slow");
    cl_mem values = buffer_of(CL_MEM_READ_WRITE, 4096 * sizeof(cl_uint), NULL);
    cl_mem in_host = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof host, host, NULL);

    SET(slow, 0, values);
    SET(count, 0, in_host);
    CHECK(clEnqueueNDRangeKernel(queue, slow, 1, NULL, &(size_t){4096}, NULL, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, values, CL_FALSE, 0, sizeof slow_result, &slow_result, 0, NULL,
                              NULL));
    launch(count, 4);
}

static void wait_for_host(void *unused)
{
    (void)unused;
    sem_wait(&may_go_on);
}

/* So large that flyrec would read it in pieces, and wait for each. */
static void launch_on_large_buffer(void)
{
    cl_mem large = buffer_of(CL_MEM_READ_WRITE, 32 << 20, NULL);

    SET(shift, 0, large);
    launch(shift, 4);
    SET(shift, 0, x);
    sem_post(&may_go_on);
    CHECK(clFinish(queue));
}

static void write_from_another_queue(void)
{
    cl_command_queue other = clCreateCommandQueue(context, device, 0, NULL);

    CHECK(clEnqueueWriteBuffer(other, x, CL_TRUE, 0, 4, &(cl_float){1}, 0, NULL, NULL));
    CHECK(clFinish(other));
    CHECK(clReleaseCommandQueue(other));
}

/* Cancels the launch of `kept`, and one in another queue that waits for it. */
static void cancel_two_launches(void)
{
    cl_command_queue other = clCreateCommandQueue(context, device, 0, NULL);
    cl_event second;

    launch_on(other, shift, 4, kept, &second);
    CHECK(clSetUserEventStatus(gate, -1));
    clFinish(other);
}

static void take_step(char step)
{
    switch (step) {
    case 'l':
        launch_both();
        break;
    case 'p':
        launch(talk, 1);
        CHECK(clFinish(queue));
        break;
    case 'm':
        /* More events than a ring holds. */
        for (int i = 0; i < 100000; i++)
            set_step(0.5f);
        break;
    case 'n':
        set_step(NAN);
        break;
    case 'b':
        CHECK(clReleaseMemObject(spare));
        spare = buffer_of(CL_MEM_READ_WRITE, 64, NULL);
        break;
    case 'k':
        launch_on(queue, shift, 4, NULL, &kept);
        break;
    case 'w':
        launch_on(queue, count, 4, kept, NULL);
        break;
    case 'e':
        examine_kept_event();
        break;
    case 'g':
        gate = clCreateUserEvent(context, NULL);
        launch_on(queue, shift, 4, gate, NULL);
        break;
    case 'o':
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
        CHECK(clFinish(queue));
        CHECK(clReleaseEvent(gate));
        break;
    case 'C':
        call_back_behind_gate();
        break;
    case 'a':
        sem_wait(&has_called_back);
        CHECK(clFinish(queue));
        break;
    case 'S':
        queue_slow_work();
        break;
    case 'f':
        CHECK(clFinish(queue));
        REQUIRE(slow_result);
        break;
    case 'N':
        sem_init(&may_go_on, 0, 0);
        CHECK(clEnqueueNativeKernel(queue, wait_for_host, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
        break;
    case 'L':
        launch_on_large_buffer();
        break;
    case 'W':
        write_from_another_queue();
        break;
    case 'B':
        /* Its kernels keep the program alive. */
        CHECK(clReleaseProgram(program));
        CHECK(clGetKernelInfo(count, CL_KERNEL_PROGRAM, sizeof(cl_program), &program, NULL));
        break;
    case 'u':
        CHECK(clReleaseKernel(clCreateKernel(program, "count", NULL)));
        break;
    case 'G':
        gate = clCreateUserEvent(context, NULL);
        launch_on(clCreateCommandQueue(context, device, 0, NULL), shift, 4, gate, &kept);
        break;
    case 'x':
        cancel_two_launches();
        break;
    case 'c':
        for (int fd = 3; fd < 100; fd++)
            close(fd);
        break;
    default:
        break;
    }
}

/* Each letter of a line is a step. With a parameter, it waits for a line before its first call. */
static void steps(void)
{
    char line[64];
    cl_float result;

    if (parameter)
        REQUIRE(puts("done") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin));
    prepare();
    launch_both();
    while (puts("done") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin))
        for (const char *step = line; *step; step++)
            take_step(*step);
    CHECK(clEnqueueReadBuffer(queue, x, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL));
    printf("%g\n", (double)result);
}

static bool is_over;

static void ignore_end(cl_event event, cl_int status, void *data)
{
    (void)event, (void)status, (void)data;
}

/* Each round frees its host memory at once, and has commands behind a user event for a while. */
static void *churn(void *unused)
{
    cl_command_queue own = clCreateCommandQueue(context, device, 0, NULL);

    /* Relaxed: it guards no data. */
    while (!__atomic_load_n(&is_over, __ATOMIC_RELAXED)) {
        cl_int *host = calloc(4, sizeof *host), result[4];
        cl_mem counts = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof result, host, NULL);
        cl_kernel kernel = clCreateKernel(program, "count", NULL);
        cl_event user = clCreateUserEvent(context, NULL), first, second;
        cl_command_type type = 0;

        SET(kernel, 0, counts);
        launch_on(own, kernel, 4, user, &first);
        CHECK(clSetEventCallback(first, CL_COMPLETE, ignore_end, NULL));
        usleep(500);
        launch_on(own, kernel, 4, first, &second);
        CHECK(clSetUserEventStatus(user, CL_COMPLETE));
        CHECK(
            clEnqueueReadBuffer(own, counts, CL_TRUE, 0, sizeof result, result, 1, &second, NULL));
        CHECK(clGetEventInfo(second, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
        REQUIRE(result[3] == 2 && type == CL_COMMAND_NDRANGE_KERNEL);
        CHECK(clReleaseEvent(user) | clReleaseEvent(first) | clReleaseEvent(second));
        CHECK(clReleaseKernel(kernel) | clReleaseMemObject(counts));
        free(host);
    }
    return unused;
}

/* Threads work until the input ends. It forks at each line. */
static void storm(void)
{
    pthread_t threads[THREADS];
    char line[64];
    int status;

    prepare();
    launch_both();
    for (size_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, churn, NULL) == 0);
    while (puts("done") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
        pid_t child = fork();

        if (child == 0)
            _exit(clFinish(NULL) != CL_INVALID_COMMAND_QUEUE);
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    }
    __atomic_store_n(&is_over, true, __ATOMIC_RELAXED);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

const struct scenario scenarios[] = {{"steps", steps}, {"storm", storm}, {NULL}};
