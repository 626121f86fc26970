// SPDX-License-Identifier: MIT
/* Calls with their decoded arguments, and calls that fail. */
#include "scenario.h"

static void decoded(void)
{
    char text[64];
    cl_uint count;
    cl_event marker;

    set_up();
    puts("clGetPlatformIDs(num_entries=1) = CL_SUCCESS, platforms=#0\n"
         "clGetDeviceIDs(platform=#0, device_type=CL_DEVICE_TYPE_ALL, num_entries=1) = CL_SUCCESS, "
         "devices=#0\n"
         "clCreateContext(properties=NULL, num_devices=1, devices=[#0], pfn_notify=NULL, "
         "user_data=NULL) = #0\n"
         "clCreateCommandQueue(context=#0, device=#0, properties=0) = #0");
    CHECK(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof count, &count, NULL));
    printf(
        "clGetDeviceInfo(device=#0, param_name=CL_DEVICE_MAX_COMPUTE_UNITS, param_value_size=4) = "
        "CL_SUCCESS, param_value=%u\n",
        count);
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof text, text, NULL));
    printf("clGetCommandQueueInfo(command_queue=#0, param_name=CL_QUEUE_CONTEXT, "
           "param_value_size=64) = CL_SUCCESS, param_value=%p\n",
           (void *)context);
    CHECK(clGetPlatformInfo(platform, CL_PLATFORM_PROFILE, sizeof text, text, NULL));
    printf("clGetPlatformInfo(platform=#0, param_name=CL_PLATFORM_PROFILE, param_value_size=64) = "
           "CL_SUCCESS, param_value=\"%s\"\n",
           text);

    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};

    CHECK(clReleaseContext(
        clCreateContextFromType(properties, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL)));
    printf("clCreateContextFromType(properties={CL_CONTEXT_PLATFORM=%p}, "
           "device_type=CL_DEVICE_TYPE_ALL, pfn_notify=NULL, user_data=NULL) = #1\n"
           "clReleaseContext(context=#1) = CL_SUCCESS\n",
           (void *)platform);

    cl_event user = clCreateUserEvent(context, NULL);

    CHECK(clEnqueueMarkerWithWaitList(queue, 1, &user, &marker));
    CHECK(clSetUserEventStatus(user, CL_COMPLETE));
    CHECK(clWaitForEvents(2, (cl_event[]){marker, user}));
    puts("clCreateUserEvent(context=#0) = #1\n"
         "clEnqueueMarkerWithWaitList(command_queue=#0, num_events_in_wait_list=1, "
         "event_wait_list=[#1]) = "
         "CL_SUCCESS, event=#2\n"
         "clSetUserEventStatus(event=#1, execution_status=CL_COMPLETE) = CL_SUCCESS\n"
         "clWaitForEvents(num_events=2, event_list=[#2, #1]) = CL_SUCCESS");
    CHECK(clGetEventInfo(marker, CL_EVENT_COMMAND_TYPE, sizeof count, &count, NULL));
    puts("clGetEventInfo(event=#2, param_name=CL_EVENT_COMMAND_TYPE, param_value_size=4) = "
         "CL_SUCCESS, param_value=CL_COMMAND_MARKER");

    cl_int status;

    /* Both arguments are wrong, and runtimes differ in which they look at first. */
    clCreateBuffer(context, CL_MEM_READ_ONLY | 1u << 30, 0, NULL, &status);
    printf("clCreateBuffer(context=#0, flags=CL_MEM_READ_ONLY|0x40000000, size=0, host_ptr=NULL) = "
           "%s\n",
           status == CL_INVALID_VALUE
               ? "CL_INVALID_VALUE"
               : "CL_INVALID_BUFFER_SIZE\nwarning: a buffer cannot have 0 bytes");
    clFinish(NULL);
    puts("clFinish(command_queue=NULL) = CL_INVALID_COMMAND_QUEUE");
}

static void mistakes(void)
{
    const size_t one = 1;
    char host[64];

    set_up();

    cl_kernel kernel = kernel_from("kernel void k(global int *x, int n) {}", "k");
    cl_mem buffer = buffer_of(CL_MEM_READ_WRITE, 16, NULL);

    puts("create buffer #0, 16 bytes, CL_MEM_READ_WRITE");
    SET(kernel, 0, buffer);
    clSetKernelArg(kernel, 7, 4, (void *)1);
    puts("clSetKernelArg(kernel=#0, arg_index=7, arg_size=4) = CL_INVALID_ARG_INDEX\n"
         "warning: k has no argument 7: it has 2, numbered from 0");
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL);
    puts("clEnqueueNDRangeKernel(command_queue=#0, kernel=#0, work_dim=1, global_work_offset=NULL, "
         "global_work_size=[1], local_work_size=[1], num_events_in_wait_list=0, "
         "event_wait_list=NULL) = "
         "CL_INVALID_KERNEL_ARGS\n"
         "warning: argument 1 (n) of k is unset\n"
         "1@k<1><1>(\n    int *x=<buffer #0>\n    int n=<unset>\n); refused: "
         "CL_INVALID_KERNEL_ARGS");
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 8, 12, host, 0, NULL, NULL);
    printf("clEnqueueReadBuffer(command_queue=#0, buffer=#0, blocking_read=CL_TRUE, offset=8, "
           "size=12, "
           "ptr=%p, num_events_in_wait_list=0, event_wait_list=NULL) = CL_INVALID_VALUE\n"
           "warning: clEnqueueReadBuffer is out of range: 12 bytes at offset 8 of buffer #0, which "
           "has 16\n",
           (void *)host);
    SET(kernel, 1, (cl_int){1});
    launch(kernel, 1);
    CHECK(clFinish(queue));
    puts("1@k<1><1>(\n    int *x=<buffer #0>\n    int n=<1>\n); TIME");
}

/* Names that would clear the screen, and a log of several pages. */
static void hostile_text(void)
{
    static char source[32768];

    set_up();
    for (int i = 0; i < 18; i++)
        sprintf(source + strlen(source), "int f%d(void) { return missing_%0400d; }\n", i, i);

    cl_program broken = clCreateProgramWithSource(context, 1, (const char *[]){source}, NULL, NULL);

    CHECK(clBuildProgram(broken, 0, NULL, NULL, NULL, NULL) != CL_BUILD_PROGRAM_FAILURE);
    clCreateKernel(build("kernel void k(void) {}", ""), "\033[2J\xc2\x9b\xff\n\"", NULL);
}

const struct scenario scenarios[] = {
    {"decoded", decoded}, {"mistakes", mistakes}, {"hostile_text", hostile_text}, {NULL}};
