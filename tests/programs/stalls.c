// SPDX-License-Identifier: MIT
/*
 * Healthy programs whose launches look hung to a careless watcher, a few that do hang, and two that
 * have more to record than fits while the collector is stopped.
 */
#include "scenario.h"

#include <signal.h>
#include <sys/wait.h>
#include <time.h>

/* Longer than the limit that the tests give to --hang. */
#define PAUSE_US 1100000

#define DEEP 30000

static volatile cl_int *flag;

static cl_kernel counter(void)
{
    return increment_kernel(buffer_of(0, 4, &(cl_int){0}));
}

/* It runs until `*flag` is set. It has run once, so the runtime has compiled it. */
static cl_kernel spinner(void)
{
    cl_kernel kernel =
        kernel_from("kernel void spin(volatile global int *flag) { while (!*flag) {} }", "spin");

    flag = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, sizeof *flag, 0);
    REQUIRE(flag);
    CHECK(clSetKernelArgSVMPointer(kernel, 0, (const void *)flag));
    *flag = 1;
    launch(kernel, 1);
    CHECK(clFinish(queue));
    *flag = 0;
    return kernel;
}

static void spin(void)
{
    set_up();
    launch(spinner(), 1);
    CHECK(clFlush(queue));
}

static void end(void)
{
    if (flag)
        *flag = 1;
    CHECK(clFinish(queue));
    puts("done");
}

/* The launch ends when a line is read. */
static void spins(void)
{
    spin();
    printf("%d\n", getpid());
    getchar();
    end();
}

static void hangs(void)
{
    spin();
    clFinish(queue);
}

static void hangs_behind_a_write(void)
{
    static const cl_int zero;

    set_up();

    cl_kernel kernel =
        kernel_from("kernel void spin(volatile global int *x) { while (!*x); }", "spin");
    cl_mem buffer = buffer_of(0, 4, &(cl_int){1});

    SET(kernel, 0, buffer);
    launch(kernel, 1);
    CHECK(clFinish(queue));
    CHECK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof zero, &zero, 0, NULL, NULL));
    launch(kernel, 1);
    clFinish(queue);
}

static void hangs_unflushed(void)
{
    set_up();
    launch(spinner(), 1);
    pause();
}

static void hangs_beside_a_busy_queue(void)
{
    set_up();

    cl_command_queue other = clCreateCommandQueue(context, device, 0, NULL);

    launch(spinner(), 1);
    for (CHECK(clFlush(queue));; usleep(5000)) {
        CHECK(clEnqueueMarkerWithWaitList(other, 0, NULL, NULL));
        CHECK(clFlush(other));
    }
}

/* Its argument is so large that a reader has room for only some tens of thousands of them. */
static void queue_deeply(int launches)
{
    struct {
        char bytes[1000];
    } large = {0};
    cl_kernel kernel = kernel_from(
        "typedef struct { char bytes[1000]; } large; kernel void idle(large value) {}", "idle");

    SET(kernel, 0, large);
    for (int i = 0; i < launches; i++)
        launch(kernel, 1);
}

/* With a parameter, also the kernels that only some runtimes can run. */
static void warms_up(void)
{
    set_up();
    launch(counter(), 1);
    if (parameter) {
        spinner();
        queue_deeply(1);
    }
    end();
}

static void hangs_ahead_of_a_deep_queue(void)
{
    set_up();

    cl_event gate = clCreateUserEvent(context, NULL);

    launch_on(queue, spinner(), 1, gate, NULL);
    queue_deeply(DEEP);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    clFinish(queue);
}

static void flood(void)
{
    for (int i = 0; i < 20000; i++)
        CHECK(clFlush(queue));
}

static void hangs_after_a_loss(void)
{
    set_up();

    cl_kernel kernel = spinner();

    REQUIRE(kill(getppid(), SIGSTOP) == 0);
    flood();
    launch(kernel, 1);
    REQUIRE(kill(getppid(), SIGCONT) == 0);
    clFinish(queue);
}

static void worker_dies(void)
{
    if (fork() == 0) {
        spin();
        raise(SIGKILL);
    }
    /* It stays a zombie meanwhile. */
    REQUIRE(waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
    usleep(PAUSE_US);
    puts("done");
}

/* With a parameter, into a program that is traced too. */
static void execs(void)
{
    spin();
    if (parameter)
        execl("/proc/self/exe", "stalls", "never_flushes", NULL);
    execlp("sh", "sh", "-c", "sleep 1.1; echo done", NULL);
}

static void never_flushes(void)
{
    set_up();
    launch(counter(), 1);
    usleep(PAUSE_US);
    end();
}

/* One wait is for many launches, which are short and together take longer than the pause. */
static void finishes_a_long_queue(void)
{
    set_up();

    cl_kernel kernel = kernel_from("kernel void k(volatile global int *x)\n"
                                   "{ for (int i = 0; i < 2000; i++) x[get_global_id(0)]++; }",
                                   "k");
    cl_mem buffer = buffer_of(0, 4096, (cl_int[1024]){0});
    struct timespec start, now;

    SET(kernel, 0, buffer);
    for (long count = 1, took_us = 0; took_us < PAUSE_US; count *= 2) {
        for (long i = 0; i < count; i++)
            launch(kernel, parameter);
        clock_gettime(CLOCK_MONOTONIC, &start);
        CHECK(clFinish(queue));
        clock_gettime(CLOCK_MONOTONIC, &now);
        took_us = (now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000;
    }
    end();
}

static void open_late(cl_event gate)
{
    usleep(PAUSE_US);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    end();
}

/* The first launch is flushed together with one that cannot begin. */
static void runs_ahead_of_a_gate(void)
{
    set_up();

    cl_kernel kernel = counter();
    cl_event gate = clCreateUserEvent(context, NULL);

    launch(kernel, 1);
    launch_on(queue, kernel, 1, gate, NULL);
    CHECK(clFlush(queue));
    open_late(gate);
}

/* The gate holds up a launch that the tests do not select; with a parameter, a deep queue too. */
static void gated(void)
{
    set_up();

    cl_kernel second = spinner();
    cl_event gate = clCreateUserEvent(context, NULL);

    *flag = 1;
    launch_on(queue, counter(), 1, gate, NULL);
    launch(second, 1);
    if (parameter)
        queue_deeply(DEEP);
    CHECK(clFlush(queue));
    open_late(gate);
}

/* The launches are seen, and then their ends fill the rings of the threads that report them. */
static void loses_an_end(void)
{
    set_up();

    cl_kernel kernel = spinner(), quick = counter();
    cl_event gate = clCreateUserEvent(context, NULL);

    /* Slowly, so that none of these calls is lost. */
    for (int i = 0; i < 2000; i++) {
        launch_on(queue, quick, 1, gate, NULL);
        if (i % 8 == 0)
            usleep(4000);
    }
    *flag = 1;
    launch(kernel, 1);
    CHECK(clFlush(queue));
    usleep(200000);
    REQUIRE(kill(getppid(), SIGSTOP) == 0);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    usleep(300000);
    REQUIRE(kill(getppid(), SIGCONT) == 0);
    usleep(PAUSE_US);
    end();
}

/* Four launches after a line on standard input, which fill a ring; and one after another line. */
static void works_on_large_buffers(void)
{
    set_up();

    static char zeros[1 << 20];
    cl_kernel kernel = increment_kernel(buffer_of(0, sizeof zeros, zeros));

    printf("%d\n", getpid());
    for (int i = 0; i < 16; i++) {
        if (i == 4)
            puts("half");
        if (i == 0 || i == 4)
            getchar();
        launch(kernel, 1);
        CHECK(clFinish(queue));
    }
    end();
}

/* After a line on standard input, far more trace points than a small device buffer holds. */
static void has_trace_points(void)
{
    set_up();

    cl_kernel kernel = kernel_from("#include <flyrec/device.h>\n"
                                   "kernel void k(int launch FLYREC_PARAM)\n"
                                   "{ FLYREC_TRACE(\"launch %d\", launch); }",
                                   "k");

    printf("%d\n", getpid());
    getchar();
    for (cl_int i = 0; i < 200; i++) {
        SET(kernel, 0, i);
        launch(kernel, 32);
        CHECK(clFinish(queue));
    }
    end();
}

const struct scenario scenarios[] = {
    {"warms_up", warms_up},
    {"spins", spins},
    {"hangs", hangs},
    {"hangs_behind_a_write", hangs_behind_a_write},
    {"hangs_unflushed", hangs_unflushed},
    {"hangs_beside_a_busy_queue", hangs_beside_a_busy_queue},
    {"hangs_ahead_of_a_deep_queue", hangs_ahead_of_a_deep_queue},
    {"hangs_after_a_loss", hangs_after_a_loss},
    {"worker_dies", worker_dies},
    {"execs", execs},
    {"never_flushes", never_flushes},
    {"finishes_a_long_queue", finishes_a_long_queue},
    {"runs_ahead_of_a_gate", runs_ahead_of_a_gate},
    {"gated", gated},
    {"loses_an_end", loses_an_end},
    {"works_on_large_buffers", works_on_large_buffers},
    {"has_trace_points", has_trace_points},
    {NULL},
};
