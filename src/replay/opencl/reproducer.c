// SPDX-License-Identifier: MIT
#include "replay/opencl/reproducer.h"

#include "render/values.h"
#include "replay/npy.h"
#include "replay/opencl/image.h"
#include "replay/program.h"
#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The text of prelude.h, from prelude_text.S. */
extern const char reproducer_prelude[];

struct reproducer {
    const struct case_folder *folder;
    const struct test_case *test;
    char *path;
    struct text code;
    struct error *error;
};

/* Nothing from a case gets into the code but through this, add_safe_name(), or as a number. */
static void add_literal(struct text *out, const char *string)
{
    text_add_char(out, '"');
    for (; *string; string++) {
        if (*string >= ' ' && *string <= '~' && !strchr("\"\\?", *string))
            text_add_char(out, *string);
        else
            text_printf(out, "\\%03o", (unsigned char)*string);
    }
    text_add_char(out, '"');
}

static void add_bytes(struct text *out, const struct text *bytes)
{
    text_add(out, "(unsigned char[]){");
    for (size_t i = 0; i < bytes->length; i++)
        text_printf(out, "%s0x%02x", i ? ", " : "", (unsigned char)bytes->data[i]);
    text_add(out, bytes->length ? "}" : "0}");
}

/* The user may have edited it. */
static void keep_if_different(const char *path, struct span text)
{
    char *old = xasprintf("%s" OLD_SUFFIX, path);
    struct text earlier = {0};

    if (read_file(path, PROGRAM_MAX_BYTES, &earlier) &&
        (earlier.length != text.size || memcmp(earlier.data, text.data, text.size) != 0))
        rename(path, old);
    text_free(&earlier);
    free(old);
}

/* Only an array has a `head`. */
static bool put_file(const struct reproducer *to, const char *name, struct span head,
                     struct span body)
{
    char *path = xasprintf("%s/%s", to->path, name);

    if (!head.size)
        keep_if_different(path, body);
    bool written = write_file(path, head, body) ||
                   fail(to->error, "cannot write %s: %s", path, strerror(errno));

    free(path);
    return written;
}

static bool add_unit(struct reproducer *to, const struct program_text *program, size_t index)
{
    static const char *const kinds[][2] = {[CODE_SOURCE] = {"source", "cl"},
                                           [CODE_BINARY] = {"binary", "bin"},
                                           [CODE_IL] = {"il", "spv"},
                                           [CODE_BUILT_IN] = {"built_in", "txt"}};
    const struct program_unit *unit = &program->units[index];
    char *name = xasprintf("kernel%.0zu.%s", index, kinds[unit->origin][1]);
    bool written =
        put_file(to, name, string_span(NULL), (struct span){unit->code.data, unit->code.length});
    struct text *out = &to->code;

    text_printf(out, "    units[%zu] = program_from_%s(\"%s\");\n", index, kinds[unit->origin][0],
                name);
    for (size_t i = 0; unit->origin == CODE_IL && i < unit->captured->constant_count; i++) {
        const struct case_constant *constant = &unit->captured->constants[i];

        text_printf(out,
                    "    CHECK(clSetProgramSpecializationConstant(units[%zu], %" PRIu64 ", %zu, (",
                    index, constant->id, constant->value.length);
        add_bytes(out, &constant->value);
        text_add(out, ")));\n");
    }
    if (unit->origin != CODE_BUILT_IN && (!program->linked || unit->origin != CODE_BINARY)) {
        text_printf(out, "    %s(units[%zu], ", program->linked ? "compile" : "build", index);
        add_literal(out, unit->options.data);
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
        add_literal(out, program->link_options);
    }
    text_add(out, program->linked ? "), " : "units[0], ");
    add_literal(out, to->test->kernel);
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
                    argument->bytes, opencl_constant_name(argument->constants[IMAGE_ORDER]),
                    opencl_constant_name(argument->constants[IMAGE_CHANNEL]),
                    opencl_constant_name(image.image_type), image.image_width, image.image_height,
                    image.image_depth, image.image_array_size);
}

/* Two arguments may have one name, and the index tells them apart. */
static void add_stem(struct text *out, const struct test_case *test, size_t index)
{
    bool is_unique = index < test->argument_count;

    for (size_t i = 0; i < index; i++)
        is_unique &= strcmp(test->arguments[i].name, test->arguments[index].name) != 0;
    add_safe_name(out, index < test->argument_count ? test->arguments[index].name : "indirect");
    if (!is_unique)
        text_printf(out, "+%zu", index);
}

/* Writes the file, and adds its name to the code. */
static bool add_contents(struct reproducer *to, size_t index, size_t when)
{
    const struct case_argument *argument = &to->test->arguments[index];
    uint8_t *data = folder_load(to->folder, &argument->at[when], to->error);
    struct text name = {0}, header = {0};

    add_stem(&name, to->test, index);
    text_add(&name, when ? ".after.npy" : ".before.npy");
    add_literal(&to->code, text_string(&name));
    npy_add_header(&header, argument);

    bool written = data && put_file(to, name.data, (struct span){header.data, header.length},
                                    (struct span){data, argument->bytes});

    text_free(&name);
    text_free(&header);
    free(data);
    return written;
}

static void add_setting(struct text *out, const struct case_argument *argument, size_t index)
{
    if (argument->kind == CASE_VALUE) {
        text_printf(out, "    set_value(kernel, %zu, %zu, ", index, argument->value.length);
        add_bytes(out, &argument->value);
    } else if (argument->kind == CASE_SAMPLER) {
        text_printf(out, "    set_sampler(kernel, %zu, %s, %s, %s", index,
                    argument->constants[SAMPLER_NORMALIZED] ? "CL_TRUE" : "CL_FALSE",
                    opencl_constant_name(argument->constants[SAMPLER_ADDRESSING]),
                    opencl_constant_name(argument->constants[SAMPLER_FILTER]));
    } else if (case_is_memory(argument)) {
        text_printf(out, "    set_memory(kernel, %zu, m%zu, %" PRIu64, index, index,
                    case_start(argument));
    } else {
        text_printf(out, "    set_value(kernel, %zu, %" PRIu64 ", NULL", index,
                    argument->kind == CASE_LOCAL ? argument->bytes : sizeof(cl_mem));
    }
    text_add(out, "); /* ");
    add_safe_name(out, argument->name);
    if (argument->kind == CASE_VALUE && argument->element.scalar != SCALAR_UNKNOWN) {
        text_add(out, " = ");
        render_elements(out, argument->element,
                        (struct span){argument->value.data, argument->value.length},
                        argument->value.length, 1);
    }
    text_add(out, " */\n");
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

static bool add_check(struct reproducer *to, size_t index)
{
    static const char *const types[SCALAR_TYPES] = {
        "UNSIGNED", "SIGNED",   "UNSIGNED", "SIGNED", "UNSIGNED", "SIGNED", "UNSIGNED",
        "SIGNED",   "UNSIGNED", "HALF",     "BF16",   "FLOAT",    "DOUBLE"};
    struct element element = to->test->arguments[index].element;

    text_printf(&to->code, "    expect(m%zu, ", index);

    bool written = add_contents(to, index, 1);

    text_printf(&to->code, ", %s, %zu, %u);\n", types[element.scalar],
                element.scalar == SCALAR_UNKNOWN ? 1 : scalar_size(element.scalar), element.lanes);
    return written;
}

static bool add_arguments(struct reproducer *to)
{
    const struct test_case *test = to->test;
    struct text *out = &to->code;
    bool written = true;

    for (size_t i = 0; i < test->count; i++)
        if (case_is_memory(&test->arguments[i]))
            add_storage(out, &test->arguments[i], i);
    for (size_t i = 0; written && i < test->count; i++) {
        if (!case_is_memory(&test->arguments[i]))
            continue;
        text_printf(out, "    fill(m%zu, ", i);
        written = add_contents(to, i, 0);
        text_add(out, ");\n");
    }
    text_add_char(out, '\n');
    for (size_t i = 0; i < test->argument_count; i++)
        add_setting(out, &test->arguments[i], i);
    text_add(out, test->count > test->argument_count ? "    declare_svm(kernel);\n" : "");
    add_launch(out, &test->grid);
    for (size_t i = 0; written && i < test->count; i++)
        if (content_exists(&test->arguments[i].at[1]))
            written = add_check(to, i);
    return written;
}

static void add_opening(struct reproducer *to, const struct program_text *program,
                        const struct tolerance *tolerance)
{
    struct text *out = &to->code;
    bool needs_2 = program->units[0].origin == CODE_IL;

    for (size_t i = 0; i < to->test->count; i++)
        needs_2 |= to->test->arguments[i].kind == CASE_SHARED;
    for (size_t i = 0; i < program->count; i++)
        needs_2 |= program->units[i].origin == CODE_IL;
    text_printf(out, "/*\n * Launch %" PRIu64 " of the kernel ", to->test->launch);
    add_safe_name(out, to->test->kernel);
    text_printf(out,
                ", by itself. main() is at the end.\n *\n *     cc repro.c -o repro -lOpenCL && "
                "./repro [DEVICE NUMBER]\n *\n"
                " * It exits with 0 if the results are those that were captured, 1 if not, and 2 "
                "on an error.\n */\n"
                "#define CL_TARGET_OPENCL_VERSION %d\n#define RTOL %.17g\n#define ATOL "
                "%.17g\n#define ULP %" PRIu64 "u\n\n%s\n"
                "int main(int argc, char **argv)\n{\n    open_device(argc, argv, ",
                needs_2 ? 220 : 120, tolerance->relative, tolerance->absolute, tolerance->ulp,
                reproducer_prelude);
    add_literal(out, to->test->device ? to->test->device : "");
    text_add(out, ");\n");
}

char *reproducer_write(const struct case_folder *folder, const struct folder_case *entry,
                       const struct replay_options *options, const char *target,
                       struct error *error)
{
    struct reproducer to = {folder, &entry->test, .error = error};
    struct text path = {0};
    struct program_text program;

    text_printf(&path, "%s/", target);
    if (strcmp(entry->dataset, DEFAULT_DATASET) != 0)
        text_printf(&path, "%s-", entry->dataset);
    text_printf(&path, "%" PRIu64 "@", entry->test.launch);
    add_safe_name(&path, entry->test.kernel);
    if (entry->test.process > 1)
        text_printf(&path, ".p%" PRIu64, entry->test.process);
    to.path = (char *)text_string(&path);

    bool written =
        program_text_of(&program, folder, &entry->test, options, error) &&
        (make_folder(to.path) || fail(error, "cannot write %s: %s", to.path, strerror(errno)));

    if (written)
        add_opening(&to, &program, &options->tolerance);
    written = written && add_program(&to, &program) && add_arguments(&to);
    text_add(&to.code, "    return conclude();\n}\n");
    written = written && put_file(&to, "repro.c", string_span(NULL),
                                  (struct span){to.code.data, to.code.length});
    program_text_free(&program);
    text_free(&to.code);
    if (!written)
        text_free(&path);
    return path.data;
}
