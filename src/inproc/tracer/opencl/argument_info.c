// SPDX-License-Identifier: MIT
/* Answers clGetKernelArgInfo as the runtime would have if flyrec had not added its option. */
#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/opencl/program.h"

#include <stdlib.h>

#define ARGUMENT_QUERIES 5

static cl_program copy_from_binary(const struct route *route, cl_program handle, cl_context context,
                                   cl_device_id device)
{
    size_t sizes[MAX_DEVICES] = {0};
    unsigned char *binaries[MAX_DEVICES] = {NULL};
    cl_program copy = NULL;
    size_t bytes = 0;

    REAL(route, clGetProgramInfo)(handle, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &bytes);
    binaries[0] = sizes[0] ? malloc(sizes[0]) : NULL;
    if (binaries[0] &&
        !REAL(route, clGetProgramInfo)(handle, CL_PROGRAM_BINARIES, bytes, binaries, NULL))
        copy = REAL(route, clCreateProgramWithBinary)(context, 1, &device, sizes,
                                                      (const unsigned char **)binaries, NULL, NULL);
    free(binaries[0]);
    return copy;
}

/* Builds a copy of the program with only the traced program's own options. NULL on failure. */
static cl_program build_copy(const struct route *route, cl_program handle,
                             const struct program *program)
{
    cl_device_id devices[MAX_DEVICES];
    cl_context context = NULL;
    cl_program copy = NULL;
    char *source = program->linked ? NULL : program_source(route, handle);

    REAL(route, clGetProgramInfo)(handle, CL_PROGRAM_CONTEXT, sizeof(cl_context), &context, NULL);
    if (program_devices(route, handle, devices))
        copy = source && *source ? REAL(route, clCreateProgramWithSource)(
                                       context, 1, (const char **)&source, NULL, NULL)
                                 : copy_from_binary(route, handle, context, devices[0]);
    free(source);
    if (copy && REAL(route, clBuildProgram)(copy, 1, devices, program->options, NULL, NULL)) {
        REAL(route, clReleaseProgram)(copy);
        return NULL;
    }
    return copy;
}

/* Runtimes differ in what they answer without -cl-kernel-arg-info, so ask about a plain copy. */
static unsigned find_withheld(const struct route *route, cl_program handle,
                              const struct program *program, const char *kernel_name)
{
    cl_program copy = build_copy(route, handle, program);
    cl_kernel kernel = copy ? REAL(route, clCreateKernel)(copy, kernel_name, NULL) : NULL;
    unsigned withheld = 0;
    size_t size;

    for (unsigned i = 0; kernel && i < ARGUMENT_QUERIES; i++)
        if (REAL(route, clGetKernelArgInfo)(kernel, 0, CL_KERNEL_ARG_ADDRESS_QUALIFIER + i, 0, NULL,
                                            &size) == CL_KERNEL_ARG_INFO_NOT_AVAILABLE)
            withheld |= 1u << i;
    if (kernel)
        REAL(route, clReleaseKernel)(kernel);
    if (copy)
        REAL(route, clReleaseProgram)(copy);
    return withheld;
}

/* Whether the runtime would have refused this query without flyrec's option. */
static bool withholds(const struct route *route, cl_program handle, const char *kernel,
                      cl_kernel_arg_info query)
{
    struct program *program = object_state(KIND_PROGRAM, handle);
    unsigned bit = query - CL_KERNEL_ARG_ADDRESS_QUALIFIER;

    if (!program || !program->option_added || bit >= ARGUMENT_QUERIES)
        return false;
    session_lock();

    bool is_known = program->knows_withheld;
    unsigned withheld = program->withheld;

    session_unlock();
    if (!is_known) {
        withheld = find_withheld(route, handle, program, kernel);
        session_lock();
        program->withheld = withheld;
        program->knows_withheld = true;
        session_unlock();
    }
    return withheld >> bit & 1;
}

void on_argument_info(struct call *call)
{
    const struct clGetKernelArgInfo_args *args = call->args;
    struct kernel *kernel = object_state(KIND_KERNEL, args->kernel);
    cl_program program = NULL;

    if (kernel_argument(kernel, args->arg_indx) &&
        REAL(call->route, clGetKernelInfo)(args->kernel, CL_KERNEL_PROGRAM, sizeof(cl_program),
                                           &program, NULL) == CL_SUCCESS &&
        withholds(call->route, program, kernel->signature->name, args->param_name))
        call_refuse(call, CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
    else
        call_forward(call);
}
