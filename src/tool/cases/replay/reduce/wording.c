// SPDX-License-Identifier: MIT
/* Says what a reduction has left, in text and in JSON. */
#include "tool/cases/capture/work_groups.h"
#include "tool/cases/replay/reduce/reduce.h"
#include "tool/cases/replay/reduce/shrink.h"
#include "tool/cases/replay/report.h"
#include "tool/cases/replay/rounding.h"
#include "tool/format/values.h"
#include "tool/output/json.h"
#include "tool/reader/names.h"
#include "util/io.h"

#include <inttypes.h>

#define MOST_SHOWN_VALUES 4
#define MOST_SHOWN_ARGUMENTS 12
#define MOST_SHOWN_OPTIONS 200

static const struct folder_case *original_of(const struct reduction *reduction)
{
    return &reduction->oracle.folder->cases[reduction->oracle.index];
}

static uint64_t values_left(const struct draft *draft)
{
    uint64_t count = 0;

    for (size_t i = 0; i < draft->test->count; i++)
        count += count_nonzero(&draft->values[i]);
    return count;
}

static void add_command(const struct reduction *reduction, struct text *out, bool emits)
{
    const struct replay_options *options = reduction->request->options;

    text_add(out, "flyrec replay ");
    text_add(out, *reduction->request->target == '-' ? "./" : "");
    text_add_shown_word(out, reduction->request->target);
    tolerance_add_options(out, &options->tolerance);
    if (emits) {
        text_add(out, " --emit report");
        return;
    }
    if (options->device) {
        text_add(out, " --device ");
        text_add_shown_word(out, options->device);
    }
    if (options->repeat > 1)
        text_printf(out, " --repeat %" PRIu64, options->repeat);
    if (reduction->result.overall.failure == FAILURE_TIMEOUT)
        text_printf(out, " --timeout %gs", (double)options->timeout_ns / NS_PER_SECOND);
}

static void add_values(struct text *out, const struct case_argument *argument,
                       const struct draft_values *values, uint64_t count)
{
    enum scalar_type scalar = argument->element.scalar;
    bool is_typed = scalar != SCALAR_UNKNOWN && scalar_size(scalar) == values->unit;
    unsigned shown = 0;

    text_add(out, "    ");
    text_add_name(out, argument->name);
    text_add(out, ": ");
    for (uint64_t at = 0; at < values->bytes && shown < MOST_SHOWN_VALUES; at += values->unit) {
        uint64_t bits = load_unsigned(values->data + at, values->unit);

        if (!bits)
            continue;
        text_add(out, shown++ ? ", " : "");
        if (values->bytes > values->unit)
            text_printf(out, "[%" PRId64 "] = ",
                        (int64_t)(at - case_start(argument)) / (int64_t)values->unit);
        if (is_typed)
            render_scalar(out, scalar, values->data + at);
        else
            text_printf(out, "0x%" PRIx64, bits);
    }
    if (count > shown)
        text_printf(out, " and %" PRIu64 " more", count - shown);
    text_add_char(out, '\n');
}

static void add_program(struct text *out, const struct test_case *test)
{
    uint64_t bytes = 0;
    bool is_source = true;

    for (size_t i = 0; i < test->unit_count; i++) {
        bytes += test->units[i].code.bytes;
        is_source &= test->units[i].origin == CODE_SOURCE;
    }
    text_add(out, is_source ? "  the program's whole source, with its includes and comments: "
                            : "  the program's whole binary, with any paths that are in it: ");
    text_add_size(out, bytes);
    text_add_char(out, '\n');
    for (size_t i = 0; i < test->unit_count; i++) {
        const char *options = test->units[i].options;

        if (!options || !*options)
            continue;
        text_add(out, "  its build options: ");
        text_add_safe(out, options, strnlen(options, MOST_SHOWN_OPTIONS));
        text_add(out, strlen(options) > MOST_SHOWN_OPTIONS ? "...\n" : "\n");
    }
}

static void add_contents(const struct reduction *reduction, struct text *out)
{
    const struct draft *draft = &reduction->draft;
    uint64_t left = values_left(draft);
    size_t arguments = 0;

    text_add(out, "it still holds:\n");
    add_program(out, draft->test);
    text_add(out, "  the names, types and sizes of the arguments, and the device's name\n");
    if (reduction->oracle.expectation == EXPECT_CAPTURED) {
        text_add(out, "  ALL the original inputs, and results that were computed from them\n"
                      "With other inputs the captured results would not hold, and there is no "
                      "reference to give new ones.\n"
                      "Use --device where the capture's device is there too, or --source with a "
                      "capture of the right program.\n");
        return;
    }
    text_printf(out, "  %" PRIu64 " non-zero value%s of the original inputs\n", left, plural(left));
    for (size_t i = 0; i < draft->test->count; i++) {
        uint64_t count = count_nonzero(&draft->values[i]);

        if (count && arguments++ < MOST_SHOWN_ARGUMENTS)
            add_values(out, &draft->test->arguments[i], &draft->values[i], count);
    }
    if (arguments > MOST_SHOWN_ARGUMENTS)
        text_printf(out, "    and some of %zu more arguments\n", arguments - MOST_SHOWN_ARGUMENTS);
    if (reduction->oracle.expectation == EXPECT_REFERENCE)
        text_add(out, "  the results that the captured program and device make of those inputs\n");
}

static void add_caveats(const struct reduction *reduction, struct text *out)
{
    if (!reduction->is_complete)
        text_printf(out, "the search %s, so the failure may need less than this\n",
                    reduction->oracle.runs >= SHRINK_MAX_RUNS ? "reached its limit of runs"
                                                              : "ran out of --search-time");
    if (reduction->failures < reduction->checks)
        text_printf(out, "it does not always fail: it did in %u of %u runs\n", reduction->failures,
                    reduction->checks);
    if (reduction->later_cases)
        text_printf(out, "%zu later case%s not run; --kernel and --launch select another\n",
                    reduction->later_cases, reduction->later_cases == 1 ? " was" : "s were");
}

void reduction_add_text(const struct reduction *reduction, struct text *out)
{
    static const char *const rehearsals[] = {
        [REHEARSAL_NOT_BUILT] = "a reproducer, which could not be built here and was not tried",
        [REHEARSAL_FAILS] = "a reproducer, which was tried and fails too",
        [REHEARSAL_DIFFERS] = "a reproducer, which by itself does NOT show this failure"};
    uint64_t groups = groups_count(&original_of(reduction)->test);

    text_add(out, "reduced ");
    render_case_name(out, original_of(reduction), false);
    text_printf(out,
                " to %" PRIu64 " of %" PRIu64 " work-group%s and %" PRIu64 " of %" PRIu64
                " non-zero value%s, in %" PRIu64 " runs; it still fails (%s)\n",
                groups_count(reduction->draft.test), groups, plural(groups),
                values_left(&reduction->draft), reduction->original_values,
                plural(reduction->original_values), reduction->oracle.runs,
                failure_name(reduction->result.overall.failure));
    render_detail(out, reduction->result.overall.detail, "    ");
    add_contents(reduction, out);
    add_caveats(reduction, out);
    text_add(out, "to run it again: ");
    add_command(reduction, out, false);
    text_printf(out, "\nfor %s: ", rehearsals[reduction->rehearsal]);
    add_command(reduction, out, true);
    text_add_char(out, '\n');
}

void reduction_add_json(const struct reduction *reduction, struct text *out)
{
    static const char *const expectations[] = {[EXPECT_NOTHING] = "none",
                                               [EXPECT_REFERENCE] = "reference",
                                               [EXPECT_CAPTURED] = "captured"};
    static const char *const rehearsals[] = {[REHEARSAL_NOT_BUILT] = "not-built",
                                             [REHEARSAL_FAILS] = "fails",
                                             [REHEARSAL_DIFFERS] = "differs"};
    const struct draft *draft = &reduction->draft;

    text_add_char(out, '{');
    json_string(out, "folder", reduction->request->target);
    json_kernel(out, "kernel", draft->test->kernel);
    json_unsigned(out, "launch", draft->test->launch);
    json_string(out, "failure", failure_name(reduction->result.overall.failure));
    json_string(out, "detail", reduction->result.overall.detail);
    json_unsigned(out, "work_groups", groups_count(draft->test));
    json_unsigned(out, "original_work_groups", groups_count(&original_of(reduction)->test));
    json_unsigned(out, "values", values_left(draft));
    json_unsigned(out, "original_values", reduction->original_values);
    json_string(out, "results", expectations[reduction->oracle.expectation]);
    json_unsigned(out, "runs", reduction->oracle.runs);
    json_bool(out, "complete", reduction->is_complete);
    json_bool(out, "flaky", reduction->failures < reduction->checks);
    json_string(out, "reproducer", rehearsals[reduction->rehearsal]);
    json_unsigned(out, "later_cases", reduction->later_cases);
    text_add(out, "}\n");
}
