// SPDX-License-Identifier: MIT
#include "shared/base/affix.h"
#include "tool/analysis/diff/ranks.h"
#include "tool/analysis/diff/runs.h"
#include "tool/analysis/question.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/output/terminal.h"
#include "util/alloc.h"
#include "util/folders.h"
#include "util/io.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static int show(const struct comparison_options *options, struct compared_run runs[static 2],
                const struct contents_comparer *comparer)
{
    size_t removed[2];

    runs_keep_overlap(runs, removed);
    for (size_t i = 0; i < 2; i++)
        if (removed[i])
            say("%zu launch%s of %s not compared, since %s did not keep %s", removed[i],
                removed[i] == 1 ? "" : "es", options->invocation.operands[i],
                options->invocation.operands[!i], removed[i] == 1 ? "it" : "them");
    if (!runs[0].count && !runs[1].count) {
        say("the two runs have no launch in common to compare");
        return EXIT_BAD_INPUT;
    }

    struct difference difference = runs_compare(runs, comparer);
    struct screen screen;

    screen_open(&screen, &options->invocation);
    (options->invocation.json ? difference_print_json : difference_print)(
        &screen.printer, &difference, options->invocation.operands);
    caveats_free(&difference.doubts);
    return !screen_close(&screen)           ? EXIT_BAD_INPUT
           : difference.kind == DIFFERS_NOT ? 0
                                            : EXIT_FINDING;
}

/* One side of a comparison of traces. */
struct traced_side {
    struct reader reader;
    struct traced_run *traced; /* NULL until the reader has been initialised */
};

/* Says what the trace lacks, and returns whether that could explain a difference. */
static bool say_what_lacks(const struct reader *reader)
{
    const struct trace *trace = reader->trace;

    if (reader->lacks & LACKS_DAMAGED_PART)
        say("%s; the launches that are whole were compared", trace->problem.message);
    else if (reader->lacks & LACKS_OUTSIDE_WINDOW)
        say("%s has only a window of its run, so a difference may be only what lies outside that",
            trace->path);
    else if (reader->lacks & LACKS_LOST_EVENTS)
        say("%s lacks %" PRIu64 " event%s, so a difference may be only what was lost", trace->path,
            reader->catalog.lost, plural(reader->catalog.lost));
    diagnose_untraced(&reader->catalog, trace->path,
                      "the runs may differ in ways that it does not show");
    return reader->lacks & (LACKS_DAMAGED_PART | LACKS_HISTORY | LACKS_UNTRACED_CALLS);
}

static bool read_side(struct traced_side *side, const char *path, const struct settings *asked,
                      bool *doubtful, struct error *error)
{
    struct trace *trace = trace_open(path, error);

    if (!trace)
        return false;
    reader_init(&side->reader, trace, NULL);
    side->traced = reader_add(&side->reader, &traced_run_analysis);
    side->traced->asked = asked;
    if (metadata_has(&trace->metadata, META_REDACTED))
        return fail(error, "%s is redacted, so it has no values to compare", path);
    reader_start(&side->reader, NULL);
    reader_read(&side->reader);
    *doubtful |= say_what_lacks(&side->reader);
    return true;
}

static int compare_traces(const struct comparison_options *options, struct error *error)
{
    struct traced_side sides[2] = {0};
    char *const *paths = options->invocation.operands;
    bool doubtful = false;
    int status = EXIT_BAD_INPUT;

    if (comparison_options_were_given(options)) {
        error_set(error, "a trace has only digests; --rtol, --atol, --ulp and --dataset need two "
                         "folders of flyrec capture");
        return status;
    }
    if (read_side(&sides[0], paths[0], &options->invocation.settings, &doubtful, error) &&
        read_side(&sides[1], paths[1], &options->invocation.settings, &doubtful, error)) {
        struct compared_run runs[] = {sides[0].traced->run, sides[1].traced->run};
        const char *unhashed = !runs[0].selection.hash   ? paths[0]
                               : !runs[1].selection.hash ? paths[1]
                                                         : NULL;

        status =
            show(options, runs,
                 &(struct contents_comparer){.compare = compare_digests, .incomplete = doubtful});
        sides[0].traced->run = runs[0];
        sides[1].traced->run = runs[1];
        if (unhashed && status != EXIT_BAD_INPUT)
            error_set(
                error,
                "%s was recorded without --hash, so the contents of buffers were not compared",
                unhashed);
        if (status == 0 && (unhashed || doubtful))
            status = EXIT_BAD_INPUT;
    }
    for (size_t i = 0; i < 2 && sides[i].traced; i++) {
        reader_free(&sides[i].reader);
        trace_close(sides[i].reader.trace);
    }
    return status;
}

static bool open_folder(const struct comparison_options *options, const char *path,
                        struct case_folder *folder, bool *doubtful, struct error *error)
{
    if (!folder_open(folder, path, error))
        return false;
    if (folder->is_gputrace)
        return fail(error,
                    "%s has gpuTrace's layout, which has neither types nor an order to compare by",
                    path);
    folder_select(folder, &options->invocation.settings, options->dataset);
    if (!folder->count)
        return fail(error, "no case of %s was selected", path);
    if (strcmp(folder->cases[0].dataset, folder->cases[folder->count - 1].dataset) != 0)
        return fail(
            error, "%s has several datasets; name one with --dataset, or as %s/" CASES_FOLDER "/%s",
            path, path, folder->cases[0].dataset);
    for (size_t i = 0; i < folder->count; i++) {
        if (folder->cases[i].problem)
            say("%s/%s is left out: %s", folder->root, folder->cases[i].path,
                folder->cases[i].problem);
        *doubtful |= folder->cases[i].problem != NULL;
    }

    char *note = xasprintf("%s/" CASES_FOLDER "/%s/" INCOMPLETE_FILE, folder->root,
                           folder->cases[0].dataset);

    if (access(note, F_OK) == 0) {
        say("%s may lack launches: its capture was killed, reached its budget, or met a function "
            "that is not traced",
            path);
        *doubtful = true;
    }
    free(note);
    return true;
}

static int compare_folders(const struct comparison_options *options, struct error *error)
{
    struct case_folder folders[2] = {0};
    struct capture_comparison values = {.folders = {&folders[0], &folders[1]}};
    struct compared_run runs[2] = {0};
    bool doubtful = false;
    int status = EXIT_BAD_INPUT;

    if (comparison_tolerance(options, &values.tolerance, error) &&
        open_folder(options, options->invocation.operands[0], &folders[0], &doubtful, error) &&
        open_folder(options, options->invocation.operands[1], &folders[1], &doubtful, error)) {
        captured_run_of(&folders[0], &runs[0]);
        captured_run_of(&folders[1], &runs[1]);
        status = show(options, runs,
                      &(struct contents_comparer){.compare = compare_captured,
                                                  .context = &values,
                                                  .tolerance = values.tolerance,
                                                  .incomplete = doubtful});
        *error = values.problem;
        if (status == 0 && (doubtful || error->message[0]))
            status = EXIT_BAD_INPUT;
    }
    for (size_t i = 0; i < 2; i++) {
        run_free(&runs[i]);
        folder_close(&folders[i]);
    }
    return status;
}

static bool is_capture(const char *path)
{
    return is_folder(path) || ends_with(path, MANIFEST_SUFFIX);
}

static int run(void *given)
{
    struct comparison_options *options = given;
    char *const *paths = options->invocation.operands;
    struct error error = {""};
    int status = EXIT_BAD_INPUT;

    if (options->invocation.operand_count != 2 || are_two_ranks(paths))
        status = compare_ranks(options, &error);
    else if (is_capture(paths[0]) == is_capture(paths[1]))
        status = (is_capture(paths[0]) ? compare_folders : compare_traces)(options, &error);
    else
        error_set(&error, "%s is a capture folder and %s is not; give two folders, or two traces",
                  paths[!is_capture(paths[0])], paths[is_capture(paths[0])]);
    if (error.message[0])
        say("%s", error.message);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .run = run,
    .options_size = sizeof(struct comparison_options),
    .tables = {{comparison_options}, {launch_selection_options}, {type_option}, SCREEN_TABLES},
    .operands = "FILE...",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .purpose = "find the first launch at which runs, or ranks, differ",
    .details =
        "Takes two traces that were recorded with --hash, or two folders of flyrec capture, whose\n"
        "values it compares within a tolerance. Says whether that kernel is at fault or was fed\n"
        "other data. Of the ranks of one job, it compares the sequences of launches and ranges,\n"
        "and names the odd one. Exits with 1 if there is a difference.",
    .examples =
        "  flyrec record --hash -o good.dat ./app; flyrec record --hash -o bad.dat ./new-app\n"
        "  flyrec diff good.dat bad.dat\n"
        "  flyrec diff --rtol 1e-4 cpu-cases gpu-cases\n"
        "  mpirun flyrec record -o rank%r.dat ./app; flyrec diff rank*.dat\n",
};
