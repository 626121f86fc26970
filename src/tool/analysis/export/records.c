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
    const struct metadata *metadata = &source->trace->metadata;

    *offset_ns = (int64_t)(metadata_number(metadata, META_START_REALTIME_NS) -
                           metadata_number(metadata, META_START_NS));
    return metadata_has(metadata, META_START_REALTIME_NS) ||
           strcmp(trace_clock_name(source->trace), "realtime") == 0;
}
