// SPDX-License-Identifier: MIT
/* Programs that leave the tracer little room: in stack, descriptors, file size or address space. */
#include "scenario.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define STACK_BYTES (1u << 20)
#define PAINT 0x5a

static cl_mem counts;
static cl_kernel increment;

static void prepare(void)
{
    set_up();
    counts = buffer_of(CL_MEM_READ_WRITE, sizeof(cl_int), &(cl_int){0});
    increment = increment_kernel(counts);
    launch(increment, 1);
    CHECK(clFinish(queue));
}

/* These calls have sites of their own, which the tracer has yet to describe. */
static void *launch_and_read(void *result)
{
    CHECK(clEnqueueNDRangeKernel(queue, increment, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, counts, CL_TRUE, 0, sizeof(cl_int), result, 0, NULL, NULL));
    return NULL;
}

/* Prints how many bytes of its stack a thread has used. */
static void measures_stack(void)
{
    unsigned char *stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_t thread;
    size_t untouched = 0;
    cl_int result = 0;

    prepare();
    REQUIRE(stack != MAP_FAILED);
    memset(stack, PAINT, STACK_BYTES);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_BYTES);
    REQUIRE(pthread_create(&thread, &attributes, launch_and_read, &result) == 0);
    pthread_join(thread, NULL);
    REQUIRE(result == 2);
    while (stack[untouched] == PAINT)
        untouched++;
    printf("%zu\n", STACK_BYTES - untouched);
}

static void loses_everything_midway(void)
{
    cl_int result = 0;

    prepare();
    closefrom(STDERR_FILENO + 1);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0);
    launch_and_read(&result);
    printf("%d\n", result);
}

static void reuses_standard_error(void)
{
    cl_uint count;

    close(STDERR_FILENO);
    REQUIRE(open("data", O_WRONLY | O_CREAT, 0600) == STDERR_FILENO);
    clGetPlatformIDs(0, NULL, &count);
    REQUIRE(write(STDERR_FILENO, "data", 4) == 4);
}

static void counts_platforms(void)
{
    cl_uint count = 0;

    clGetPlatformIDs(0, NULL, &count);
    printf("%u\n", count);
}

/* Prints the mappings of the process. */
static void shows_mappings(void)
{
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");

    counts_platforms();
    REQUIRE(maps);
    while (fgets(line, sizeof line, maps))
        fputs(line, stdout);
    fclose(maps);
}

const struct scenario scenarios[] = {
    {"measures_stack", measures_stack},
    {"loses_everything_midway", loses_everything_midway},
    {"reuses_standard_error", reuses_standard_error},
    {"counts_platforms", counts_platforms},
    {"shows_mappings", shows_mappings},
    {NULL, NULL},
};
