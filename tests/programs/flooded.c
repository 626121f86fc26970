// SPDX-License-Identifier: MIT
/*
 * Programs whose trouble is followed by so many events that their rings lose it. They stop their
 * parent, which is flyrec, meanwhile, so that it cannot read those events in time by luck.
 */
#include "scenario.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>

#define FLOOD 5000
#define TOO_LARGE ((size_t)1 << 50)

static void hold_flyrec(void)
{
    kill(getppid(), SIGSTOP);
}

static void let_flyrec_go(void)
{
    kill(getppid(), SIGCONT);
}

static void *flood(void *unused)
{
    cl_uint units;

    for (int i = 0; i < FLOOD; i++)
        clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
    return unused;
}

static void wait_for_the_test(void)
{
    puts("ready");
    getchar();
    _exit(0);
}

/* It never ends while its argument is 0. Both ways have been built by the time that it returns. */
static cl_kernel spinner(void)
{
    cl_kernel kernel = kernel_from("kernel void spin(volatile global int *x, int ends)"
                                   "{ while (!ends) *x = 1; }",
                                   "spin");
    cl_mem x = buffer_of(0, 4, NULL);

    SET(kernel, 0, x);
    SET(kernel, 1, (cl_int){1});
    launch(kernel, 1);
    CHECK(clFinish(queue));
    return kernel;
}

static void launch_for_ever(cl_kernel kernel, cl_event wait)
{
    SET(kernel, 1, (cl_int){0});
    launch_on(queue, kernel, 1, wait, NULL);
    CHECK(clFlush(queue));
}

/* Behind `parameter` launches that end, and that are all in flight at first. */
static void hangs(void)
{
    set_up();

    cl_kernel kernel = spinner();
    cl_event gate = clCreateUserEvent(context, NULL);

    hold_flyrec();
    for (long i = 0; i < parameter; i++)
        launch_on(queue, kernel, 1, i ? NULL : gate, NULL);
    launch_for_ever(kernel, gate);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    flood(NULL);
    let_flyrec_go();
    wait_for_the_test();
}

static void hangs_beside_a_busy_thread(void)
{
    pthread_t thread;

    set_up();
    launch_for_ever(spinner(), NULL);
    puts("ready");
    for (;; usleep(20000)) {
        hold_flyrec();
        CHECK(pthread_create(&thread, NULL, flood, NULL) || pthread_join(thread, NULL));
        let_flyrec_go();
    }
}

/* One launch ends unseen, and another waits for a user event whose making is unseen too. */
static void only_seems_to_hang(void)
{
    set_up();

    cl_kernel kernel = spinner();
    cl_event first = clCreateUserEvent(context, NULL);

    launch_on(queue, kernel, 1, first, NULL);
    usleep(200000);
    hold_flyrec();
    CHECK(clSetUserEventStatus(first, CL_COMPLETE));
    for (int i = 0; i < FLOOD; i++)
        launch(kernel, 1);
    CHECK(clFinish(queue));

    cl_event second = clCreateUserEvent(context, NULL);

    launch_on(queue, kernel, 1, second, NULL);
    CHECK(clFlush(queue));
    flood(NULL);
    let_flyrec_go();
    sleep(2);
    CHECK(clSetUserEventStatus(second, CL_COMPLETE));
    CHECK(clFinish(queue));
    puts("done");
}

static __attribute__((noinline)) bool allocate(cl_mem *buffer, size_t bytes)
{
    return (*buffer = clCreateBuffer(context, 0, bytes, NULL, NULL)) != NULL;
}

static __attribute__((noinline)) void probe(void)
{
    REQUIRE(!clCreateBuffer(context, 0, TOO_LARGE, NULL, NULL));
}

static void runs_out_and_frees(void)
{
    static cl_mem buffers[FLOOD];
    cl_mem none;

    set_up();
    hold_flyrec();
    for (int i = 0; i < 100; i++)
        probe();
    for (int i = 0; i < FLOOD; i++)
        REQUIRE(allocate(&buffers[i], 100));
    REQUIRE(!allocate(&none, TOO_LARGE + 1));
    for (int i = 0; i < FLOOD; i++)
        CHECK(clReleaseMemObject(buffers[i]));
    let_flyrec_go();
}

static __attribute__((noinline)) void divide(cl_kernel kernel, cl_float by)
{
    cl_mem x = buffer_of(0, 8, (cl_float[]){1, 0});

    SET(kernel, 0, x);
    SET(kernel, 1, by);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){2}, NULL, 0, NULL, NULL));
    CHECK(clFinish(queue));
    CHECK(clReleaseMemObject(x));
}

static cl_kernel divider(void)
{
    return kernel_from("kernel void divide(global float *x, float by)"
                       "{ x[get_global_id(0)] /= by; }",
                       "divide");
}

static void overflows(void)
{
    set_up();

    cl_kernel kernel = divider();

    hold_flyrec();
    for (int i = 1; i <= 1000; i++)
        divide(kernel, i != 3);
    let_flyrec_go();
}

/* One site fails at once, again at once, and after a pause. It exits with `parameter`. */
static void fails_again(void)
{
    cl_mem none;

    set_up();
    for (size_t i = 0; i < 4; i++) {
        REQUIRE(!allocate(&none, TOO_LARGE + i));
        usleep(i == 1 ? 1200000 : 100000);
    }
    exit((int)parameter);
}

#define TIMES_4(call) call, call, call, call

/* At one site for memory, and then at 64 others, each of which is a cause of its own. */
/* Failures that come while flyrec is busy saving are passed over, so this waits for the first 33.
 */
static void await_incident(void)
{
    static unsigned count;
    char name[64];

    snprintf(name, sizeof name, "flyrec.incident.%d.%u", getpid(), ++count);
    for (int i = 0; count <= 33 && i < 6000 && access(name, F_OK) != 0; i++)
        usleep(10000);
}

static void fails_everywhere(void)
{
    set_up();
    probe();
    await_incident();
    TIMES_4(TIMES_4(TIMES_4((clFlush(NULL), await_incident()))));
}

/* Makes and releases `parameter` programs between two launches of a kernel, and a new kernel's. */
static void makes_programs(void)
{
    char source[64];

    set_up();

    cl_kernel kept = divider();

    divide(kept, 1);
    for (long i = 0; i < parameter; i++) {
        snprintf(source, sizeof source, "kernel void k%ld(void) {}", i);
        CHECK(clReleaseProgram(
            clCreateProgramWithSource(context, 1, (const char *[]){source}, NULL, NULL)));
    }
    divide(kept, 2);
    spinner();
    if (getenv("THEN_FAIL"))
        probe();
}

const struct scenario scenarios[] = {
    {"hangs", hangs},
    {"hangs_beside_a_busy_thread", hangs_beside_a_busy_thread},
    {"only_seems_to_hang", only_seems_to_hang},
    {"runs_out_and_frees", runs_out_and_frees},
    {"overflows", overflows},
    {"fails_again", fails_again},
    {"fails_everywhere", fails_everywhere},
    {"makes_programs", makes_programs},
    {NULL},
};
