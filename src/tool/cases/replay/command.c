// SPDX-License-Identifier: MIT
#include "shared/base/affix.h"
#include "tool/cases/capture/gputrace.h"
#include "tool/cases/replay/backend.h"
#include "tool/cases/replay/isolate.h"
#include "tool/cases/replay/program.h"
#include "tool/cases/replay/report.h"
#include "tool/cases/replay/reproducer.h"
#include "tool/options/numbers.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/output_file.h"

#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT_NS (60 * NS_PER_SECOND)
#define MAX_LISTED 8

static bool is_gputrace_layout(const struct request *request)
{
    return request->layout && strcasecmp(request->layout, "gputrace") == 0;
}

static bool read_options(const struct request *request, struct replay_options *options,
                         struct error *error)
{
    *options = (struct replay_options){.settings = &request->settings,
                                       .source_path = request->source_file,
                                       .build_options = request->build_options,
                                       .device = request->device,
                                       .repeat = 1,
                                       .timeout_ns = DEFAULT_TIMEOUT_NS};
    if (request->layout && !is_gputrace_layout(request) && strcasecmp(request->layout, "c") != 0)
        return fail(error, "--layout: '%s' is neither c nor gputrace", request->layout);
    if (request->layout && !request->emit)
        return fail(error, "--layout needs --emit; a layout that is read is recognised");
    if (request->emit && (request->junit || request->repeat || request->device))
        return fail(error,
                    "--emit runs nothing, so --junit, --repeat and --device do not go with it");
    if (request->emit && !*request->emit)
        return fail(error, "--emit: the name is empty");
    return (!request->emit || output_check_folder(request->emit, error)) &&
           parse_tolerance(request, &options->tolerance, error) &&
           parse_count("--repeat", request->repeat, 1, &options->repeat, error) &&
           parse_duration("--timeout", request->timeout, &options->timeout_ns, error);
}

static void note_inputs(struct file_uses *files, const struct case_folder *folder)
{
    for (size_t i = 0; i <= folder->count; i++) {
        char *path = xasprintf("%s/%s", folder->root,
                               i < folder->count ? folder->cases[i].path : BLOBS_FOLDER);

        file_uses_read_all(files, path, "an input");
        free(path);
    }
}

static bool open_cases(const struct request *request, struct case_folder *folder,
                       struct error *error)
{
    struct text names = {0};

    if (!folder_open(folder, request->operands[0], error))
        return false;
    if (folder->is_gputrace && request->emit)
        return fail(error, "--emit needs a folder of flyrec capture; %s has gpuTrace's layout",
                    request->operands[0]);
    if (folder->is_gputrace && !request->source_file)
        return fail(
            error,
            "%s has gpuTrace's layout, which holds no program; give the kernels with --source FILE",
            request->operands[0]);
    note_inputs(request->files, folder);
    for (size_t i = 0; i < min_u64(folder->count, MAX_LISTED); i++) {
        text_add(&names, i ? ", " : "");
        render_case_name(&names, &folder->cases[i], true);
    }
    text_add(&names, folder->count > MAX_LISTED ? " and more" : "");
    folder_select(folder, &request->settings, request->dataset);
    if (!folder->count)
        error_set(error, "no case was selected; there are %s", text_string(&names));
    text_free(&names);
    return folder->count;
}

/* Returns its folder, on the heap; or NULL, and then `*status` says whether that is an error. */
static char *emit_case(const struct request *request, const struct case_folder *folder,
                       struct folder_case *entry, const struct replay_options *options,
                       struct error *error, int *status)
{
    const char *obstacle = entry->problem ? entry->problem : entry->test.unsupported;
    char *path = NULL;

    case_share_storage(&entry->test);
    obstacle = obstacle ? obstacle : program_obstacle(&entry->test, options);
    if (!obstacle && is_gputrace_layout(request))
        obstacle = gputrace_obstacle(&entry->test);
    if (obstacle)
        error_set(error, "%s", obstacle);
    else if (is_gputrace_layout(request))
        path = gputrace_write(folder, entry, request->emit, request->files, error);
    else
        path = reproducer_write(folder, entry, options, request->emit, request->files, error);
    if (entry->problem || (!obstacle && !path))
        *status = EXIT_BAD_INPUT;
    return path;
}

static int emit(const struct request *request, const struct case_folder *folder,
                const struct replay_options *options, struct printer *printer)
{
    struct text *out = &printer->text;
    size_t written = 0;
    int status = 0;

    text_add(out, request->json ? "{\"cases\": [" : "");
    for (struct folder_case *entry = folder->cases; entry < folder->cases + folder->count;
         entry++) {
        struct error error;
        char *path = emit_case(request, folder, entry, options, &error, &status);

        written += path != NULL;
        if (!path)
            say("%s is not written: %s", entry->path, error.message);
        if (request->json) {
            json_open(out, NULL, '{');
            json_string(out, "kernel", entry->test.kernel);
            json_unsigned(out, "launch", entry->test.launch);
            json_string(out, "folder", path);
            json_string(out, "detail", path ? "" : error.message);
            text_add_char(out, '}');
        } else if (path) {
            text_add(out, "wrote ");
            text_add_name(out, path);
            text_add(out, is_gputrace_layout(request) ? "\n" : "/repro.c\n");
        }
        free(path);
    }
    text_add(out, request->json ? "]}\n" : "");
    return written ? status : EXIT_BAD_INPUT;
}

static bool write_junit(struct output *junit, const struct replay_report *report)
{
    struct text out = {0};
    struct error error;

    report_add_junit(report, &out);

    int fd = output_begin_text(junit);
    bool written = (fd >= 0 && output_end(junit, fd, write_all(fd, out.data, out.length))) ||
                   output_fail(junit, &error);

    if (!written)
        say("%s", error.message);
    text_free(&out);
    return written;
}

static int conclude(const struct request *request, const struct replay_report *report,
                    bool has_unread)
{
    if (report->counts[RESULT_FAIL] || (request->strict && report->counts[RESULT_UNSUPPORTED]))
        return EXIT_FINDING;
    if (!report->counts[RESULT_PASS])
        say("no case could be run, so nothing was tested; with --strict, that is a failure");
    /* An edited kernel that met no case is most likely the wrong file. */
    return has_unread || (request->source_file && !report->counts[RESULT_PASS]) ? EXIT_BAD_INPUT
                                                                                : 0;
}

static int replay(const struct request *request, const struct case_folder *folder,
                  const struct replay_options *options, struct printer *printer)
{
    struct replay_report report = {
        .names_datasets =
            strcmp(folder->cases[0].dataset, folder->cases[folder->count - 1].dataset) != 0 ||
            folder->is_gputrace};
    struct output junit;
    struct error error;
    struct verdict verdict = {0};
    bool has_unread = false;
    int status = EXIT_BAD_INPUT;

    if (request->junit &&
        !output_prepare(&junit, request->junit, request->files, OUTPUT_TEXT, &error)) {
        say("%s", error.message);
        return status;
    }
    if (request->junit && path_shares_stream(request->junit, STDOUT_FILENO))
        printer->fd = STDERR_FILENO;
    for (size_t i = 0; i < folder->count && !printer->problem; i++) {
        replay_case(folder, &folder->cases[i], options, &verdict);
        if (verdict.result == RESULT_NO_DEVICE)
            break;
        has_unread |= folder->cases[i].status != MANIFEST_SOUND;
        report_add(&report, request->json ? NULL : printer, &folder->cases[i], &verdict);
    }
    if (verdict.result == RESULT_NO_DEVICE) {
        say("%s", verdict.detail);
    } else {
        if (request->json)
            report_add_json(&report, &printer->text);
        else
            report_print_total(&report, printer);
        printer_flush(printer);
        if (!request->junit || write_junit(&junit, &report))
            status = conclude(request, &report, has_unread);
    }
    if (request->junit)
        output_free(&junit);
    report_free(&report);
    return status;
}

static int run(struct request *request)
{
    struct replay_options options;
    struct case_folder folder = {0};
    struct text source = {0};
    struct screen screen;
    struct error error;
    int status = EXIT_BAD_INPUT;

    if (read_options(request, &options, &error) && open_cases(request, &folder, &error) &&
        load_source(&folder, &options, &source, &error)) {
        request->no_pager = true;
        screen_open(&screen, request);
        status = (request->emit ? emit : replay)(request, &folder, &options, &screen.printer);
        status = screen_close(&screen) ? status : EXIT_BAD_INPUT;
    } else {
        say("%s", error.message);
    }
    folder_close(&folder);
    text_free(&source);
    return status;
}

const struct command replay_command = {
    .name = "replay",
    .bit = FOR_REPLAY,
    .run = run,
    .operands = "DIR",
    .min_operands = 1,
    .max_operands = 1,
    .purpose = "run captured launches again, and compare their results",
    .details =
        "DIR is what flyrec capture wrote, one dataset or one manifest of it, or gpuTrace's\n"
        "kernel_test_data. Each case runs in a process of its own. Exits with 1 if any fails.\n"
        "This executes the code in DIR, with your rights: replay only what you would run.",
    .examples = "  flyrec replay cases\n"
                "  flyrec replay cases --source faster.cl --rtol 1e-5\n"
                "  flyrec replay cases --device oclgrind --ulp 4 --junit results.xml\n"
                "  flyrec replay cases --kernel blur --launch 3 --emit bug-report\n",
};
