// SPDX-License-Identifier: MIT
/*
 * Calls that the runtime refuses. Each prints a regular expression for flyrec's explanation, unless
 * this runtime has accepted it. Also here: kernels that share a name, and a misuse.
 */
#include "scenario.h"

#define EXPECT(status, ...) ((status) != CL_SUCCESS ? (void)printf(__VA_ARGS__) : (void)0)

static const char *source =
    "kernel void plain(global int *x) {}"
    "__attribute__((reqd_work_group_size(32, 1, 1))) kernel void fixed(global int *x) {}"
    "typedef float3 point;"
    "kernel void takes(global float *y, int n, point p, local int *scratch) {}";

static cl_ulong limit(cl_device_info name, size_t size)
{
    cl_ulong value = 0;

    CHECK(clGetDeviceInfo(device, name, size, &value, NULL));
    return value;
}

static cl_int enqueue(cl_kernel kernel, cl_uint axes, const size_t *global, const size_t *local)
{
    return clEnqueueNDRangeKernel(queue, kernel, axes, NULL, global, local, 0, NULL, NULL);
}

static void geometry(void)
{
    set_up();

    cl_program program = build(source, "");
    cl_kernel plain = clCreateKernel(program, "plain", NULL),
              fixed = clCreateKernel(program, "fixed", NULL);
    cl_mem x = buffer_of(0, 64, NULL);
    size_t most = 0;

    CHECK(clGetKernelWorkGroupInfo(plain, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most,
                                   NULL));
    EXPECT(enqueue(plain, 1, (size_t[]){8}, NULL), "argument 0 .x. of plain is unset\n");
    SET(plain, 0, x);
    SET(fixed, 0, x);
    EXPECT(enqueue(plain, 1, (size_t[]){1000}, (size_t[]){16}),
           "1000 items in groups of 16 leave 8 over: .*\n");
    EXPECT(enqueue(plain, 2, (size_t[]){8, 7}, (size_t[]){2, 2}),
           "7 items in groups of 2 on axis 1 leave 1 over: .*\n");
    EXPECT(enqueue(plain, 2, (size_t[]){most, 2}, (size_t[]){most, 2}),
           "a work-group of %zux2 items is over the .* limit of %zu .*\n", most, most);
    EXPECT(enqueue(fixed, 1, (size_t[]){128}, (size_t[]){16}),
           "fixed needs work-groups of 32 .reqd_work_group_size., and was given 16\n");
    EXPECT(enqueue(plain, 4, (size_t[]){1, 1, 1, 1}, NULL),
           "work_dim is 4, and the device takes 1 to 3\n");
    CHECK(clFinish(queue));
}

static void arguments(void)
{
    const cl_double wide[4] = {0};
    cl_int status;

    set_up();

    cl_program program = build(source, "");
    cl_kernel takes = clCreateKernel(program, "takes", NULL);

    EXPECT(clSetKernelArg(takes, 0, 4, wide),
           "argument 0 .float .y. of takes needs 8 bytes .a cl_mem., and was given 4\n");
    EXPECT(clSetKernelArg(takes, 1, 8, wide),
           "argument 1 .int n. of takes needs 4 bytes, and was given 8\n");
    EXPECT(clSetKernelArg(takes, 2, 12, wide),
           "argument 2 .* p. of takes needs 16 bytes, and was given 12\n");
    EXPECT(clSetKernelArg(takes, 3, 4, wide), "argument 3 .* of takes is local memory, .*\n");
    EXPECT(clSetKernelArg(takes, 4, 4, wide), "takes has no argument 4: it has 4, .*\n");
    clCreateKernel(program, "take", &status);
    EXPECT(status, "the program's kernels are: .*takes.*\n");
}

static void memory(void)
{
    char host[64] = {0};
    cl_int status;

    set_up();

    size_t most = limit(CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof(cl_ulong)),
           alignment = limit(CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof(cl_uint)) / 8;
    cl_mem x = buffer_of(0, 1024, NULL), hidden = buffer_of(CL_MEM_HOST_NO_ACCESS, 64, NULL);

    clCreateBuffer(context, 0, most + 1, NULL, &status);
    EXPECT(status, "%zu bytes are more than the device's largest allocation of %zu .*\n", most + 1,
           most);
    clCreateBuffer(context, 0, 64, host, &status);
    EXPECT(status, "a host_ptr needs CL_MEM_USE_HOST_PTR .*\n");
    clCreateSubBuffer(x, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 1025}, &status);
    EXPECT(status, "1025 bytes at offset 0 go past the end of buffer #0, which has 1024\n");
    clCreateSubBuffer(x, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){1, 4}, &status);
    EXPECT(status, "a sub-buffer's origin must be a multiple of %zu bytes .*, and 1 is not\n",
           alignment);
    EXPECT(clEnqueueReadBuffer(queue, x, CL_TRUE, 1000, 64, host, 0, NULL, NULL),
           ".*64 bytes at offset 1000 .*buffer #0, which has 1024\n");
    EXPECT(clEnqueueReadBuffer(queue, hidden, CL_TRUE, 0, 64, host, 0, NULL, NULL),
           "buffer #1 was created with CL_MEM_HOST_NO_ACCESS\n");
    EXPECT(clEnqueueFillBuffer(queue, x, host, 4, 0, 6, 0, NULL, NULL),
           "the offset 0 and the size 6 must be multiples of the pattern's 4 bytes\n");
    EXPECT(clEnqueueCopyBuffer(queue, x, x, 0, 8, 16, 0, NULL, NULL),
           "the 16 bytes at offset 0 of buffer #0 overlap their copy at offset 8\n");
    EXPECT(clEnqueueReadBuffer(queue, x, CL_TRUE, 0, 64, host, 0, (cl_event[]){NULL}, NULL),
           "a wait list of 0 events must be NULL\n");
    CHECK(clFinish(queue));
}

/* Not every runtime survives this launch. */
static void local_memory(void)
{
    set_up();

    cl_kernel kernel = kernel_from("kernel void k(local int *a) { a[0] = 1; }", "k");
    size_t most = limit(CL_DEVICE_LOCAL_MEM_SIZE, sizeof(cl_ulong));

    CHECK(clSetKernelArg(kernel, 0, 2 * most, NULL));
    EXPECT(enqueue(kernel, 1, (size_t[]){1}, NULL),
           "k needs %zu bytes of local memory, %zu of them for its arguments, and the device has "
           "%zu .*\n",
           2 * most, 2 * most, most);
}

/* Launches k as variants 1, 2, 2 and 1; the last is the first one built again. */
static void namesakes(void)
{
    static const char *const options[] = {"-DN=1", "-DN=2", "-DN=2", "-DN=1"};
    int result;

    set_up();

    cl_mem x = buffer_of(0, sizeof result, NULL);

    for (size_t i = 0; i < 4; i++) {
        cl_kernel kernel = clCreateKernel(
            build("kernel void k(global int *x) { *x = N; }", options[i]), "k", NULL);

        SET(kernel, 0, x);
        launch(kernel, 1);
    }
    CHECK(clEnqueueReadBuffer(queue, x, CL_FALSE, 0, sizeof result, &result, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, x, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL));
}

/* Launches a kernel of each name on standard input. */
static void named(void)
{
    static char name[4096], code[sizeof name + 64];

    set_up();

    cl_mem x = buffer_of(0, sizeof(int), NULL);

    while (scanf("%4095s", name) == 1) {
        snprintf(code, sizeof code, "kernel void %s(global int *x) { *x = 1; }", name);

        cl_kernel kernel = kernel_from(code, name);

        SET(kernel, 0, x);
        launch(kernel, 1);
    }
    CHECK(clFinish(queue));
}

/* With `parameter`, the program is killed before it could have unmapped the buffer. */
static void left_mapped(void)
{
    set_up();
    REQUIRE(clEnqueueMapBuffer(queue, buffer_of(0, 64, NULL), CL_TRUE, CL_MAP_WRITE, 0, 64, 0, NULL,
                               NULL, NULL));
    if (parameter)
        abort();
}

const struct scenario scenarios[] = {{"left_mapped", left_mapped},
                                     {"geometry", geometry},
                                     {"arguments", arguments},
                                     {"memory", memory},
                                     {"local_memory", local_memory},
                                     {"namesakes", namesakes},
                                     {"named", named},
                                     {NULL}};
