// SPDX-License-Identifier: MIT
#include "tool/analysis/job_traces.h"
#include "tool/analysis/reading.h"
#include "tool/analysis/stat/job_summary.h"
#include "tool/output/terminal.h"
#include "tool/run/job.h"
#include "util/io.h"
#include "util/progress.h"

static void add_rank(void *job, const struct trace *trace, const struct view *view)
{
    job_add(job, trace->path, &trace->metadata, &view->catalog, &view->statistics);
}

static bool print_job(const struct request *request, const struct job *job)
{
    struct screen screen;

    screen_open(&screen, request);
    if (request->json) {
        text_add_char(&screen.printer.text, '{');
        job_summary_add_json(&screen.printer.text, job);
        text_add(&screen.printer.text, "}\n");
    } else {
        job_summary_print(&screen.printer, job);
    }
    return screen_close(&screen);
}

/* A rank that cannot be read is reported, and does not hide the others. */
static int sum_up_job(const struct request *request, char *const *paths, size_t count)
{
    struct job job = {0};
    bool sound = true;

    if (request->commands || request->histogram || request->by || request->parse_file ||
        request->elf_file) {
        say("--commands, --by, --parse-file and --elf-file take one trace; flyrec merge makes one");
        return EXIT_BAD_INPUT;
    }
    progress_begin("reading");
    for (size_t i = 0; i < count; i++) {
        progress_enter_part(i, count);
        progress_report(0, 1);
        sound &= gather_statistics(request, paths[i], add_rank, &job);
    }
    progress_end();
    if (!job.rank_count && sound)
        say("none of the traces is of --rank %s", request->ranks);
    sound &= job.rank_count && print_job(request, &job);
    job_free(&job);
    return sound ? 0 : EXIT_BAD_INPUT;
}

/* A shell's pattern finds the ranks of old jobs too. They are reported like unreadable ones. */
static int sum_up_named(const struct request *request)
{
    struct error remark;
    size_t named = (size_t)request->operand_count;
    size_t count = gather_latest_job(request->operands, named, false, &remark);
    int status = sum_up_job(request, request->operands, count);

    if (count == named)
        return status;
    say("%s; " ONLY_THE_LATEST_JOB, remark.message);
    return EXIT_BAD_INPUT;
}

static int run(struct request *request)
{
    char *only[] = {DEFAULT_TRACE};
    glob_t found;
    size_t count = job_find_traces(request, &found);

    if (count) {
        int status = sum_up_job(request, found.gl_pathv, count);

        globfree(&found);
        return status;
    }
    if (request->operand_count > 1 || request->ranks)
        return request->operand_count ? sum_up_named(request) : sum_up_job(request, only, 1);
    return read_trace(request, request->json ? VIEW_SUMMARY_JSON : VIEW_SUMMARY, NULL);
}

const struct command stat_command = {
    .name = "stat",
    .bit = FOR_STAT,
    .run = run,
    .operands = "[FILE...]",
    .max_operands = INT_MAX,
    .purpose = "sum up a trace by kernel, transfer and call",
    .details =
        "The times of kernels and transfers in FILE (flyrec.dat) are the device's; those of\n"
        "calls are the host's. Of several files, it shows how each kernel's time spreads across\n"
        "them; if they are the ranks of a job, it names the straggler.",
    .examples =
        "  flyrec stat\n"
        "  flyrec stat --launch 11- run.dat           without each kernel's first ten launches\n"
        "  flyrec stat --histogram                    each command's counters and latencies\n"
        "  flyrec stat " JOB_TRACES "               which rank is slow?\n"
        "  flyrec stat --json | jq '.kernels[0]'\n",
};
