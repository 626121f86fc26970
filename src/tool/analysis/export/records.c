// SPDX-License-Identifier: MIT
#include "tool/analysis/export/records.h"

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[] = {"finished", "failed", "unfinished", "unknown"};

    return names[outcome];
}

const char *note_kind_name(enum note_kind kind)
{
    static const char *const names[NOTE_KINDS] = {
        "log",      "counter", "span",      "assertion", "device", "critical", "offload", "foreign",
        "unqueued", "return",  "build_log", "warning",   "fault",  "misuse",   "loss"};

    return names[kind];
}

bool note_is_trouble(const struct note_record *note)
{
    return note->outcome == OUTCOME_FAILED || note->kind == NOTE_ASSERTION ||
           note->kind == NOTE_CRITICAL || note->kind >= NOTE_WARNING;
}

bool source_real_time(const struct source *source, int64_t *offset_ns)
{
    const struct text *facts = &source->trace->facts;

    *offset_ns =
        (int64_t)(facts_number(facts, "start_realtime_ns") - facts_number(facts, "start_ns"));
    return facts_find(facts, "start_realtime_ns", NULL) ||
           strcmp(trace_clock_name(source->trace), "realtime") == 0;
}
