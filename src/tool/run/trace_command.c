// SPDX-License-Identifier: MIT
#include "tool/analysis/reading.h"
#include "tool/run/run.h"

static int run(struct request *request)
{
    struct settings *settings = &request->settings;
    struct error error;

    if (request->input_file) {
        request->parse_file = request->parse_file ? request->parse_file : request->output;
        return read_trace(request,
                          request->summary ? (request->json ? VIEW_SUMMARY_JSON : VIEW_SUMMARY)
                                           : (request->json ? VIEW_LINES : VIEW_LISTING),
                          NULL);
    }
    if (!settings->text[SETTING_VALUES] && !request->summary && !request->names_only &&
        !settings->critical_only)
        settings_set(settings, SETTING_VALUES, "8", &error);
    return run_program(request, true, request->output_file);
}

const struct command trace_command = {
    .name = "trace",
    .bit = FOR_TRACE,
    .run = run,
    .operands = "[--] PROGRAM...",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .purpose = "run a program, and print what it asks of the device",
    .details =
        "Prints to standard error. Without -e it shows launches with their values, transfers,\n"
        "the creation and release of buffers, every call that fails, and the events of channels.",
    .examples =
        "  flyrec ./app                               launches, with values before and after\n"
        "  flyrec -e all ./app                        every call too\n"
        "  flyrec --kernel 'gemm*' --launch 3 ./app   the third launch of each such kernel\n"
        "  flyrec -c python3 train.py                 where the time went\n",
};
