// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/ranks_command.h"

#include "tool/analysis/diff/divergence_print.h"
#include "tool/analysis/diff/rank_reading.h"
#include "tool/analysis/job_traces.h"
#include "tool/output/terminal.h"
#include "tracedat/reader.h"
#include "util/folders.h"
#include "util/io.h"

#include <stdlib.h>
#include <sys/stat.h>

bool are_two_ranks(char *const paths[static 2])
{
    struct trace *traces[2];
    const char *ranks[2];
    struct error error;
    struct stat status;

    /* A pipe can be read only once. */
    for (size_t i = 0; i < 2; i++) {
        traces[i] = stat(paths[i], &status) == 0 && S_ISREG(status.st_mode)
                        ? trace_open(paths[i], &error)
                        : NULL;
        ranks[i] = traces[i] ? metadata_next(&traces[i]->metadata, META_RANK, NULL) : NULL;
    }

    bool differ = ranks[0] && ranks[1] && strcmp(ranks[0], ranks[1]) != 0;

    for (size_t i = 0; i < 2; i++)
        if (traces[i])
            trace_close(traces[i]);
    if (!differ || check_one_job(paths, 2, "they are compared as two runs", &error))
        return differ;
    say("%s", error.message);
    return false;
}

/* A shell puts rank10 before rank2. */
static int by_number(const void *first, const void *second)
{
    const struct rank *a = *(void *const *)first, *b = *(void *const *)second;

    return a->number != b->number ? (a->number < b->number ? -1 : 1)
                                  : strverscmp(a->label, b->label);
}

static bool read_job(const struct comparison_options *options, struct ranks *job,
                     struct error *error)
{
    if (comparison_options_were_given(options))
        return fail(error, "ranks are compared by the names of their launches and ranges; --rtol, "
                           "--atol, --ulp and --dataset need two folders of flyrec capture");
    if (!check_one_job(options->invocation.operands, (size_t)options->invocation.operand_count,
                       "give the ranks of one job", error))
        return false;
    for (char *const *path = options->invocation.operands; *path; path++) {
        if (is_folder(*path))
            return fail(error, "%s is a folder; give two folders, or the traces of a job's ranks",
                        *path);
        if (!ranks_read(job, *path, &options->invocation.settings,
                        options->invocation.operand_count == 1, error))
            return false;
    }
    if (job->count < 2)
        return fail(error,
                    "%s has the launches of %s process; give two runs, or the ranks of a job",
                    options->invocation.operands[0], job->count ? "only one" : "no");
    qsort(job->ranks, job->count, sizeof *job->ranks, by_number);
    for (size_t i = 1; i < job->count; i++)
        if (job->ranks[i]->number >= 0 && job->ranks[i]->number == job->ranks[i - 1]->number)
            return fail(error, "%s and %s are both %s; give the ranks of one job",
                        job->ranks[i - 1]->path, job->ranks[i]->path, job->ranks[i]->label);
    return true;
}

static int show(const struct comparison_options *options, const struct ranks *job,
                const struct divergence *divergence, struct error *error)
{
    struct screen screen;

    if (divergence->is_unaligned)
        error_set(error, "the traces lack their starts, and a thread has no launch that is in all "
                         "of them, so it was not compared; a larger --buffer-size keeps more");
    else if (!divergence->turns && !divergence->matched)
        error_set(error, "no rank has a launch or a range to compare");
    if (!divergence->turns && !divergence->matched)
        return EXIT_BAD_INPUT;
    screen_open(&screen, &options->invocation);
    (options->invocation.json ? divergence_print_json : divergence_print)(&screen.printer, job,
                                                                          divergence);
    return !screen_close(&screen)     ? EXIT_BAD_INPUT
           : divergence->turns        ? EXIT_FINDING
           : divergence->is_uncertain ? EXIT_BAD_INPUT
                                      : 0;
}

int compare_ranks(const struct comparison_options *options, struct error *error)
{
    struct ranks job = {0};
    int status = EXIT_BAD_INPUT;

    if (read_job(options, &job, error)) {
        struct divergence divergence = ranks_find_divergence(&job);

        status = show(options, &job, &divergence, error);
        free(divergence.turns);
    }
    ranks_free(&job);
    return status;
}
