// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/twin.h"

#include "inproc/tracer/opencl/port.h"
#include "inproc/tracer/opencl/program.h"
#include "inproc/tracer/points.h"
#include "shared/code/source/points.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ADDED_PARAMETERS 2

struct findings {
    bool uses_header, lacks_header;
};

static void look_at_include(void *context, const struct source_file *from,
                            const struct include *include, const char *name,
                            struct source_file *file, bool is_new)
{
    struct findings *findings = context;
    bool is_named = strcmp(name, DEVICE_HEADER) == 0;

    (void)from;
    (void)include;
    findings->lacks_header |= is_named && !file;
    findings->uses_header |= is_named || (is_new && strstr(file->text, "FLYREC_DEVICE_H"));
}

/* The headers lie beside the folder of the libraries, in a build as in an installation. */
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

struct twin_plan twin_plan_for(const struct compilation *compilation, uint64_t hash)
{
    const char *source = compilation->source ? compilation->source : "";
    struct findings findings = {.uses_header = strstr(source, "FLYREC_DEVICE_H") != NULL};
    struct source_files *files = findings.uses_header || strstr(source, "include")
                                     ? source_files_read(compilation, 0, look_at_include, &findings)
                                     : NULL;
    struct twin_plan plan = {files && findings.uses_header && points_are_wanted(),
                             findings.lacks_header ? option_for_own_header() : NULL};

    if (plan.is_needed)
        source_points(files, device_buffers_define, NULL);
    if (files && findings.uses_header)
        points_note_on(hash, TRANSPORT_ANY);
    source_files_free(files);
    return plan;
}

static struct twin *adopt(const struct route *route, cl_program handle, uint64_t hash)
{
    struct twin *twin = malloc(sizeof *twin);

    if (!twin) {
        REAL(route, clReleaseProgram)(handle);
        return NULL;
    }
    *twin = (struct twin){route, handle, NULL, hash, 1, NULL, PTHREAD_MUTEX_INITIALIZER};
    (void)REAL(route, clGetProgramInfo)(handle, CL_PROGRAM_CONTEXT, sizeof(cl_context),
                                        &twin->context, NULL);
    return twin;
}

/* The line of the log that says most. It takes the program, which may be NULL. */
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

/* Without warnings, which the program's own build has given already. */
static char *options_with_points(const char *options)
{
    char *extended;

    return asprintf(&extended, "-w -DFLYREC_DEVICE_TRACE%s%s %s",
                    device_kinds_wanted(&session_settings) < FLYREC_KINDS
                        ? " -DFLYREC_DEVICE_CRIT_ONLY"
                        : "",
                    clock_line() ? " -DFLYREC_HOST_CLOCK_" : "", options ? options : "") < 0
               ? NULL
               : extended;
}

struct twin *twin_build(const struct call *call, cl_program program, uint64_t hash,
                        const struct compilation *compilation)
{
    const struct route *route = call->route;
    const struct clCompileProgram_args *args = call->args; /* a build's begin alike */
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
    if (handle && status == CL_SUCCESS)
        return adopt(route, handle, hash);
    give_up(route, handle, hash, status);
    return NULL;
}

struct twin *twin_link(const struct call *call, struct twin *const *twins, uint64_t hash)
{
    const struct clLinkProgram_args *args = call->args;
    cl_program *parts = calloc(args->num_input_programs, sizeof(cl_program)), handle = NULL;
    cl_int status = CL_OUT_OF_HOST_MEMORY;

    for (size_t i = 0; parts && i < args->num_input_programs; i++)
        parts[i] = twins[i]->handle;
    if (parts)
        handle = REAL(call->route, clLinkProgram)(
            args->context, args->num_devices, args->device_list, args->options,
            args->num_input_programs, parts, NULL, NULL, &status);
    free(parts);
    if (handle && status == CL_SUCCESS)
        return adopt(call->route, handle, hash);
    give_up(call->route, handle, hash, status);
    return NULL;
}

struct twin *twin_hold(struct twin *twin)
{
    /* Relaxed: the caller has a reference already. */
    if (twin)
        __atomic_add_fetch(&twin->references, 1, __ATOMIC_RELAXED);
    return twin;
}

void twin_release(struct twin *twin)
{
    /* Pairs with itself: the last holder sees all that the others did. */
    if (!twin || __atomic_sub_fetch(&twin->references, 1, __ATOMIC_ACQ_REL) != 0)
        return;
    ports_close(twin);
    REAL(twin->route, clReleaseProgram)(twin->handle);
    free(twin);
}

static struct twin_kernel *adopt_kernel(struct twin_kernel model, cl_kernel handle)
{
    struct twin_kernel *kernel = handle ? malloc(sizeof *kernel) : NULL;

    if (kernel)
        *kernel = (struct twin_kernel){twin_hold(model.twin), handle, model.has_points,
                                       model.first_added, PTHREAD_MUTEX_INITIALIZER};
    else if (handle)
        REAL(model.twin->route, clReleaseKernel)(handle);
    return kernel;
}

/* Where the runtime gives no names, they are taken to be the last. -1 if they are not there. */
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

struct twin_kernel *twin_kernel_create(struct twin *twin, const char *name, size_t count)
{
    const struct route *route = twin->route;
    cl_kernel handle = REAL(route, clCreateKernel)(twin->handle, name, NULL);
    cl_uint own_count = 0;

    if (!handle)
        return NULL;
    REAL(route, clGetKernelInfo)(handle, CL_KERNEL_NUM_ARGS, sizeof own_count, &own_count, NULL);

    int added = own_count == count + ADDED_PARAMETERS ? find_added(route, handle, own_count) : -1;

    if (added >= 0 || own_count == count)
        return adopt_kernel((struct twin_kernel){twin, NULL, added >= 0, (cl_uint)added}, handle);
    points_note_off(twin->hash, INSTRUMENTATION_FOREIGN,
                    "%s was built with another version of <" DEVICE_HEADER ">", name);
    REAL(route, clReleaseKernel)(handle);
    return NULL;
}

struct twin_kernel *twin_kernel_clone(const struct twin_kernel *from)
{
    return adopt_kernel((struct twin_kernel){from->twin, NULL, from->has_points, from->first_added},
                        REAL(from->twin->route, clCloneKernel)(from->handle, NULL));
}

void twin_kernel_free(struct twin_kernel *kernel)
{
    if (!kernel)
        return;
    REAL(kernel->twin->route, clReleaseKernel)(kernel->handle);
    twin_release(kernel->twin);
    free(kernel);
}

void twin_kernel_repeat(const struct twin_kernel *kernel, const struct call *call, cl_uint *index)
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
