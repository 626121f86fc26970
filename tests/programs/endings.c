// SPDX-License-Identifier: MIT
/* Programs that end badly, or not at all, after `parameter` launches. */
#include "scenario.h"

#include <signal.h>

static void work(bool finish)
{
    set_up();

    cl_kernel kernel = increment_kernel(buffer_of(0, 4, &(cl_int){0}));

    for (long i = 0; i < parameter; i++)
        launch(kernel, 1);
    CHECK(finish ? clFinish(queue) : clFlush(queue));
    CHECK(clRetainDevice(device));
}

static void exits(void)
{
    work(true);
    _exit(3);
}

static void killed(void)
{
    work(true);
    raise(SIGKILL);
}

static void segfault(void)
{
    static int *volatile nowhere;

    work(true);
    *nowhere = 1; // NOLINT(clang-analyzer-core.NullDereference): that is the point
}

static void never_waits(void)
{
    work(false);
}

static void sleeps(void)
{
    work(false);
    printf("%d\n", getpid());
    pause();
}

static cl_kernel kernel_on_new_buffer(const char *source, const char *name)
{
    cl_kernel kernel = kernel_from(source, name);
    cl_mem flag = buffer_of(0, 4, &(cl_int){77});

    SET(kernel, 0, flag);
    return kernel;
}

static void hangs(void)
{
    work(true);
    launch(
        kernel_on_new_buffer("kernel void spin(volatile global int *x) { while (*x) {} }", "spin"),
        1);
    printf("%d\n", getpid());
    clFinish(queue);
}

static void kernel_faults(void)
{
    work(true);
    launch(kernel_on_new_buffer("kernel void wild(global int *x) { x[1L << 44] = 1; }", "wild"), 1);
    clFinish(queue);
}

static void gate_stays_shut(void)
{
    set_up();
    launch_on(queue, increment_kernel(buffer_of(0, 4, NULL)), 1, clCreateUserEvent(context, NULL),
              NULL);
}

/* Makes `parameter` numbered calls, each half of them after a line on standard input. */
static void floods(void)
{
    set_up();

    cl_kernel kernel = kernel_from("kernel void k(int i) {}", "k");

    /* So that its format is stored before a test fills the shared memory. */
    if (getenv("PRIMED"))
        SET(kernel, 0, (cl_int){0});
    printf("%d\n", getpid());
    for (cl_int i = 0; i < parameter; i++) {
        if (i == 0 || i == parameter / 2)
            getchar();
        SET(kernel, 0, i);
    }
    puts("done");
}

const struct scenario scenarios[] = {
    {"exits", exits},
    {"killed", killed},
    {"segfault", segfault},
    {"never_waits", never_waits},
    {"sleeps", sleeps},
    {"hangs", hangs},
    {"kernel_faults", kernel_faults},
    {"gate_stays_shut", gate_stays_shut},
    {"floods", floods},
    {NULL},
};
