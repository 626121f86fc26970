// SPDX-License-Identifier: MIT
#include "tool/cases/replay/reproducer.h"
#include "tool/cases/replay/opencl/image.h"
#include "tool/cases/replay/opencl/session.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

extern const char opencl_prelude[]; /* from tool/cases/replay/preludes.S */

static bool add_unit(struct reproducer *to, const struct program_text *program, size_t index)
{
    static const char *const kinds[][2] = {[CODE_SOURCE] = {"source", "cl"},
                                           [CODE_BINARY] = {"binary", "bin"},
                                           [CODE_IL] = {"il", "spv"},
                                           [CODE_BUILT_IN] = {"built_in", "txt"}};
    const struct program_unit *unit = &program->units[index];
    char *name = xasprintf("kernel%.0zu.%s", index, kinds[unit->origin][1]);
    bool written = reproducer_put_file(to, name, string_span(NULL),
                                       (struct span){unit->code.data, unit->code.length});
    struct text *out = &to->code;

    text_printf(out, "    units[%zu] = program_from_%s(\"%s\");\n", index, kinds[unit->origin][0],
                name);
    for (size_t i = 0; unit->origin == CODE_IL && i < unit->captured->constant_count; i++) {
        const struct case_constant *constant = &unit->captured->constants[i];

        text_printf(out,
                    "    CHECK(clSetProgramSpecializationConstant(units[%zu], %" PRIu64 ", %zu, (",
                    index, constant->id, constant->value.length);
        code_add_bytes(out, &constant->value);
        text_add(out, ")));\n");
    }
    if (unit->origin != CODE_BUILT_IN && (!program->linked || unit->origin != CODE_BINARY)) {
        text_printf(out, "    %s(units[%zu], ", program->linked ? "compile" : "build", index);
        code_add_literal(out, unit->options.data);
        text_add(out, ");\n");
    }
    free(name);
    return written;
}

static bool add_program(struct reproducer *to, const struct program_text *program)
{
    struct text *out = &to->code;
    bool written = true;

    text_printf(out, "\n    cl_program units[%zu];\n", program->count);
    for (size_t i = 0; written && i < program->count; i++)
        written = add_unit(to, program, i);
    text_add(out, "    cl_kernel kernel = kernel_of(");
    if (program->linked) {
        text_printf(out, "link_units(units, %zu, ", program->count);
        code_add_literal(out, program->link_options);
    }
    text_add(out, program->linked ? "), " : "units[0], ");
    code_add_literal(out, to->test->kernel);
    text_add(out, ");\n\n");
    return written;
}

static void add_storage(struct text *out, const struct case_argument *argument, size_t index)
{
    cl_image_desc image = image_description(argument);

    if (argument->owner == index && argument->kind == CASE_BUFFER)
        text_printf(out, "    struct memory m%zu_whole = new_buffer(%" PRIu64 ");\n", index,
                    argument->storage_bytes);
    text_printf(out, "    struct memory m%zu = ", index);
    if (argument->kind == CASE_BUFFER)
        text_printf(out, "part_of(m%zu_whole, %" PRIu64 ", %" PRIu64 ");\n", argument->owner,
                    argument->storage_offset, argument->bytes);
    else if (argument->owner != index)
        text_printf(out, "m%zu;\n", argument->owner);
    else if (argument->kind == CASE_SHARED)
        text_printf(out, "new_svm(%" PRIu64 ", 0x%" PRIx64 ");\n", argument->bytes,
                    argument->address);
    else
        text_printf(out,
                    "new_image(%" PRIu64 ", (cl_image_format){%s, %s},\n        "
                    "(cl_image_desc){.image_type = %s, .image_width = %zu,\n"
                    "                        .image_height = %zu, .image_depth = %zu, "
                    ".image_array_size = %zu});\n",
                    argument->bytes, constant_name(argument->constants[IMAGE_ORDER]),
                    constant_name(argument->constants[IMAGE_CHANNEL]),
                    constant_name(image.image_type), image.image_width, image.image_height,
                    image.image_depth, image.image_array_size);
}

static void add_setting(struct text *out, const struct case_argument *argument, size_t index)
{
    if (argument->kind == CASE_VALUE) {
        text_printf(out, "    set_value(kernel, %zu, %zu, ", index, argument->value.length);
        code_add_bytes(out, &argument->value);
    } else if (argument->kind == CASE_SAMPLER) {
        text_printf(out, "    set_sampler(kernel, %zu, %s, %s, %s", index,
                    argument->constants[SAMPLER_NORMALIZED] ? "CL_TRUE" : "CL_FALSE",
                    constant_name(argument->constants[SAMPLER_ADDRESSING]),
                    constant_name(argument->constants[SAMPLER_FILTER]));
    } else if (case_is_memory(argument)) {
        text_printf(out, "    set_memory(kernel, %zu, m%zu, %" PRIu64, index, index,
                    case_start(argument));
    } else {
        text_printf(out, "    set_value(kernel, %zu, %" PRIu64 ", NULL", index,
                    argument->kind == CASE_LOCAL ? argument->bytes : sizeof(cl_mem));
    }
    code_end_setting(out, argument);
}

static void add_launch(struct text *out, const struct grid *grid)
{
    const uint64_t *sizes[] = {grid->offset, grid->global, grid->local};

    text_printf(out, "\n    launch(kernel, %zu", grid->dimensions);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (i != 1 && !sizes[i][0] && !sizes[i][1] && !sizes[i][2])
            text_add(out, ", NULL");
        else
            text_printf(out, ", (size_t[]){%" PRIu64 "u, %" PRIu64 "u, %" PRIu64 "u}", sizes[i][0],
                        sizes[i][1], sizes[i][2]);
    }
    text_add(out, ");\n\n");
}

static bool add_arguments(struct reproducer *to)
{
    const struct test_case *test = to->test;
    struct text *out = &to->code;

    for (size_t i = 0; i < test->count; i++)
        if (case_is_memory(&test->arguments[i]))
            add_storage(out, &test->arguments[i], i);
    if (!reproducer_add_inputs(to))
        return false;
    for (size_t i = 0; i < test->argument_count; i++)
        add_setting(out, &test->arguments[i], i);
    text_add(out, test->count > test->argument_count ? "    declare_svm(kernel);\n" : "");
    add_launch(out, &test->grid);
    return reproducer_add_checks(to);
}

bool opencl_reproduce(struct reproducer *to, const struct program_text *program)
{
    bool needs_2 = false;

    for (size_t i = 0; i < to->test->count; i++)
        needs_2 |= to->test->arguments[i].kind == CASE_SHARED;
    for (size_t i = 0; i < program->count; i++)
        needs_2 |= program->units[i].origin == CODE_IL;
    reproducer_add_opening(to, "cc repro.c -o repro -lOpenCL",
                           needs_2 ? "#define CL_TARGET_OPENCL_VERSION 220\n"
                                   : "#define CL_TARGET_OPENCL_VERSION 120\n",
                           opencl_prelude);
    return add_program(to, program) && add_arguments(to);
}
