// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/program_facts.h"

#include "inproc/tracer/opencl/binary_facts.h"
#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/points.h"
#include "inproc/tracer/values/code.h"
#include "shared/code/kernels/facts.h"

#include <stdio.h>
#include <stdlib.h>

void program_set_facts(struct program *program, char *facts)
{
    session_lock();
    free(program->facts);
    program->facts = facts;
    session_unlock();
}

char *program_copy_facts(const struct program *program)
{
    session_lock();

    char *copy = program->facts ? strdup(program->facts) : NULL;

    session_unlock();
    return copy;
}

void program_inherit_facts(struct program *program, const struct program *part)
{
    char *joined;

    session_lock();
    if (part->facts &&
        asprintf(&joined, "%s%s", program->facts ? program->facts : "", part->facts) >= 0) {
        free(program->facts);
        program->facts = joined;
    }
    session_unlock();
}

char *program_kernel_facts(const struct program *program, const char *kernel)
{
    session_lock();

    char *found = program ? kernel_facts_find(program->facts, kernel) : NULL;

    session_unlock();
    return found;
}

void on_program_info(struct call *call)
{
    const struct clGetProgramInfo_args *args = call->args;
    const struct program *program = args->param_name == CL_PROGRAM_BINARIES && args->param_value
                                        ? object_live_state(KIND_PROGRAM, args->program)
                                        : NULL;
    char *facts = program ? program_copy_facts(program) : NULL;
    uint32_t build = program ? program->build : 0;
    size_t sizes[MAX_DEVICES], bytes = 0;

    /* Ask first: a binary may grow later, and the program's buffer would not. */
    if ((facts || build) &&
        REAL(call->route, clGetProgramInfo)(args->program, CL_PROGRAM_BINARY_SIZES, sizeof sizes,
                                            sizes, &bytes) != CL_SUCCESS)
        bytes = 0;
    call_forward(call);

    unsigned char *const *binaries = args->param_value;
    size_t count = min_u64(min_u64(bytes, sizeof sizes) / sizeof *sizes,
                           args->param_value_size / sizeof *binaries);

    for (size_t i = 0; call->status == CL_SUCCESS && i < count; i++) {
        if (!binaries[i] || !sizes[i])
            continue;

        uint64_t hash = hash_bytes(HASH_START, binaries[i], sizes[i]);

        if (facts)
            binary_facts_store(hash, facts);
        if (build)
            code_record_product(build, hash);
    }
    free(facts);
}

bool program_may_be_replaced(const struct route *route, cl_program handle,
                             const struct program *program)
{
    const char *standard = program->options ? strstr(program->options, "-cl-std=") : NULL;
    cl_device_id devices[MAX_DEVICES];
    size_t bytes = 0;

    if (!session_is_standby)
        return true;

    const struct device *device =
        program_devices(route, handle, devices) ? device_of(route, devices[0]) : NULL;

    /* Only OpenCL 2.0 has this query, and such variables. */
    if (device && device->svm)
        REAL(route, clGetProgramBuildInfo)
    (handle, devices[0], CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, sizeof bytes, &bytes, NULL);
    if (!bytes && !(standard && strncmp(standard, "-cl-std=CL1", strlen("-cl-std=CL1")) != 0))
        return true;
    points_note_off(program->hash, INSTRUMENTATION_FAILED,
                    "a program that may have variables of its own must be traced from its start");
    return false;
}
