// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/program_capture.h"

#include "inproc/tracer/values/code.h"

#include <stdlib.h>

static uint32_t record(enum code_kind kind, const void *data, size_t size)
{
    return code_record((struct code_event){.kind = kind, .data = {data, size}});
}

static uint32_t record_binaries(const struct clCreateProgramWithBinary_args *args)
{
    uint32_t first = record(CODE_BINARY, args->binaries[0], args->lengths[0]);

    for (size_t i = 1; i < args->num_devices; i++)
        code_record((struct code_event){
            .kind = CODE_OTHER_BINARY,
            .of = first,
            .from = (uint32_t)object_number(KIND_DEVICE, args->device_list[i]),
            .data = {args->binaries[i], args->lengths[i]},
        });
    return first;
}

uint32_t program_record_code(const struct call *call)
{
    void (*handler)(struct call *) = call->function->handler;

    if (handler == on_program_from_binary)
        return record_binaries(call->args);
    if (handler == on_program_from_il)
        return record(CODE_IL, ARGS(call, clCreateProgramWithIL)->il,
                      ARGS(call, clCreateProgramWithIL)->length);
    if (handler == on_program_built_in) {
        const char *names = ARGS(call, clCreateProgramWithBuiltInKernels)->kernel_names;

        return record(CODE_BUILT_IN, names, strlen(names));
    }

    char *source =
        handler == on_link ? NULL : program_source(call->route, (cl_program)call->result);
    uint32_t code = source ? record(CODE_SOURCE, source, strlen(source)) : 0;

    free(source);
    return code;
}

struct compilation program_compilation(const struct call *call, cl_program program,
                                       const char *options)
{
    const struct clCompileProgram_args *args =
        call->function->handler == on_compile ? call->args : NULL;
    size_t count =
        args && args->input_headers && args->header_include_names ? args->num_input_headers : 0;
    struct given_header *headers = calloc(count + 1, sizeof *headers);
    count = headers ? count : 0;
    for (size_t i = 0; i < count; i++)
        if (args->header_include_names[i] &&
            object_live_state(KIND_PROGRAM, args->input_headers[i]))
            headers[i] = (struct given_header){args->header_include_names[i],
                                               program_source(call->route, args->input_headers[i])};

    return (struct compilation){.source = program_source(call->route, program),
                                .options = options,
                                .headers = headers,
                                .header_count = count};
}

void program_free_compilation(const struct compilation *compilation)
{
    for (size_t i = 0; i < compilation->header_count; i++)
        free(compilation->headers[i].text);
    free((void *)compilation->headers);
    free((void *)compilation->source);
}

uint32_t program_build_id(const struct program *program)
{
    return program->build || !program->code ? program->build
                                            : code_record_build(program->code, NULL);
}

uint32_t program_record_link(const struct clLinkProgram_args *args)
{
    uint32_t *parts = calloc(args->num_input_programs, sizeof *parts);

    for (size_t i = 0; parts && i < args->num_input_programs; i++) {
        const struct program *part = object_state(KIND_PROGRAM, args->input_programs[i]);

        parts[i] = part ? program_build_id(part) : 0;
    }

    uint32_t build = parts ? code_record_link(args->options, parts, args->num_input_programs) : 0;

    free(parts);
    return build;
}

void on_specialize(struct call *call)
{
    const struct clSetProgramSpecializationConstant_args *args = call->args;
    const struct program *program = object_state(KIND_PROGRAM, args->program);

    call_forward(call);
    if (call->status == CL_SUCCESS && program && program->code)
        code_record((struct code_event){.kind = CODE_CONSTANT,
                                        .of = program->code,
                                        .from = args->spec_id,
                                        .data = {args->spec_value, args->spec_size}});
}
