// SPDX-License-Identifier: MIT
/*
 * An ordinary OpenCL program with bugs to find: it blurs four frames, and scales each to a peak
 * of 1.
 *
 *   pipeline          works
 *   pipeline edge     a build option makes the blur's last window one too short
 *   pipeline stale    the host forgets to send the third frame
 *   pipeline nan      the third frame is black, and scaling it divides 0 by 0
 *   pipeline leak     each frame's output is never released, and one buffer is used after that
 *   pipeline crash    the fourth blur gets a wild stride
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define N 256
#define FRAMES 4

static const char *source =
    "kernel void blur(global const float *in, global float *out, long stride)\n"
    "{\n"
    "    int i = get_global_id(0), last = get_global_size(0) - 1 - MARGIN;\n"
    "\n"
    "    out[i] = (in[max(i - 1, 0)] + in[i * stride] + in[min(i + 1, last)]) / 3;\n"
    "}\n"
    "\n"
    "kernel void scale(global float *x, float peak)\n"
    "{\n"
    "    x[get_global_id(0)] /= peak;\n"
    "}\n";

static const char *bug = "";
static cl_context context;
static cl_command_queue queue;
static cl_kernel blur, scale;

static bool planted(const char *name)
{
    return strcmp(bug, name) == 0;
}

static void check(cl_int status, const char *step)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "pipeline: cannot %s: OpenCL error %d\n", step, status);
        exit(1);
    }
}

static void set_up(void)
{
    cl_platform_id platform;
    cl_device_id device;
    cl_int status;

    check(clGetPlatformIDs(1, &platform, NULL), "find a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "find a device");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "create a context");
    queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "create a queue");

    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);

    check(clBuildProgram(program, 1, &device, planted("edge") ? "-DMARGIN=1" : "-DMARGIN=0", NULL,
                         NULL),
          "build the program");
    blur = clCreateKernel(program, "blur", &status);
    scale = clCreateKernel(program, "scale", &status);
    clReleaseProgram(program);
}

static float process(int frame, cl_mem in)
{
    const cl_long stride = planted("crash") && frame == 4 ? 1L << 40 : 1;
    const float brightness = planted("nan") && frame == 3 ? 0 : (float)frame,
                peak = brightness * (N - 1);
    const size_t items = N;
    float pixels[N];
    cl_mem out = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof pixels, NULL, NULL);

    for (int i = 0; i < N; i++)
        pixels[i] = brightness * (float)i;
    if (!planted("stale") || frame != 3)
        check(clEnqueueWriteBuffer(queue, in, CL_TRUE, 0, sizeof pixels, pixels, 0, NULL, NULL),
              "send a frame");
    clSetKernelArg(blur, 0, sizeof(cl_mem), &in);
    clSetKernelArg(blur, 1, sizeof(cl_mem), &out);
    clSetKernelArg(blur, 2, sizeof stride, &stride);
    check(clEnqueueNDRangeKernel(queue, blur, 1, NULL, &items, NULL, 0, NULL, NULL), "blur");
    clSetKernelArg(scale, 0, sizeof(cl_mem), &out);
    clSetKernelArg(scale, 1, sizeof peak, &peak);
    check(clEnqueueNDRangeKernel(queue, scale, 1, NULL, &items, NULL, 0, NULL, NULL), "scale");
    check(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof pixels, pixels, 0, NULL, NULL),
          "read a frame");
    if (!planted("leak"))
        clReleaseMemObject(out);
    return pixels[N - 1];
}

int main(int argc, char **argv)
{
    size_t bytes;

    bug = argc > 1 ? argv[1] : "";
    set_up();

    cl_mem in = clCreateBuffer(context, CL_MEM_READ_ONLY, N * sizeof(float), NULL, NULL);

    for (int frame = 1; frame <= FRAMES; frame++)
        printf("frame %d ends in %g\n", frame, process(frame, in));
    if (planted("leak")) {
        /* This part keeps the buffer alive, so the runtime does not notice. */
        clCreateSubBuffer(in, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 64}, NULL);
    }
    clReleaseMemObject(in);
    if (planted("leak"))
        clGetMemObjectInfo(in, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    clReleaseKernel(blur);
    clReleaseKernel(scale);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return 0;
}
