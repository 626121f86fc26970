// SPDX-License-Identifier: MIT
/* Kernels whose parameters' types only the source can give. Each prints what flyrec should show. */
#include "scenario.h"

#include <stdio.h>

static void launch_with(cl_program program, cl_mem first, cl_mem second)
{
    cl_kernel kernel = clCreateKernel(program, "k", NULL);

    SET(kernel, 0, first);
    SET(kernel, 1, second);
    launch(kernel, 1);
    CHECK(clFinish(queue));
}

/* The device fills in the members, so the compiler is the judge of where they are. */
static void structs(void)
{
    FILE *header = fopen("body.h", "w");

    fputs("typedef REAL real;\n"
          "struct __attribute__((packed)) tag { char kind; short code; };\n"
          "typedef struct { uchar id; float3 at; struct tag tags[2]; real mass[N]; } body;\n",
          header);
    fclose(header);
    set_up();

    cl_program program =
        build("#include \"body.h\"\n"
              "kernel void k(global body *b, struct tag t) {\n"
              "    b->id = 7; b->at = (float3)(1, 2, 3); b->tags[1] = t; b->mass[1] = 0.5f;\n"
              "}",
              "-I . -D REAL=float -D N=2");
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    cl_mem bodies = buffer_of(0, 60, (char[60]){0});

    SET(kernel, 0, bodies);
    CHECK(clSetKernelArg(kernel, 1, 3, (char[]){-1, 2, 0}));
    launch(kernel, 1);
    CHECK(clFinish(queue));
    puts("1@k<1><1>(\n"
         "    body *b=<buffer #0 {id=0, at=(0, 0, 0), tags[0].kind=0, tags[0].code=0, "
         "tags[1].kind=0, tags[1].code=0, mass=[0, 0]}, and 12 of a struct's 48 bytes>\n"
         "    struct tag t=<{kind=-1, code=2}>\n"
         "    ----\n"
         "    body *b=<buffer #0 {id=7, at=(1, 2, 3), tags[0].kind=0, tags[0].code=0, "
         "tags[1].kind=-1, tags[1].code=2, mass=[0, 0.5]}, and 12 of a struct's 48 bytes>\n"
         "); TIME");
}

static void pointer_to_array(void)
{
    set_up();
    launch_with(
        build("kernel void k(global const float (*const a)[3], global const int (*b)[1][2]) {}",
              ""),
        buffer_of(0, 12, (cl_float[]){1, 2, 3}), NULL);
    puts("1@k<1><1>(\n"
         "    const float (*a)[3]=<buffer #0 1, 2, 3>\n"
         "    const int (*b)[1][2]=<NULL>\n"
         "); TIME");
}

static const char casting_source[] =
    "#define AT(p) *(global T *)(p)\n"
    "kernel void k(global const uchar *from, global void *to) { AT(to) = AT(from + 4) / 2; }";

static void launch_casting(cl_program program)
{
    cl_mem from = buffer_of(0, 8, (cl_float[]){1, 3});

    launch_with(program, from, buffer_of(0, 4, (cl_float[]){0}));
    puts("1@k<1><1>(\n"
         "    const uchar *from=<buffer #0 1, 3>\n"
         "    void *to=<buffer #1 0>\n"
         "    ----\n"
         "    void *to=<buffer #1 1.5>\n"
         "); TIME");
}

static void casts(void)
{
    set_up();

    cl_program program = build(casting_source, "-D T=int");

    CHECK(clBuildProgram(program, 0, NULL, "-D T=float", NULL, NULL));
    launch_casting(program);
}

static void linked_casts(void)
{
    set_up();

    cl_program part =
        clCreateProgramWithSource(context, 1, &(const char *){casting_source}, NULL, NULL);

    CHECK(clCompileProgram(part, 0, NULL, "-D T=float", 0, NULL, NULL, NULL, NULL));
    launch_casting(clLinkProgram(context, 0, NULL, "", 1, &part, NULL, NULL, NULL));
}

/* Loads the file "binary", which it first makes from the source if `parameter` is 1. */
static void cached_casts(void)
{
    static unsigned char bytes[1 << 20];
    unsigned char *binary = bytes;
    FILE *file = fopen("binary", parameter ? "w" : "r");
    size_t size;

    set_up();
    if (parameter) {
        cl_program built = build(casting_source, "-D T=float");

        CHECK(clGetProgramInfo(built, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
        CHECK(size > sizeof bytes);
        CHECK(clGetProgramInfo(built, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
        fwrite(bytes, 1, size, file);
    } else {
        size = fread(bytes, 1, sizeof bytes, file);
    }
    fclose(file);

    cl_program program = clCreateProgramWithBinary(context, 1, &device, &size,
                                                   &(const unsigned char *){bytes}, NULL, NULL);

    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    launch_casting(program);
}

const struct scenario scenarios[] = {
    {"structs", structs},           {"pointer_to_array", pointer_to_array}, {"casts", casts},
    {"linked_casts", linked_casts}, {"cached_casts", cached_casts},         {NULL},
};
