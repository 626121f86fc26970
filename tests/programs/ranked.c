// SPDX-License-Identifier: MIT
/* One rank of a job, which needs no MPI itself. The parameter is the rank that is made slow. */
#include "scenario.h"

static bool is_slow(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");

    return rank && strtol(rank, NULL, 10) == parameter;
}

static void step(cl_int passes, useconds_t pause)
{
    set_up();

    cl_kernel kernel = kernel_from("kernel void count(global int *x, int n)\n"
                                   "{ for (int i = 0; i < n; i++) atomic_inc(x); }",
                                   "count");
    cl_mem count = buffer_of(CL_MEM_READ_WRITE, sizeof(cl_int), &(cl_int){0});

    SET(kernel, 0, count);
    SET(kernel, 1, passes);
    usleep(pause);
    for (int i = 0; i < 5; i++)
        launch(kernel, 1);
    CHECK(clFinish(queue));
    puts("done");
}

static void works(void)
{
    step(is_slow() ? 30000000 : 1000, 0);
}

static void dawdles(void)
{
    step(1, is_slow() ? 3000000 : 0);
}

const struct scenario scenarios[] = {{"works", works}, {"dawdles", dawdles}, {NULL}};
