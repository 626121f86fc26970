// SPDX-License-Identifier: MIT
#include "tool/run/run.h"

// clang-format off
const struct option_row run_options[] = {
    {"output-file", 0, "FILE", TEXT_IN(struct run_options, output_file),
     .help = "write a trace to FILE, as record -o does"},
    {"config-file", 0, "FILE", INPUT_IN(struct run_options, config_file),
     .help = "JSON with size caps, and threads' priorities and cores"},
    {"hang", 0, "TIME", SETTING(HANG),
     .help = "if a launch takes that long, end the program, and show each\nwork-item's last trace point"},
    {0}};

const struct option_row trigger_options[] = {
    {"on", 0, "TRIGGER,...", SETTING(ON), .choices = "nan|error|oom|hang=",
     .help = "save an incident at nan, error, oom or hang=TIME"},
    {"follow", 'f', .kind = OPTION_IGNORED, .help = "follow children, as is always done"},
    {0}};
// clang-format on
