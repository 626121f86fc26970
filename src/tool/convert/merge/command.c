// SPDX-License-Identifier: MIT
#include "shared/settings/quantities.h"
#include "tool/analysis/job_traces.h"
#include "tool/convert/conversion.h"
#include "tool/convert/merge/merge.h"
#include "tool/format/merged_input.h"
#include "tool/options/common_options.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/paths.h"
#include "util/progress.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

struct merge_options {
    struct conversion_options conversion;
    struct option_values offsets;
};

// clang-format off
static const struct option_row merge_options[] = {
    {"offset", 0, "[FILE=]TIME", OPTION_REPEATED, offsetof(struct merge_options, offsets),
     .help = "add TIME to FILE's times to get the first file's: -1.5s, 20us"},
    {0}};
// clang-format on

/* Parses "FILE=TIME". With just two files, "TIME" alone applies to the second. */
static bool take_offset(struct merge_source *files, size_t count, const char *text,
                        struct error *error)
{
    const char *equals = strrchr(text, '='), *time = equals ? equals + 1 : text;
    char *path = xasprintf("%.*s", equals ? (int)(equals - text) : 0, text);
    struct merge_source *file = !equals && count == 2 ? &files[1] : NULL;
    struct amount_of_time amount;

    for (size_t i = 0; equals && i < count; i++)
        if (path_is_same_file(path, files[i].input.path))
            file = &files[i];
    free(path);
    if (!file)
        return fail(error, "--offset: '%s' names none of the files; write FILE=TIME", text);
    if (file->has_offset)
        return fail(error, "--offset: %s has two", file->input.path);
    if (!parse_amount_of_time(time, 0, &amount) || amount.ns > INT64_MAX)
        return fail(error, "--offset: '%s' is not a time like 1500 (nanoseconds), -1.5s or 20us",
                    time);
    file->has_offset = true;
    file->input.offset_ns = amount.is_negative ? -(int64_t)amount.ns : (int64_t)amount.ns;
    return true;
}

static bool report(const struct merge_options *options, const char *name,
                   const struct merge_source *files, size_t count)
{
    const struct invocation *invocation = &options->conversion.invocation;
    struct text out = {0};
    struct metadata metadata = {0};
    uint64_t events = 0;

    for (const struct merge_source *file = files; file < files + count; file++) {
        events += file->events;
        merged_input_store(&metadata, &file->input);
        render_merged_input(&out, &file->input);
        if (!invocation_is_quiet(invocation))
            say("%s", text_string(&out));
        out.length = 0;
    }
    if (invocation->json) {
        json_open(&out, NULL, '{');
        json_string(&out, "file", name);
        json_unsigned(&out, "events", events);
        merged_inputs_add_json(&out, &metadata);
        text_add(&out, "}\n");
    } else if (!invocation->quiet) {
        say("wrote %s: %" PRIu64 " event%s", output_title(name), events, plural(events));
    }
    metadata_free(&metadata);
    return print_beside(name, &out);
}

static bool prepare(struct output *output, const struct merge_options *options,
                    struct merge_source *files, size_t count, struct error *error)
{
    if (!check_one_job(options->conversion.invocation.operands, count,
                       "for several jobs on one timeline, merge each, and then the results", error))
        return false;
    for (size_t i = 0; i < options->offsets.count; i++)
        if (!take_offset(files, count, options->offsets.values[i], error))
            return false;
    return conversion_prepare(output, &options->conversion.invocation, error);
}

static bool merge_into(struct output *output, const struct merge_options *options,
                       struct merge_source *files, size_t count, struct error *error)
{
    struct writer writer;
    int scratch = open_scratch_beside(output->scratch);

    return (scratch >= 0 || output_fail(output, error)) &&
           merge_traces(&writer, scratch, !options->conversion.uncompressed, files, count, error) &&
           conversion_finish(&writer, output, error);
}

static int run(void *given)
{
    struct merge_options *options = given;
    size_t count = (size_t)options->conversion.invocation.operand_count;
    struct merge_source *files = xzalloc(count * sizeof *files);
    struct output output;
    struct error error;

    progress_begin("merge");
    for (size_t i = 0; i < count; i++)
        files[i].input.path = options->conversion.invocation.operands[i];

    bool is_prepared = prepare(&output, options, files, count, &error);
    bool written = is_prepared && merge_into(&output, options, files, count, &error);
    bool succeeded = written && report(options, output.name, files, count);

    if (!written)
        say("%s", error.message);
    for (struct merge_source *file = files; file < files + count; file++) {
        if (written && file->problem.message[0]) {
            say("%s; %s has the events that are whole", file->problem.message,
                output_title(output.name));
            succeeded = false;
        }
        merge_source_free(file);
    }
    if (is_prepared)
        output_free(&output);
    free(files);
    free(options->offsets.values);
    return succeeded ? 0 : EXIT_BAD_INPUT;
}

const struct command merge_command = {
    .name = "merge",
    .run = run,
    .options_size = sizeof(struct merge_options),
    .tables = {{conversion_options}, {merge_options}, {input_file_option}, {quiet_option}},
    .operands = "-o OUT FILE...",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .purpose = "put ranks, hosts and kernel traces on one timeline",
    .details =
        "Each FILE becomes an instance of OUT, on the first one's clock. Recordings are aligned\n"
        "by their real time. A kernel's trace needs trace-cmd record -C mono_raw, or --date;\n"
        "where nothing relates two clocks, --offset must.",
    .examples = "  flyrec merge -o job.dat rank*.dat\n"
                "  flyrec merge -o both.dat flyrec.dat trace.dat\n"
                "  flyrec merge -o both.dat --offset trace.dat=-1.25s flyrec.dat trace.dat\n",
};
