// SPDX-License-Identifier: MIT
/*
 * Runs the kernel `k` of k.cl, whose one parameter is a buffer of 16 integers, all 0 at first. It
 * prints the first of them. ITEMS and GROUP give the geometry, like 64 or 4x2, and OPTIONS the
 * build's; the parameter is the number of launches.
 */
#include "scenario.h"

#include <pthread.h>

#define COUNT 16
#define THREADS 4

static cl_mem numbers;

static char *read_whole(const char *path, size_t *size)
{
    enum {
        MAX_BYTES = 1 << 20
    };
    FILE *file = fopen(path, "rb");
    char *text = calloc(1, MAX_BYTES);

    REQUIRE(file && text);
    *size = fread(text, 1, MAX_BYTES - 1, file);
    fclose(file);
    return text;
}

static cl_program from_source(const char *path)
{
    const char *source = read_whole(path, &(size_t){0});
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);

    free((void *)source);
    return program;
}

static cl_kernel kernel_of(cl_program program)
{
    cl_int status;
    cl_kernel kernel = clCreateKernel(program, "k", &status);

    CHECK(status);
    if (!numbers)
        numbers = buffer_of(0, COUNT * sizeof(int), (int[COUNT]){0});
    SET(kernel, 0, numbers);
    return kernel;
}

static cl_program built(cl_program program)
{
    CHECK(clBuildProgram(program, 0, NULL, getenv("OPTIONS"), NULL, NULL));
    return program;
}

static cl_uint sizes_from(const char *variable, size_t sizes[3])
{
    char *text = getenv(variable);
    cl_uint count = 0;

    for (; text && *text && count < 3; text += *text == 'x')
        sizes[count++] = strtoul(text, &text, 10);
    return count;
}

static void enqueue(cl_command_queue on, cl_kernel kernel, cl_event wait)
{
    size_t items[3] = {1}, group[3] = {1};
    cl_uint axes = sizes_from("ITEMS", items);

    CHECK(clEnqueueNDRangeKernel(on, kernel, axes ? axes : 1, NULL, items,
                                 sizes_from("GROUP", group) ? group : NULL, wait != NULL,
                                 wait ? &wait : NULL, NULL));
}

static void print_first(void)
{
    int first;

    CHECK(clEnqueueReadBuffer(queue, numbers, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL));
    printf("%d\n", first);
}

static void run_kernel(cl_kernel kernel)
{
    for (long i = 0; i < (parameter ? parameter : 1); i++)
        enqueue(queue, kernel, NULL);
    CHECK(clFinish(queue));
    print_first();
    CHECK(clReleaseKernel(kernel));
}

static void run_program(cl_program program)
{
    cl_kernel kernel = kernel_of(program);

    CHECK(clReleaseProgram(program));
    run_kernel(kernel);
}

static void plain(void)
{
    set_up();
    run_program(built(from_source("k.cl")));
}

/* With 20 ms between launches. */
static void steady(void)
{
    set_up();

    cl_kernel kernel = kernel_of(built(from_source("k.cl")));

    for (long i = 0; i < parameter; i++, usleep(20000)) {
        enqueue(queue, kernel, NULL);
        CHECK(clFinish(queue));
    }
    print_first();
}

static void print_binary(cl_program program)
{
    FILE *file = fopen("k.bin", "wb");
    unsigned char *binary;
    size_t size = 0;

    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    REQUIRE(file && size && (binary = malloc(size)));
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    REQUIRE(fwrite(binary, size, 1, file) == 1 && fclose(file) == 0);
    free(binary);
}

/* All that could give the added parameters away. It saves its binary in k.bin. */
static void asks(void)
{
    char options[512] = "";
    cl_uint count, references;
    size_t source_bytes;

    set_up();

    cl_program program = built(from_source("k.cl"));
    cl_kernel kernel = kernel_of(program);

    CHECK(clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL));
    CHECK(clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &source_bytes));
    CHECK(clGetProgramInfo(program, CL_PROGRAM_REFERENCE_COUNT, sizeof references, &references,
                           NULL));
    CHECK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, sizeof options, options,
                                NULL));
    printf("%u %zu %u '%s' ", count, source_bytes, references, options);
    printf("%d ", clGetKernelArgInfo(kernel, 1, CL_KERNEL_ARG_NAME, 0, NULL, &source_bytes));
    printf("%d\n", clSetKernelArg(kernel, 1, sizeof numbers, &numbers));
    run_kernel(kernel);
    print_binary(program);
}

static void cached(void)
{
    size_t size;
    const unsigned char *binary = (void *)read_whole("k.bin", &size);

    set_up();
    run_program(built(clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, NULL)));
    free((void *)binary);
}

/* From k.cl and other.cl. */
static void linked(void)
{
    cl_int status;

    set_up();

    cl_program parts[] = {from_source("k.cl"), from_source("other.cl")};

    for (size_t i = 0; i < 2; i++)
        CHECK(clCompileProgram(parts[i], 0, NULL, getenv("OPTIONS"), 0, NULL, NULL, NULL, NULL));

    cl_program program = clLinkProgram(context, 0, NULL, NULL, 2, parts, NULL, NULL, &status);

    CHECK(status);
    run_program(program);
}

/* On a queue without order, one launch waits for good, and the next overtakes it. */
static void overtakes(void)
{
    set_up();
    queue = clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);

    cl_program program = built(from_source("k.cl"));

    enqueue(queue, kernel_of(program), clCreateUserEvent(context, NULL));
    enqueue(queue, kernel_of(program), NULL);
    CHECK(clFinish(queue));
}

/* The second time with -DSECOND. The kernel's second parameter is 7. */
static void rebuilt(void)
{
    set_up();

    cl_program program = built(from_source("k.cl"));

    for (int i = 0; i < 2; i++) {
        cl_kernel kernel;

        CHECK(clCreateKernelsInProgram(program, 1, &kernel, NULL));
        CHECK(clReleaseKernel(kernel));
        kernel = kernel_of(program);
        SET(kernel, 1, (int){7});
        run_kernel(kernel);
        CHECK(clBuildProgram(program, 0, NULL, "-DSECOND", NULL, NULL));
    }
}

static void gated(void)
{
    set_up();

    cl_kernel kernel = kernel_of(built(from_source("k.cl")));
    cl_event gate = clCreateUserEvent(context, NULL);

    for (long i = 0; i < parameter; i++)
        enqueue(queue, kernel, gate);
    if (getenv("PAUSE"))
        sleep(1);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    print_first();
}

static void *launch_many(void *kernel)
{
    cl_command_queue own = clCreateCommandQueue(context, device, 0, NULL);

    for (long i = 0; i < parameter; i++)
        enqueue(own, kernel, NULL);
    CHECK(clFinish(own));
    return NULL;
}

/* They share one kernel. */
static void threads(void)
{
    pthread_t workers[THREADS];

    set_up();

    cl_kernel kernel = kernel_of(built(from_source("k.cl")));

    for (size_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&workers[i], NULL, launch_many, kernel) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(workers[i], NULL);
}

static void on_context_end(cl_context ended, void *unused)
{
    (void)ended;
    (void)unused;
    puts("the context has ended");
}

static void tidy(void)
{
    set_up();
    need_svm();
    CHECK(clSetContextDestructorCallback(context, on_context_end, NULL));
    run_program(built(from_source("k.cl")));
    CHECK(clReleaseMemObject(numbers));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
    usleep(200000);
}

const struct scenario scenarios[] = {
    {"plain", plain},   {"steady", steady},       {"asks", asks},   {"cached", cached},
    {"linked", linked}, {"rebuilt", rebuilt},     {"gated", gated}, {"threads", threads},
    {"tidy", tidy},     {"overtakes", overtakes}, {NULL},
};
