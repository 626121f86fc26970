// SPDX-License-Identifier: MIT
/* Launches with every kind of argument. */
#include "scenario.h"

#include <CL/cl_ext.h>
#include <math.h>

static const cl_int digits[10] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};

static void scalars(void)
{
    set_up();
    need_doubles();

    cl_kernel kernel = kernel_from(
        "typedef struct { int a; short b, c; } pair;"
        "kernel void k(char c, uchar uc, short s, int i, unsigned int u, long l, ulong ul, float f,"
        "              double d, float4 v, int3 t, pair p, local float *tile, global int *none) {}",
        "k");
    const size_t offset[] = {1, 2}, global[] = {8, 6}, local[] = {4, 2};
    cl_mem none = NULL;
    struct {
        cl_int a;
        cl_short b, c;
    } pair = {1, 2, -1};

    SET(kernel, 0, (cl_char){-5});
    SET(kernel, 1, (cl_uchar){200});
    SET(kernel, 2, (cl_short){-300});
    SET(kernel, 3, (cl_int){INT32_MIN});
    SET(kernel, 4, (cl_uint){UINT32_MAX});
    SET(kernel, 5, (cl_long){-5000000000});
    SET(kernel, 6, (cl_ulong){UINT64_MAX});
    SET(kernel, 7, (cl_float){0.1f});
    SET(kernel, 8, (cl_double){1.0 / 3});
    SET(kernel, 9, ((cl_float4){{1.5f, -0.0f, NAN, -INFINITY}}));
    SET(kernel, 10, ((cl_int3){{7, 8, 9}}));
    SET(kernel, 11, pair);
    CHECK(clSetKernelArg(kernel, 12, 256, NULL));
    SET(kernel, 13, none);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, offset, global, local, 0, NULL, NULL));
    CHECK(clFinish(queue));
    puts("1@k<4,2><2,3><from 1,2>(\n"
         "    char c=<-5>\n"
         "    uchar uc=<200>\n"
         "    short s=<-300>\n"
         "    int i=<-2147483648>\n"
         "    uint u=<4294967295>\n"
         "    long l=<-5000000000>\n"
         "    ulong ul=<18446744073709551615>\n"
         "    float f=<0.1>\n"
         "    double d=<0.3333333333333333>\n"
         "    float4 v=<(1.5, -0, nan, -inf)>\n"
         "    int3 t=<(7, 8, 9)>\n"
         "    pair p=<{a=1, b=2, c=-1}>\n"
         "    local float *tile=<local 256 bytes>\n"
         "    int *none=<NULL>\n"
         "); TIME");
}

static void buffers(void)
{
    set_up();

    cl_kernel kernel =
        kernel_from("kernel void k(global const int *in, constant half *h, global float2 *out,"
                    "              global int *hidden)"
                    "{ out[0].y = vload_half(1, h); hidden[0] = in[9]; }",
                    "k");
    cl_mem in = buffer_of(CL_MEM_READ_ONLY, sizeof digits, digits);
    cl_mem halves = buffer_of(0, 6, (cl_half[]){0x3c00, 0xc100, 0x2e66});
    cl_mem out = buffer_of(0, 16, (cl_float[]){1, 2, 3, 4});
    cl_mem hidden = buffer_of(CL_MEM_HOST_NO_ACCESS, 4, &digits[3]);
    const size_t items = 1;

    SET(kernel, 0, in);
    SET(kernel, 1, halves);
    SET(kernel, 2, out);
    SET(kernel, 3, hidden);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    CHECK(clFinish(queue));
    puts("1@k<auto><1 items>(\n"
         "    const int *in=<buffer #0 0, 1, 2, 3, 4, 5, 6, 7, ...>\n"
         "    const half *h=<buffer #1 1, -2.5, 0.1>\n"
         "    float2 *out=<buffer #2 (1, 2), (3, 4)>\n"
         "    int *hidden=<buffer #3 3>\n"
         "    ----\n"
         "    float2 *out=<buffer #2 (1, -2.5), (3, 4)>\n"
         "    int *hidden=<buffer #3 9>\n"
         "); TIME");
}

static void sub_buffer(void)
{
    static cl_int contents[2048] = {[0] = 5, [1024] = 7, [1025] = 8};

    set_up();

    cl_kernel kernel =
        kernel_from("kernel void k(global int *whole, global int *part) { part[1]++; }", "k");
    cl_mem whole = buffer_of(0, sizeof contents, contents);
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){4096, 8}, NULL);

    SET(kernel, 0, whole);
    SET(kernel, 1, part);
    CHECK(clEnqueueTask(queue, kernel, 0, NULL, NULL));
    CHECK(clFinish(queue));
    puts("1@k<1><1>(\n"
         "    int *whole=<buffer #0 5, 0, 0, 0, 0, 0, 0, 0, ...>\n"
         "    int *part=<buffer #0+4096 7, 8>\n"
         "    ----\n"
         "    int *whole=<buffer #0 5, 0, 0, 0, 0, 0, 0, 0, ...>\n"
         "    int *part=<buffer #0+4096 7, 9>\n"
         "); TIME");
}

static void images(void)
{
    set_up();

    cl_kernel kernel =
        kernel_from("kernel void k(read_only image2d_t in, sampler_t s, write_only image2d_t out)"
                    "{ write_imageui(out, (int2)0, read_imageui(in, s, (float2)(0.9f, 0))); }",
                    "k");
    cl_mem in = image_of(2, 1, (cl_uchar[]){1, 2, 3, 4, 5, 6, 7, 8});
    cl_mem out = image_of(1, 1, (cl_uchar[]){0, 0, 0, 0});
    cl_sampler sampler =
        clCreateSampler(context, CL_TRUE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, NULL);

    SET(kernel, 0, in);
    SET(kernel, 1, sampler);
    SET(kernel, 2, out);
    launch(kernel, 1);
    CHECK(clFinish(queue));
    puts("1@k<1><1>(\n"
         "    image2d_t in=<image #0 2x1 CL_RGBA CL_UNSIGNED_INT8 (1, 2, 3, 4), (5, 6, 7, 8)>\n"
         "    sampler_t s=<sampler #0 normalized CL_ADDRESS_CLAMP_TO_EDGE CL_FILTER_NEAREST>\n"
         "    image2d_t out=<image #1 1x1 CL_RGBA CL_UNSIGNED_INT8 (0, 0, 0, 0)>\n"
         "    ----\n"
         "    image2d_t out=<image #1 1x1 CL_RGBA CL_UNSIGNED_INT8 (5, 6, 7, 8)>\n"
         "); TIME");
}

static void image_over_buffer(void)
{
    set_up();

    cl_kernel kernel =
        kernel_from("kernel void k(read_only image1d_buffer_t in, constant int *n) {}", "k");
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE1D_BUFFER, 2,
                           .buffer = buffer_of(CL_MEM_HOST_NO_ACCESS, 32, digits)};
    cl_mem image =
        clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_SIGNED_INT32}, &shape, NULL, NULL);

    /* PoCL 3.1 crashes if such an image is a kernel's only memory. */
    cl_mem other = buffer_of(0, 4, digits);

    SET(kernel, 0, image);
    SET(kernel, 1, other);
    launch(kernel, 1);
    CHECK(clFinish(queue));
    puts("1@k<1><1>(\n"
         "    image1d_buffer_t in=<image #1 2 CL_RGBA CL_SIGNED_INT32 (0, 1, 2, 3), (4, 5, 6, 7)>\n"
         "    const int *n=<buffer #2 0>\n"
         "); TIME");
}

static const char increment_source[] = "kernel void k(global int *x) { x[0]++; }";

static void expect_increment(int number, const char *buffer, int before, const char *rest)
{
    printf("%d@k<1><1>(\n    int *x=<%s %d%s>\n    ----\n    int *x=<%s %d%s>\n); TIME\n", number,
           buffer, before, rest, buffer, before + 1, rest);
}

static void svm(void)
{
    set_up();
    need_svm();

    cl_kernel kernel = kernel_from(increment_source, "k");
    cl_int *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof digits, 0);

    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, shared, digits, sizeof digits, 0, NULL, NULL));
    CHECK(clSetKernelArgSVMPointer(kernel, 0, shared + 8));
    launch(kernel, 1);
    launch(clCloneKernel(kernel, NULL), 1);
    CHECK(clFinish(queue));
    expect_increment(1, "buffer #0+32", 8, ", 9");
    expect_increment(2, "buffer #0+32", 9, ", 9");
}

static void unified_memory(void)
{
    set_up();
    if (!device_has("cl_intel_unified_shared_memory"))
        skip("the runtime has no unified shared memory");

    cl_kernel kernel = kernel_from(increment_source, "k");
    clSharedMemAllocINTEL_fn allocate =
        clGetExtensionFunctionAddressForPlatform(platform, "clSharedMemAllocINTEL");
    clSetKernelArgMemPointerINTEL_fn set =
        clGetExtensionFunctionAddressForPlatform(platform, "clSetKernelArgMemPointerINTEL");
    cl_int *shared = allocate(context, device, NULL, sizeof *shared, 0, NULL);

    *shared = 41;
    CHECK(set(kernel, 0, shared));
    launch(kernel, 1);
    CHECK(clFinish(queue));
    expect_increment(1, "buffer #0", 41, "");
}

static void launch_increment_of(cl_program program)
{
    cl_mem buffer = buffer_of(0, 4, &digits[4]);
    cl_kernel kernel = NULL;

    CHECK(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    SET(kernel, 0, buffer);
    launch(kernel, 1);
    CHECK(clFinish(queue));
}

/* The binary is that of a run before, as in a kernel cache: parameter 1 only writes it. */
static void binary(void)
{
    static unsigned char bytes[1 << 20];
    unsigned char *address = bytes;
    size_t size = 0;

    set_up();

    FILE *file = fopen("kernel.bin", parameter ? "w" : "r");

    CHECK(!file);
    if (parameter) {
        cl_program built = build(increment_source, "-DCACHED");

        CHECK(clGetProgramInfo(built, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
        CHECK(clGetProgramInfo(built, CL_PROGRAM_BINARIES, sizeof address, &address, NULL));
        CHECK(fwrite(bytes, size, 1, file) != 1 || fclose(file));
        return;
    }
    size = fread(bytes, 1, sizeof bytes, file);

    cl_program program = clCreateProgramWithBinary(context, 1, &device, &size,
                                                   (const unsigned char **)&address, NULL, NULL);

    CHECK(clBuildProgram(program, 0, NULL, "-DCACHED", NULL, NULL));
    launch_increment_of(program);
    expect_increment(1, "buffer #0", 4, "");
}

static void linked(void)
{
    const char *source = "typedef int count; kernel void k(global count *x) { x[0]++; }";

    set_up();

    cl_program part = clCreateProgramWithSource(context, 1, &source, NULL, NULL);

    CHECK(clCompileProgram(part, 0, NULL, "", 0, NULL, NULL, NULL, NULL));
    launch_increment_of(clLinkProgram(context, 0, NULL, "", 1, &part, NULL, NULL, NULL));
    puts("1@k<1><1>(\n    count *x=<buffer #0 4>\n    ----\n    count *x=<buffer #0 5>\n); TIME");
}

static void typedefs(void)
{
    set_up();
    need_doubles();

    cl_program program =
        build("#if BITS == 64\n typedef double real;\n#else\n typedef float real;\n#endif\n"
              "#ifdef cl_khr_fp64\n typedef long index;\n#else\n typedef int index;\n#endif\n"
              "kernel void k(real a, global const real *x, index i, global const ushort *b) {}",
              "-D BITS=32");
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    cl_mem x = buffer_of(0, 8, (cl_float[]){0.25f, 1e10f});
    cl_mem b = buffer_of(0, 4, (cl_ushort[]){0x3fc0, 0xc049});

    SET(kernel, 0, (cl_float){2.5f});
    SET(kernel, 1, x);
    SET(kernel, 2, (cl_long){3});
    SET(kernel, 3, b);
    launch(kernel, 1);
    CHECK(clFinish(queue));
    puts("1@k<1><1>(\n"
         "    real a=<2.5>\n"
         "    const real *x=<buffer #0 0.25, 1e+10>\n"
         "    index i=<bytes 03 00 00 00 00 00 00 00>\n"
         "    const ushort *b=<buffer #1 16320, 49225>\n"
         "); TIME");
}

/* `parameter` elements, which is many pages' worth, behind a wait list that fills a page too. */
static void large(void)
{
    static cl_event gates[600];
    cl_int *contents = malloc(parameter * sizeof *contents);
    const size_t one = 1;

    for (int i = 0; i < parameter; i++)
        contents[i] = i;
    set_up();

    cl_kernel kernel = increment_kernel(buffer_of(0, parameter * sizeof *contents, contents));

    free(contents);
    for (size_t i = 0; i < 600; i++)
        CHECK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &gates[i]));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 600, gates, NULL));
    CHECK(clFinish(queue));
}

static void command_buffer(void)
{
    set_up();
    if (!device_has("cl_khr_command_buffer"))
        skip("the runtime has no command buffers");

    /* Declared here, since the headers' own declarations change with the extension's version. */
    void *(*create)(cl_uint, const cl_command_queue *, const void *, cl_int *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clCreateCommandBufferKHR");
    cl_int (*add)(void *, cl_command_queue, const void *, cl_kernel, cl_uint, const size_t *,
                  const size_t *, const size_t *, cl_uint, const cl_uint *, cl_uint *, void *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clCommandNDRangeKernelKHR");
    void *copy = clGetExtensionFunctionAddressForPlatform(platform, "clCommandCopyBufferKHR");
    cl_int (*old_copy)(void *, cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, cl_uint,
                       const cl_uint *, cl_uint *, void *) = copy;
    cl_int (*new_copy)(void *, cl_command_queue, const void *, cl_mem, cl_mem, size_t, size_t,
                       size_t, cl_uint, const cl_uint *, cl_uint *, void *) = copy;
    cl_int (*finalize)(void *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clFinalizeCommandBufferKHR");
    cl_int (*enqueue)(cl_uint, cl_command_queue *, void *, cl_uint, const cl_event *, cl_event *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueCommandBufferKHR");
    cl_mem counts = buffer_of(0, 8, digits), copied = buffer_of(0, 8, NULL);
    cl_kernel kernel = increment_kernel(counts);
    void *commands = create(1, &queue, NULL, NULL);
    const size_t two = 2;
    cl_uint point;
    cl_int result[2];

    CHECK(add(commands, NULL, NULL, kernel, 1, NULL, &two, &two, 0, NULL, &point, NULL));
    /* `parameter` says whether the extension is of version 0.9.5 or later. */
    CHECK(parameter ? new_copy(commands, NULL, NULL, counts, copied, 0, 0, 8, 1, &point, NULL, NULL)
                    : old_copy(commands, NULL, counts, copied, 0, 0, 8, 1, &point, NULL, NULL));
    CHECK(finalize(commands));
    for (int i = 1; i <= 2; i++) {
        CHECK(enqueue(0, NULL, commands, 0, NULL, NULL));
        CHECK(clFinish(queue));
        printf("run command buffer; TIME\n%d@increment<2><1>(\n    int *counts=<buffer #0>\n"
               "); in a command buffer\n",
               i);
    }
    CHECK(clEnqueueReadBuffer(queue, copied, CL_TRUE, 0, sizeof result, result, 0, NULL, NULL));
    CHECK(result[1] != 3);
}

const struct scenario scenarios[] = {
    {"scalars", scalars},
    {"buffers", buffers},
    {"sub_buffer", sub_buffer},
    {"images", images},
    {"image_over_buffer", image_over_buffer},
    {"svm", svm},
    {"unified_memory", unified_memory},
    {"binary", binary},
    {"linked", linked},
    {"typedefs", typedefs},
    {"large", large},
    {"command_buffer", command_buffer},
    {NULL},
};
