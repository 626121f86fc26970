// SPDX-License-Identifier: MIT
/* Kernel objects: their signatures, and the arguments that the program sets. Samplers, too. */
#include "inproc/tracer/opencl/kernels.h"

#include "inproc/tracer/objects/blocks.h"
#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/opencl/device_addresses.h"
#include "inproc/tracer/opencl/instrumented.h"
#include "inproc/tracer/opencl/program.h"
#include "inproc/tracer/opencl/program_capture.h"
#include "inproc/tracer/opencl/program_facts.h"
#include "shared/api/opencl/parameter_name.h"
#include "shared/base/affix.h"

#include <stdio.h>
#include <stdlib.h>

#define NAME_MAX_BYTES 512

struct sampler {
    char description[SHAPE_MAX];
};

/* What clGetKernelArgInfo says of one parameter. */
struct argument_declaration {
    char name[NAME_MAX_BYTES], type[NAME_MAX_BYTES];
    cl_kernel_arg_address_qualifier address;
    cl_kernel_arg_access_qualifier access;
    cl_kernel_arg_type_qualifier qualifiers;
};

static bool ask_for_declaration(const struct route *route, cl_kernel kernel, cl_uint index,
                                struct argument_declaration *to)
{
    clGetKernelArgInfo_real *ask = REAL(route, clGetKernelArgInfo);

    if (!ask || ask(kernel, index, CL_KERNEL_ARG_TYPE_NAME, sizeof to->type - 1, to->type, NULL) ||
        ask(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof to->address, &to->address, NULL))
        return false;
    ask(kernel, index, CL_KERNEL_ARG_NAME, sizeof to->name - 1, to->name, NULL);
    restore_parameter_name(to->name);
    ask(kernel, index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof to->access, &to->access, NULL);
    ask(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof to->qualifiers, &to->qualifiers, NULL);
    return true;
}

static enum parameter_role role_of(const struct argument_declaration *declaration, bool is_pointer)
{
    if (declaration->address == CL_KERNEL_ARG_ADDRESS_LOCAL)
        return ROLE_LOCAL;
    if (!is_pointer && declaration->address == CL_KERNEL_ARG_ADDRESS_PRIVATE &&
        strncmp(declaration->type, "image", strlen("image")) != 0)
        return ROLE_VALUE;
    if (declaration->address == CL_KERNEL_ARG_ADDRESS_CONSTANT ||
        (declaration->qualifiers & CL_KERNEL_ARG_TYPE_CONST) ||
        declaration->access == CL_KERNEL_ARG_ACCESS_READ_ONLY)
        return ROLE_INPUT;
    return ROLE_OUTPUT;
}

/* Cuts "float*" down to "float", and returns whether there was a star. */
static bool strip_pointer(char *type)
{
    size_t length = strcspn(type, "*");
    bool is_pointer = type[length] == '*';

    while (length && type[length - 1] == ' ')
        length--;
    type[length] = '\0';
    return is_pointer;
}

/*
 * Cuts the target of a pointer to an array, which runtimes spell like "const __global float[3]",
 * down to "float". Copies the dimensions, "[3]", or nothing for any other type.
 */
static void strip_dimensions(char *type, char dimensions[static NAME_MAX_BYTES])
{
    const char *open = strchr(type, '['), *close = strrchr(type, ']');
    char *end = type, *rest = type;

    snprintf(dimensions, NAME_MAX_BYTES, "%.*s", open && close > open ? (int)(close + 1 - open) : 0,
             open ? open : "");
    if (!*dimensions)
        return;
    type[strcspn(type, "[(")] = '\0';
    for (char *word; (word = strsep(&rest, " "));) {
        size_t length = strlen(word);

        if (!length || starts_with(word, "__") || strcmp(word, "const") == 0)
            continue;
        if (end != type)
            *end++ = ' ';
        end = (char *)memmove(end, word, length) + length;
    }
    *end = '\0';
}

/* `facts` is what the source says of this parameter and the later ones. It is moved past this one.
 */
static bool append_parameter(char **text, const struct route *route, cl_program program,
                             cl_kernel kernel, cl_uint index, char **facts)
{
    struct argument_declaration declaration = {0};
    struct parameter_parts parts = parameters_take(facts);
    char type[2 * NAME_MAX_BYTES + 16], dimensions[NAME_MAX_BYTES], element[TYPE_NAME_MAX];
    const struct program *of = object_live_state(KIND_PROGRAM, program);
    /* A driver from before OpenCL 1.2 lacks clGetKernelArgInfo, yet its loader would call it. */
    bool known = !(of && of->predates_argument_info) &&
                 ask_for_declaration(route, kernel, index, &declaration);

    if (!declaration.name[0])
        snprintf(declaration.name, sizeof declaration.name, "arg%u", index);
    if (!known)
        return parameters_append(
            text, &(struct parameter_parts){.role = ROLE_UNKNOWN, .name = declaration.name});

    strip_dimensions(declaration.type, dimensions);

    bool is_pointer = strip_pointer(declaration.type) || *dimensions;
    enum parameter_role role = role_of(&declaration, is_pointer);
    const char *qualifier = role == ROLE_LOCAL ? "local " : role == ROLE_INPUT ? "const " : "";

    snprintf(type, sizeof type, "%s%s%s%s", is_pointer ? qualifier : "", declaration.type,
             *dimensions  ? " (*)"
             : is_pointer ? " *"
                          : "",
             dimensions);
    if (strcmp(parts.name, declaration.name) != 0)
        parts = (struct parameter_parts){.name = declaration.name, .element = "", .layout = ""};
    if (!*parts.element && !*parts.layout) {
        program_resolve_type(route, program, declaration.type, element);
        parts.element = element;
    }
    parts.role = role;
    parts.type = type;
    return parameters_append(text, &parts);
}

static const struct signature *read_signature(const struct route *route, cl_program program,
                                              cl_kernel kernel, const char *name, uint64_t hash,
                                              const char *options)
{
    const struct signature *signature = NULL;
    char *parameters = NULL;
    char *facts = program_kernel_facts(object_live_state(KIND_PROGRAM, program), name);
    cl_uint count = 0, done = 0;

    REAL(route, clGetKernelInfo)(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);

    char *rest = facts && parameters_count(facts) == count ? facts : NULL;

    while (done < count && append_parameter(&parameters, route, program, kernel, done, &rest))
        done++;
    if (done == count)
        signature = signature_intern(name, "", parameters ? parameters : "", hash, options);
    free(parameters);
    free(facts);
    return signature;
}

/* Held for the caller. Cached in the program, since many libraries create a kernel per launch. */
static const struct signature *signature_of(const struct route *route, cl_program handle,
                                            cl_kernel kernel, const char *name)
{
    struct program *program = object_live_state(KIND_PROGRAM, handle);
    const struct signature *signature = NULL;

    if (!program)
        return read_signature(route, handle, kernel, name, 0, "");
    session_lock();
    for (size_t i = 0; i < program->signature_count && !signature; i++)
        if (strcmp(program->signatures[i]->name, name) == 0)
            signature = signature_hold(program->signatures[i]);
    session_unlock();
    if (signature)
        return signature;
    signature = read_signature(route, handle, kernel, name, program->hash,
                               program->options ? program->options : "");
    session_lock();

    const struct signature **list =
        realloc(program->signatures, (program->signature_count + 1) * sizeof(void *));

    program->signatures = list ? list : program->signatures;
    if (list && signature)
        list[program->signature_count++] = signature_hold(signature);
    session_unlock();
    return signature;
}

static void start_kernel(const struct route *route, cl_program program, cl_kernel handle)
{
    struct kernel *kernel = object_claim_state(object_find(KIND_KERNEL, handle), sizeof *kernel);
    const struct program *of = object_state(KIND_PROGRAM, program);
    char *name = program_kernel_name(route, handle);

    if (kernel) {
        const struct signature *signature =
            name ? signature_of(route, program, handle, name) : NULL;

        kernel_reset(kernel, signature);
        signature_release(signature);
        kernel->build = of ? program_build_id(of) : 0;
        kernel->instrumented =
            of && of->instrumented && kernel->signature &&
                    program_may_be_replaced(route, program, of)
                ? instrumented_kernel_create(of->instrumented, name, kernel->signature->count)
                : NULL;
    }
    free(name);
}

void on_create_kernel(struct call *call)
{
    cl_program program = ARGS(call, clCreateKernel)->program;

    call_forward(call);
    if (call->created)
        start_kernel(call->route, program, (cl_kernel)call->result);
    /* A build in the background fails only after its call has returned. */
    else if (call->status == CL_INVALID_PROGRAM_EXECUTABLE && call->state->selection.failed)
        program_record_log(call->route, program);
}

void on_create_kernels(struct call *call)
{
    const struct clCreateKernelsInProgram_args *args = call->args;

    call_forward(call);
    for (size_t i = 0; args->kernels && i < min_u64(call->result_count, args->num_kernels); i++)
        start_kernel(call->route, args->program, args->kernels[i]);
}

void on_clone_kernel(struct call *call)
{
    static const struct kernel unknown;
    const struct kernel *source =
        object_state(KIND_KERNEL, ARGS(call, clCloneKernel)->source_kernel);

    call_forward(call);

    struct kernel *clone = object_claim_state(call->created, sizeof *clone);

    if (!clone)
        return;
    kernel_copy(clone, source ? source : &unknown);
    clone->instrumented =
        source && source->instrumented ? instrumented_kernel_clone(source->instrumented) : NULL;
}

void on_release_kernel(struct call *call)
{
    struct object *object = call_subject(call);
    struct kernel *kernel = object ? object->state : NULL;
    /* Detach before the release, after which the handle may be reused. Relaxed: one taker. */
    struct instrumented_kernel *instrumented =
        kernel && kernel->instrumented && object_add_references(object, 0) == 1
            ? __atomic_exchange_n(&kernel->instrumented, NULL, __ATOMIC_RELAXED)
            : NULL;

    call_release(call, object);
    instrumented_kernel_free(instrumented);
}

static void set_pointer(struct argument_value *value, const void *pointer)
{
    argument_set_bytes(value, pointer ? ARGUMENT_POINTER : ARGUMENT_NULL, &pointer,
                       pointer ? sizeof pointer : 0);
}

static bool set_sampler(struct argument_value *value, const void *handle)
{
    const struct object *object = object_find(KIND_SAMPLER, handle);
    const struct sampler *sampler = object && !object_is_released(object) ? object->state : NULL;

    if (sampler) {
        argument_set_bytes(value, ARGUMENT_SAMPLER, sampler->description,
                           strlen(sampler->description) + 1);
        value->number = object->number;
    }
    return sampler != NULL;
}

/* An eight-byte argument can be a number or a handle. Returns false if it is not a handle. */
static ALWAYS_INLINE bool set_handle(struct argument_value *value,
                                     const struct parameter *parameter, const void *handle)
{
    if (parameter->role == ROLE_VALUE)
        return parameter->element.scalar == SCALAR_UNKNOWN && set_sampler(value, handle);

    struct memory *memory = object_state(KIND_MEMORY, handle);

    if (memory) {
        blocks_label(memory);
        argument_set_memory(value, memory, 0);
        return true;
    }
    if (parameter->role == ROLE_UNKNOWN)
        return set_sampler(value, handle);
    set_pointer(value, handle);
    return true;
}

static ALWAYS_INLINE void check_not_stale(const struct call *call, const void *handle)
{
    const struct object *object = object_find(KIND_MEMORY, handle);

    if (UNLIKELY(object && object_is_stale(object)))
        object_record_stale_use(KIND_MEMORY, object->number, call->caller);
}

static ALWAYS_INLINE void set_value(struct argument_value *value, const struct parameter *parameter,
                                    size_t size, const void *bytes)
{
    bool may_be_handle = size == sizeof(cl_mem);

    if (parameter->role == ROLE_LOCAL ||
        (parameter->role == ROLE_UNKNOWN && !bytes && !may_be_handle))
        argument_set_bytes(value, ARGUMENT_LOCAL, &size, sizeof size);
    else if (!bytes)
        set_pointer(value, NULL);
    else if (!may_be_handle || !set_handle(value, parameter, (void *)load_unsigned(bytes, 8)))
        argument_set_bytes(value, ARGUMENT_BYTES, bytes, size);
}

void kernel_note_argument(struct kernel *kernel, size_t index, size_t size, const void *bytes)
{
    struct argument_value *value = kernel_argument(kernel, index);

    if (value)
        set_value(value, &kernel->signature->parameters[index], size, bytes);
}

void kernel_note_pointer(struct kernel *kernel, size_t index, const void *pointer)
{
    struct argument_value *value = kernel_argument(kernel, index);
    struct range range;

    if (!value)
        return;
    if (find_pointee(pointer, &range) || device_addresses_find(pointer, &range))
        argument_set_memory(value, range.memory, (uint64_t)((const char *)pointer - range.start));
    else
        set_pointer(value, pointer);
}

/* These buffers are not in the kernel's footprint, so a captured case may be incomplete. */
static void note_indirect_buffers(struct kernel *kernel, const void *const *addresses, size_t count)
{
    struct range range;

    kernel->reaches_host |= count != 0;
    for (size_t i = 0; i < count; i++)
        if (device_addresses_find(addresses[i], &range))
            memory_assume_written(range.memory);
}

void kernel_note_execution_info(struct kernel *kernel, cl_uint name, size_t size, const void *bytes)
{
    if (!session_inspects || !bytes)
        return;
    if (name == CL_KERNEL_EXEC_INFO_SVM_PTRS || name == CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL ||
        name == CL_KERNEL_EXEC_INFO_SVM_PTRS_ARM)
        argument_set_bytes(&kernel->indirect_pointers, ARGUMENT_BYTES, bytes, size);
    else if (name == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM ||
             name == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM_ARM)
        kernel->reaches_host = load_unsigned(bytes, size) != 0;
    else if (name == CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT)
        note_indirect_buffers(kernel, bytes, size / sizeof(cl_ulong));
}

void on_set_argument(struct call *call)
{
    const struct clSetKernelArg_args *args = call->args;
    struct kernel *kernel = object_state(KIND_KERNEL, args->kernel);
    struct argument_value *value = kernel_argument(kernel, args->arg_index);
    const struct parameter *parameter =
        value ? &kernel->signature->parameters[args->arg_index] : NULL;
    bool may_be_handle = args->arg_size == sizeof(cl_mem);

    /* Check before the real call, which may crash on a released buffer. */
    if (value && may_be_handle && args->arg_value && call->recorded &&
        (parameter->role == ROLE_INPUT || parameter->role == ROLE_OUTPUT))
        check_not_stale(call, (void *)load_unsigned(args->arg_value, 8));
    call_invoke(call);
    call->status = (cl_int)call->result;
    if (call->status != CL_SUCCESS || !value)
        return;

    if (UNLIKELY(kernel->instrumented))
        instrumented_kernel_repeat(kernel->instrumented, call,
                                   &ARGS(call, clSetKernelArg)->arg_index);
    set_value(value, parameter, args->arg_size, args->arg_value);
    if (value->kind == ARGUMENT_MEMORY)
        call->argument = value->number;
}

/* The extensions' functions that set an argument to an address have the same parameters. */
void on_set_pointer_argument(struct call *call)
{
    const struct clSetKernelArgSVMPointer_args *args = call->args;
    struct kernel *kernel = object_state(KIND_KERNEL, args->kernel);
    struct argument_value *value = kernel_argument(kernel, args->arg_index);

    call_forward(call);
    if (call->status != CL_SUCCESS || !value)
        return;
    if (kernel->instrumented)
        instrumented_kernel_repeat(kernel->instrumented, call,
                                   &ARGS(call, clSetKernelArgSVMPointer)->arg_index);
    kernel_note_pointer(kernel, args->arg_index, args->arg_value);
    if (call->recorded && value->kind == ARGUMENT_POINTER)
        check_not_stale(call, args->arg_value);
}

void on_set_execution_info(struct call *call)
{
    const struct clSetKernelExecInfo_args *args = call->args;
    struct kernel *kernel = object_state(KIND_KERNEL, args->kernel);

    call_forward(call);
    if (call->status != CL_SUCCESS || !kernel)
        return;
    if (kernel->instrumented)
        instrumented_kernel_repeat(kernel->instrumented, call, NULL);
    kernel_note_execution_info(kernel, args->param_name, args->param_value_size, args->param_value);
}

static const char *sampler_setting(const struct route *route, cl_sampler sampler,
                                   cl_sampler_info name)
{
    cl_uint value = 0;

    REAL(route, clGetSamplerInfo)(sampler, name, sizeof value, &value, NULL);
    if (name == CL_SAMPLER_NORMALIZED_COORDS)
        return value ? "normalized" : "unnormalized";
    return constant_name(value);
}

void on_create_sampler(struct call *call)
{
    call_forward(call);

    cl_sampler handle = (cl_sampler)call->result;
    struct sampler *sampler = object_claim_state(call->created, sizeof *sampler);

    if (sampler)
        snprintf(sampler->description, sizeof sampler->description, "%s %s %s",
                 sampler_setting(call->route, handle, CL_SAMPLER_NORMALIZED_COORDS),
                 sampler_setting(call->route, handle, CL_SAMPLER_ADDRESSING_MODE),
                 sampler_setting(call->route, handle, CL_SAMPLER_FILTER_MODE));
}
