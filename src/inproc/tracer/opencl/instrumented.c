// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/instrumented.h"

#include "inproc/tracer/opencl/program.h"
#include "inproc/tracer/opencl/record_sink.h"
#include "inproc/tracer/points.h"
#include "shared/code/source/points.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ADDED_PARAMETERS 2

struct include_findings {
    bool uses_header, lacks_header;
};

static void look_at_include(void *context, const struct source_file *from,
                            const struct include *include, const char *name,
                            struct source_file *file, bool is_new)
{
    struct include_findings *findings = context;
    bool is_named = strcmp(name, DEVICE_HEADER) == 0;

    (void)from;
    (void)include;
    findings->lacks_header |= is_named && !file;
    findings->uses_header |= is_named || (is_new && strstr(file->text, "FLYREC_DEVICE_H"));
}

/* The headers are in ../include from this library's folder, in a build as in an installation. */
static char *option_for_own_header(void)
{
    char *library = NULL, *header = NULL, *option = NULL;
    Dl_info self;

    if (dladdr((void *)option_for_own_header, &self))
        library = realpath(self.dli_fname, NULL);
    for (int level = 0; library && level < 2 && strrchr(library, '/'); level++)
        *strrchr(library, '/') = '\0';

    const char *quote = library && strchr(library, ' ') ? "\"" : "";

    if (!library || asprintf(&header, "%s/include/" DEVICE_HEADER, library) < 0)
        header = NULL;
    if (!header || access(header, R_OK) != 0 ||
        asprintf(&option, "-I %s%s/include%s", quote, library, quote) < 0)
        option = NULL;
    free(header);
    free(library);
    return option;
}

struct instrumented_plan instrumented_plan_for(const struct compilation *compilation, uint64_t hash)
{
    const char *source = compilation->source ? compilation->source : "";
    struct include_findings findings = {.uses_header = strstr(source, "FLYREC_DEVICE_H") != NULL};
    struct source_files *files = findings.uses_header || strstr(source, "include")
                                     ? source_files_read(compilation, 0, look_at_include, &findings)
                                     : NULL;
    struct instrumented_plan plan = {files && findings.uses_header && points_are_wanted(),
                                     findings.lacks_header ? option_for_own_header() : NULL};

    if (plan.is_needed)
        source_points(files, device_buffers_define, NULL);
    if (files && findings.uses_header)
        points_note_on(hash, TRANSPORT_ANY);
    source_files_free(files);
    return plan;
}

/* Reports the first error in the build log, and releases `handle`, which may be NULL. */
static void give_up(const struct route *route, cl_program handle, uint64_t hash, cl_int status)
{
    char *log = handle ? program_first_log(route, handle) : NULL;
    const char *line = log ? strstr(log, "error") : NULL;

    while (line && line > log && line[-1] != '\n')
        line--;
    if (line)
        points_note_off(
            hash, INSTRUMENTATION_FAILED, "the program does not build with them%s: %.*s",
            strstr(log, "flyrec_scope") ? " (is FLYREC_PARAM or FLYREC_ARG missing?)" : "",
            (int)strcspn(line, "\n"), line);
    else
        points_note_off(hash, INSTRUMENTATION_FAILED,
                        "the program does not build with them: error %d", status);
    free(log);
    if (handle)
        REAL(route, clReleaseProgram)(handle);
}

/* Takes over `handle`, the result of a build that ended with `status`. NULL if that failed. */
static struct instrumented_program *adopt(const struct route *route, cl_program handle,
                                          uint64_t hash, cl_int status)
{
    if (!handle || status != CL_SUCCESS) {
        give_up(route, handle, hash, status);
        return NULL;
    }

    struct instrumented_program *program = malloc(sizeof *program);

    if (!program) {
        REAL(route, clReleaseProgram)(handle);
        return NULL;
    }
    *program = (struct instrumented_program){.route = route,
                                             .handle = handle,
                                             .hash = hash,
                                             .references = 1,
                                             .lock = PTHREAD_MUTEX_INITIALIZER};
    (void)REAL(route, clGetProgramInfo)(handle, CL_PROGRAM_CONTEXT, sizeof(cl_context),
                                        &program->context, NULL);
    return program;
}

/* -w turns off warnings, which the program's own build has given already. */
static char *options_with_points(const char *options)
{
    char *extended;

    return asprintf(&extended, "-w -DFLYREC_DEVICE_TRACE%s%s %s",
                    device_kinds_wanted(&session_own_settings) < FLYREC_KINDS
                        ? " -DFLYREC_DEVICE_CRIT_ONLY"
                        : "",
                    clock_line() ? " -DFLYREC_HOST_CLOCK_" : "", options ? options : "") < 0
               ? NULL
               : extended;
}

struct instrumented_program *instrumented_build(const struct call *call, cl_program program,
                                                uint64_t hash,
                                                const struct compilation *compilation)
{
    const struct route *route = call->route;
    const struct clCompileProgram_args *args = call->args; /* clBuildProgram's start the same */
    const char *source = compilation->source;
    char *options = options_with_points(compilation->options);
    cl_int status = CL_OUT_OF_HOST_MEMORY;
    cl_context context = NULL;

    REAL(route, clGetProgramInfo)(program, CL_PROGRAM_CONTEXT, sizeof(cl_context), &context, NULL);

    cl_program handle =
        options ? REAL(route, clCreateProgramWithSource)(context, 1, &source, NULL, &status) : NULL;

    if (handle && call->function->handler == on_compile)
        status = REAL(route, clCompileProgram)(
            handle, args->num_devices, args->device_list, options, args->num_input_headers,
            args->input_headers, args->header_include_names, NULL, NULL);
    else if (handle)
        status = REAL(route, clBuildProgram)(handle, args->num_devices, args->device_list, options,
                                             NULL, NULL);
    free(options);
    return adopt(route, handle, hash, status);
}

struct instrumented_program *instrumented_link(const struct call *call,
                                               struct instrumented_program *const *inputs,
                                               uint64_t hash)
{
    const struct clLinkProgram_args *args = call->args;
    cl_program *parts = calloc(args->num_input_programs, sizeof(cl_program)), handle = NULL;
    cl_int status = CL_OUT_OF_HOST_MEMORY;

    for (size_t i = 0; parts && i < args->num_input_programs; i++)
        parts[i] = inputs[i]->handle;
    if (parts)
        handle = REAL(call->route, clLinkProgram)(
            args->context, args->num_devices, args->device_list, args->options,
            args->num_input_programs, parts, NULL, NULL, &status);
    free(parts);
    return adopt(call->route, handle, hash, status);
}

struct instrumented_program *instrumented_hold(struct instrumented_program *program)
{
    /* Relaxed: the caller has a reference already. */
    if (program)
        __atomic_add_fetch(&program->references, 1, __ATOMIC_RELAXED);
    return program;
}

void instrumented_release(struct instrumented_program *program)
{
    /* Pairs with the same decrement in other threads: the last holder sees all their writes. */
    if (!program || __atomic_sub_fetch(&program->references, 1, __ATOMIC_ACQ_REL) != 0)
        return;
    sinks_close(program);
    REAL(program->route, clReleaseProgram)(program->handle);
    free(program);
}

static struct instrumented_kernel *adopt_kernel(const struct instrumented_kernel *model,
                                                cl_kernel handle)
{
    struct instrumented_kernel *kernel = handle ? malloc(sizeof *kernel) : NULL;

    if (kernel)
        *kernel = (struct instrumented_kernel){.program = instrumented_hold(model->program),
                                               .handle = handle,
                                               .has_points = model->has_points,
                                               .first_added = model->first_added,
                                               .lock = PTHREAD_MUTEX_INITIALIZER};
    else if (handle)
        REAL(model->program->route, clReleaseKernel)(handle);
    return kernel;
}

/* The index of FLYREC_PARAM's parameters, or -1. Without names, they are assumed to be last. */
static int find_added(const struct route *route, cl_kernel handle, cl_uint count)
{
    for (cl_uint index = count; index-- > 1;) {
        char name[sizeof DEVICE_SCOPE_NAME] = "";
        cl_int status = REAL(route, clGetKernelArgInfo)(handle, index, CL_KERNEL_ARG_NAME,
                                                        sizeof name, name, NULL);

        if (status == CL_KERNEL_ARG_INFO_NOT_AVAILABLE || strcmp(name, DEVICE_SCOPE_NAME) == 0)
            return (int)index - 1;
    }
    return -1;
}

struct instrumented_kernel *instrumented_kernel_create(struct instrumented_program *program,
                                                       const char *name, size_t count)
{
    const struct route *route = program->route;
    cl_kernel handle = REAL(route, clCreateKernel)(program->handle, name, NULL);
    cl_uint own_count = 0;

    if (!handle)
        return NULL;
    REAL(route, clGetKernelInfo)(handle, CL_KERNEL_NUM_ARGS, sizeof own_count, &own_count, NULL);

    int added = own_count == count + ADDED_PARAMETERS ? find_added(route, handle, own_count) : -1;

    if (added >= 0 || own_count == count)
        return adopt_kernel(&(struct instrumented_kernel){.program = program,
                                                          .handle = NULL,
                                                          .has_points = added >= 0,
                                                          .first_added = (cl_uint)added},
                            handle);
    points_note_off(program->hash, INSTRUMENTATION_FOREIGN,
                    "%s was built with another version of <" DEVICE_HEADER ">", name);
    REAL(route, clReleaseKernel)(handle);
    return NULL;
}

struct instrumented_kernel *instrumented_kernel_clone(const struct instrumented_kernel *from)
{
    return adopt_kernel(from, REAL(from->program->route, clCloneKernel)(from->handle, NULL));
}

void instrumented_kernel_free(struct instrumented_kernel *kernel)
{
    if (!kernel)
        return;
    REAL(kernel->program->route, clReleaseKernel)(kernel->handle);
    instrumented_release(kernel->program);
    free(kernel);
}

void instrumented_kernel_repeat(const struct instrumented_kernel *kernel, const struct call *call,
                                cl_uint *index)
{
    cl_kernel *subject = call->args, original = *subject;
    cl_uint shift = index && *index >= kernel->first_added ? ADDED_PARAMETERS : 0;

    *subject = kernel->handle;
    if (index)
        *index += shift;
    call->function->invoke(call->real, call->args);
    if (index)
        *index -= shift;
    *subject = original;
}
