// SPDX-License-Identifier: MIT
#include "shared/base/affix.h"
#include "tool/analysis/diff/difference.h"
#include "tool/analysis/diff/ranks.h"
#include "tool/analysis/diff/runs.h"
#include "tool/analysis/question.h"
#include "tool/analysis/timing/compare_times.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/output/terminal.h"
#include "util/alloc.h"
#include "util/folders.h"
#include "util/io.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

struct diff_options {
    struct comparison_options comparison;
    bool all, time;
    const char *threshold;
};

static const struct option_row diff_options[] = {
    {"all", 0, NULL, FLAG_IN(struct diff_options, all),
     .help = "list every difference, with or without an effect"},
    {"time", 0, NULL, FLAG_IN(struct diff_options, time),
     .help = "compare times, not values: what became slower or faster"},
    {"threshold", 0, "N%", TEXT_IN(struct diff_options, threshold), .check = check_threshold,
     .help = "with --time: the least change that counts (10%)"},
    OUTPUT_OPTION("PAGE", "with --time: write the answer as an HTML page too"),
    {0}};

/* `is_partial` says that something was not compared; `problem` may say so by the end. */
static int show(const struct diff_options *options, struct difference_search *search,
                bool is_partial, const struct error *problem)
{
    const struct invocation *invocation = &options->comparison.invocation;
    struct compared_run *runs = search->runs;
    size_t removed[2];

    runs_keep_overlap(runs, removed);
    for (size_t i = 0; i < 2; i++)
        if (removed[i])
            say("%zu launch%s of %s not compared, since %s did not keep %s", removed[i],
                removed[i] == 1 ? "" : "es", invocation->operands[i], invocation->operands[!i],
                removed[i] == 1 ? "it" : "them");
    if (runs[0].launches.count == removed[0] && runs[1].launches.count == removed[1]) {
        say("the two runs have no launch in common to compare");
        return EXIT_BAD_INPUT;
    }
    runs[1].shows_all_uses &= !removed[1];
    search->wants_all = options->all;
    differences_find(search);

    struct difference_report report = {
        .search = search,
        .names = invocation->operands,
        .is_partial = is_partial || runs[0].lacks_results || runs[1].lacks_results ||
                      search->incomplete || search->may_hide_difference || problem->message[0]};
    int status = differences_are_found(search)         ? EXIT_FINDING
                 : search->answer || report.is_partial ? EXIT_BAD_INPUT
                                                       : 0;
    struct screen screen;

    screen_open(&screen, invocation);
    (invocation->json ? differences_print_json : differences_print)(&screen.printer, &report);
    if (!screen_close(&screen))
        status = EXIT_BAD_INPUT;
    differences_say_devices(&report);
    differences_free(search);
    return status;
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
    else if (reader->lacks & LACKS_END)
        say("%s ends before its program did, so the rest of the run was not compared", trace->path);
    else if (reader->lacks & (LACKS_START | LACKS_PAGES))
        say("%s lacks some of its pages, so a difference may be only what was lost", trace->path);
    diagnose_untraced(&reader->catalog, trace->path,
                      "the runs may differ in ways that it does not show");
    /* A selection is the user's choice of what to compare. */
    return reader->lacks & ~(unsigned)LACKS_DESELECTED;
}

static bool read_side(struct traced_side *side, struct compared_run *run, const char *path,
                      const struct settings *asked, bool *doubtful, struct error *error)
{
    struct trace *trace = trace_open(path, error);

    if (!trace)
        return false;
    reader_init(&side->reader, trace, NULL);
    side->reader.sites.given = asked;
    side->traced = reader_add(&side->reader, &traced_run_analysis);
    side->traced->asked = asked;
    side->traced->run = run;
    if (metadata_has(&trace->metadata, META_REDACTED))
        return fail(error, "%s is redacted, so it has no values to compare", path);
    reader_start(&side->reader, NULL);
    reader_read(&side->reader);
    *doubtful |= say_what_lacks(&side->reader);
    return true;
}

static int compare_traces(const struct diff_options *options, struct error *error)
{
    const struct settings *asked = &options->comparison.invocation.settings;
    char *const *paths = options->comparison.invocation.operands;
    struct traced_side sides[2] = {0};
    struct compared_run runs[2] = {0};
    struct difference_search search = {.runs = runs, .comparer.compare = compare_digests};
    int status = EXIT_BAD_INPUT;

    if (comparison_options_were_given(&options->comparison)) {
        error_set(error, "a trace has only digests; --rtol, --atol, --ulp, --itol and --dataset "
                         "need two folders of flyrec capture");
        return status;
    }
    if (read_side(&sides[0], &runs[0], paths[0], asked, &search.incomplete, error) &&
        read_side(&sides[1], &runs[1], paths[1], asked, &search.incomplete, error)) {
        const char *unhashed = !runs[0].selection.hash   ? paths[0]
                               : !runs[1].selection.hash ? paths[1]
                                                         : NULL;

        status = show(options, &search, unhashed != NULL, error);
        if (status == EXIT_FINDING)
            diagnose_sites(&sides[1].reader.catalog, &sides[1].reader.sites);
        if (unhashed && (search.matched || status == EXIT_FINDING))
            error_set(
                error,
                "%s was recorded without --hash, so the contents of buffers were not compared",
                unhashed);
    }
    for (size_t i = 0; i < 2 && sides[i].traced; i++) {
        run_free(&runs[i]);
        reader_free(&sides[i].reader);
        trace_close(sides[i].reader.trace);
    }
    return status;
}

static bool open_folder(const struct comparison_options *options, const char *path,
                        struct case_folder *folder, bool *doubtful, struct error *error)
{
    if (options->invocation.settings.text[SETTING_OWN])
        return fail(error, "a case has its site already; give --own to flyrec capture");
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
        if (folder->cases[i].test.site)
            folder->cases[i].test.site->is_whole = options->invocation.settings.stacks;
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

static int compare_folders(const struct diff_options *given, struct error *error)
{
    const struct comparison_options *options = &given->comparison;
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
        status = show(given,
                      &(struct difference_search){.runs = runs,
                                                  .comparer = {.compare = compare_captured,
                                                               .context = &values,
                                                               .tolerance = values.tolerance},
                                                  .has_values = true,
                                                  .incomplete = doubtful},
                      false, &values.problem);
        *error = values.problem;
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

static int run_on_times(const struct diff_options *diff)
{
    const struct invocation *invocation = &diff->comparison.invocation;

    if (!diff->time)
        return bad_input("--threshold and -o go with --time");
    if (comparison_options_were_given(&diff->comparison) || invocation->settings.text[SETTING_TYPE])
        return bad_input(
            "--time compares no values, so it takes no tolerance, --dataset or --type");
    if (invocation->operand_count != 2)
        return bad_input("--time takes OLD and NEW; join the runs of one side with commas");
    for (size_t i = 0; i < 2; i++)
        if (is_capture(invocation->operands[i]))
            return bad_input(
                "--time takes traces, and %s is none; flyrec import makes one from a profile",
                invocation->operands[i]);
    return compare_times(invocation, diff->threshold, diff->all);
}

static int run_on_values(const struct diff_options *diff)
{
    const struct comparison_options *options = &diff->comparison;
    char *const *paths = options->invocation.operands;
    struct error error = {""};
    int status = EXIT_BAD_INPUT;
    bool has_ranks = options->invocation.operand_count != 2 || are_two_ranks(paths);

    if (has_ranks && diff->all)
        error_set(&error, "--all needs two runs; ranks are compared up to where they part");
    else if (has_ranks)
        status = compare_ranks(options, &error);
    else if (is_capture(paths[0]) == is_capture(paths[1]))
        status = (is_capture(paths[0]) ? compare_folders : compare_traces)(diff, &error);
    else
        error_set(&error, "%s is a capture folder and %s is not; give two folders, or two traces",
                  paths[!is_capture(paths[0])], paths[is_capture(paths[0])]);
    if (error.message[0])
        say("%s", error.message);
    return status;
}

static int run(void *given)
{
    const struct diff_options *diff = given;

    return diff->time || diff->threshold || diff->comparison.invocation.output
               ? run_on_times(diff)
               : run_on_values(diff);
}

const struct command diff_command = {
    .name = "diff",
    .run = run,
    .options_size = sizeof(struct diff_options),
    .tables = {{diff_options},
               {comparison_options},
               {launch_selection_options},
               {type_option},
               {site_options},
               {input_file_option},
               SCREEN_TABLES},
    .operands = "FILE...",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .purpose = "find where runs, or ranks, first differ; or what became slower",
    .details =
        "Takes two traces that were recorded with --hash, or two folders of flyrec capture, whose\n"
        "values it compares within a tolerance. Names the first difference that has an effect, "
        "and\n"
        "says whether that kernel is at fault or was fed other data. Of the ranks of one job, it\n"
        "compares NCCL's calls, launches and ranges, and names the odd one. Exits with 1 if\n"
        "there is a difference.\n"
        "\n"
        "With --time it takes OLD and NEW, each one trace or several joined by commas, and ranks\n"
        "the kernels, launches, transfers, builds and host code that changed. Exits with 1 only\n"
        "for a slowdown that is past the threshold and past the noise.",
    .examples =
        "  flyrec record --hash -o good.dat ./app; flyrec record --hash -o bad.dat ./new-app\n"
        "  flyrec diff good.dat bad.dat\n"
        "  flyrec diff --rtol 1e-4 cpu-cases gpu-cases\n"
        "  flyrec diff --time old1.dat,old2.dat,old3.dat new1.dat,new2.dat,new3.dat\n"
        "  mpirun flyrec record -o rank%r.dat ./app; flyrec diff rank*.dat\n",
};
