// SPDX-License-Identifier: MIT
#include "tool/options/common_options.h"

#include "shared/settings/ranks.h"

static bool check_colour(const char *when, struct error *error)
{
    return strcmp(when, "always") == 0 || strcmp(when, "never") == 0 || strcmp(when, "auto") == 0 ||
           fail(error, "--color: '%s' is not one of always, never, auto", when);
}

// clang-format off
const struct option_row trace_output_option[] = {
    OUTPUT_OPTION("FILE", "write to FILE, or - for standard output;\n" EXPANSIONS_HELP), {0}};

const struct option_row quiet_option[] = {
    {"quiet", 'q', FLAG_IN(struct invocation, quiet), .help = "do not say what was written"}, {0}};

const struct option_row colour_option[] = {
    {"color", 0, "WHEN", TEXT_IN(struct invocation, colour), .help = "always, never or auto",
     .implied = "always", .choices = "always|never|auto", .check = check_colour}, {0}};

const struct option_row pager_option[] = {
    {"no-pager", FLAG_IN(struct invocation, no_pager), .help = "do not use a pager on a terminal"}, {0}};

const struct option_row input_file_option[] = {
    {"input-file", 'i', "FILE", OPTION_SOLE_OPERAND, .help = "read this trace"}, {0}};

const struct option_row pid_operand_option[] = {
    {"pid", 'p', "PID", OPTION_OPERAND, .help = "the same as the operand PID"}, {0}};

const struct option_row rank_option[] = {
    {"rank", 0, "N[-M],...", OPTION_TEXT, .help = "only these ranks of a job", .check = ranks_check}, {0}};

const struct option_row elf_file_option[] = {
    {"elf-file", 0, "FILE", OPTION_INPUT, .help = "take formats from the image that a freestanding device ran"}, {0}};

const struct option_row kernel_trace_option[] = {
    {"kernel-trace", 0, "NAME,...", OPTION_LIST, .help = "these traces of kernel drivers, from flyrec.ko"}, {0}};

const struct option_row log_file_option[] = {
    {"log-file", 0, "FILE", OPTION_TEXT, .help = "write the text of flyrec report to FILE as well"}, {0}};

const struct option_row launch_selection_options[] = {
    {"kernel", 0, "GLOB,...", SETTING(KERNEL), .help = "only launches of these kernels; !GLOB leaves some out"},
    {"launch", 0, "N[-M],...", SETTING(LAUNCH), .help = "only these launches, counted for each kernel from 1"},
    {0}};

const struct option_row call_selection_options[] = {
    {"mode", 0, "TRACE|CRIT", SETTING(MODE), .choices = "TRACE|CRIT",
     .help = "everything; or only errors, faults and lifecycle changes"},
    {"items", 0, "N[-M][xN...]", SETTING(ITEMS), .help = "only the trace points of these work-items"},
    {0}};

const struct option_row device_option[] = {
    {"device", 0, "N|NAME|PCI", SETTING(DEVICE),
     .help = "only this device's launches and transfers: its number from 0,\na part of its name, or its PCI address"},
    {0}};

const struct option_row value_options[] = {
    {"values", 0, "N|all", SETTING(VALUES), .implied = "8", .help = "the first N values of each buffer (8)"},
    {"no-values", SETTING(VALUES), .implied = "0", .help = "no contents of buffers"},
    {"when", 0, "before|after", SETTING(WHEN), .choices = "before|after",
     .help = "values only before, or only after, a launch"},
    {"show-const", SETTING(SHOW_CONST), .implied = "1", .help = "repeat const buffers after a launch"},
    {"transfer-type", 0, "TYPE", SETTING(TRANSFER_TYPE), .help = "show the values of transfers as TYPE"},
    {"null-buffer", 0, "N,...", SETTING(NULL_BUFFER), .help = "show buffer #N, a dummy, as NULL"},
    {0}};

const struct option_row type_option[] = {
    {"type", 0, "KERNEL:ARG=TYPE", SETTING(TYPE),
     .help = "take an argument, by name or index, as TYPE: int, float4, bf16..."}, {0}};

const struct option_row site_options[] = {
    {"own", 0, "PATH,...", SETTING(OWN), .help = "your own code, where call sites are to be; !PATH is not"},
    {"stacks", SETTING(STACKS), .implied = "1", .help = "all frames of each call site, Python and native"},
    {0}};

const struct option_row recording_options[] = {
    EVENTS_OPTIONS(events_rewrite, events_rewrite_set, SETTING(EVENTS)),
    {"level", 0, "[NAME=]N,...", SETTING(LEVEL), .help = "set the levels of channels: 0 to 7, or off"},
    {"delay", 0, "TIME", SETTING(DELAY), .help = "begin after 10s, 500ms, 5m..."},
    {"duration", 0, "TIME", SETTING(DURATION), .help = "stop after that long; the program runs on"},
    {"sub-mode", 0, "DBUF|COMCH", SETTING(SUB_MODE), .choices = "DBUF|COMCH",
     .help = "trace points go to device memory, read after each launch; or\nto host memory, read live (the default, where that works)"},
    {"device-buffer", 0, "SIZE", SETTING(DEVICE_BUFFER), .help = "the room for a device's trace points (25M)"},
    {"clock", 0, "ordered|fast", SETTING(CLOCK), .choices = "ordered|fast",
     .help = "fast may swap events of two threads by under a microsecond"},
    {"on-full", 0, "POLICY", SETTING(ON_FULL), .choices = "wait|drop|overwrite",
     .help = "when a ring is full: wait, drop or overwrite; by default, wait unless flyrec stalls"},
    {0}};

const struct option_row instrumentation_options[] = {
    {"buffer-size", 0, "SIZE", SETTING(BUFFER_SIZE), .help = "the most that each thread's ring may hold (2M)"},
    {"arena-size", 0, "SIZE", SETTING(ARENA_SIZE), .help = "the most that all rings may hold (16M)"},
    {"hash", SETTING(HASH), .implied = "1", .help = "a digest of each buffer before and after each launch, for diff"},
    {"nan", SETTING(NAN), .implied = "1", .help = "find the launches that make NaNs and infinities"},
    {"nan-above", 0, "X", SETTING(NAN_ABOVE), .help = "--nan, and values whose magnitude is above X too"},
    {"no-tensors", SETTING(TENSORS), .implied = "0", .help = "leave PyTorch and Triton alone, and examine only launches"},
    {"max-buffer", 0, "SIZE", SETTING(MAX_BUFFER), .help = "CUDA: do not hash, scan or capture a larger allocation (256M)"},
    {"no-nvtx", SETTING(NVTX), .implied = "0", .help = "do not become NVTX's tool, and so record none of its ranges"},
    {"device-times", SETTING(DEVICE_TIMES), .implied = "1", .help = "CUDA: time dependent launches too, which ends their overlap"},
    {"no-device-times", SETTING(DEVICE_TIMES), .implied = "0",
     .help = "do not watch commands end: cheaper, but a hang has no suspect"},
    {"sync", SETTING(SYNC), .implied = "1", .help = "finish each launch before the program goes on"},
    {"unroll-graphs", SETTING(UNROLL_GRAPHS), .implied = "1",
     .help = "run CUDA graphs node by node, for their kernels' values and times"},
    {0}};
// clang-format on
