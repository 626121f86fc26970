// SPDX-License-Identifier: MIT
#include "tool/convert/merge/merge.h"

#include "tool/convert/merge/align.h"
#include "tool/convert/merge/transfer.h"
#include "util/progress.h"
#include "util/string_map.h"

#include <stdio.h>
#include <unistd.h>

#define MAX_LABEL 64
#define MAX_PROCESSES (1u << 20) /* analyses put the number in the high bits of their keys */

/* The label is the file's name without its folder and `.dat`, plus a number if that is taken. */
static void give_label(struct merge_source *file, struct string_map *taken)
{
    const char *slash = strrchr(file->input.path, '/'),
               *name = slash ? slash + 1 : file->input.path;
    size_t length = strlen(name);
    char *label = file->input.label;

    length -= length > 4 && strcmp(name + length - 4, ".dat") == 0 ? 4 : 0;
    for (length = min_u64(length, MAX_LABEL); length > 1 && (name[length] & 0xc0) == 0x80;)
        length--;
    for (size_t i = 0; i < length; i++)
        label[i] = (uint8_t)name[i] <= ' ' || name[i] == 0x7f ? '_' : name[i];
    for (unsigned n = 2; string_map_get(taken, label); n++)
        snprintf(label + length, sizeof file->input.label - length, "~%u", n);
    string_map_set(taken, label, file);
}

static bool scan_all(struct merge_source *files, size_t count, struct error *error)
{
    struct numbers total = {0};
    struct string_map labels = {0};
    bool sound =
        count < MAX_INSTANCES || fail(error, "up to %d files can be merged", MAX_INSTANCES - 1);

    for (struct merge_source *file = files; sound && file < files + count; file++) {
        progress_enter_part((size_t)(file - files), 2 * count);
        give_label(file, &labels);
        sound = merge_source_scan(file, error);
        for (enum series series = 0; series < SERIES_COUNT; series++)
            total.of[series] += min_u64(file->highest.of[series], 1ull << 50);
        if (sound &&
            (total.of[SERIES_PROCESS] >= MAX_PROCESSES || total.of[SERIES_DEFINITION] > UINT32_MAX))
            sound =
                fail(error, "with %s, the files number more than %u processes, or 2^32 definitions",
                     file->input.path, MAX_PROCESSES);
    }
    string_map_free(&labels, NULL);
    return sound;
}

/* The merged file has the reference's clock, unless the reference's times were moved. */
static const char *clock_of(const struct merge_source *reference)
{
    if (reference->in_ticks || (!reference->input.offset_ns && !reference->is_dated))
        return reference->input.clock;
    return reference->input.offset_ns ? "local" : REALTIME_CLOCK;
}

/* Stores a trace time with its real time, so that the merged file can be merged again. */
static void add_real_time(struct metadata *metadata, const struct merge_source *files, size_t count)
{
    const struct merge_source *reference = reference_among(files, count), *file = reference;

    /* Another file without events may not have been aligned. */
    while (file < files + count && !(file->has_real_time && (file->events || file == reference)))
        file++;
    /* If the clock is real time itself, a stored pair would only add an allowance for drift. */
    if (file == files + count || (file == reference && !file->drift_ns && !file->input.offset_ns))
        return;

    uint64_t start = file->first_ns + (uint64_t)file->input.offset_ns;
    uint64_t real = file->first_ns + (uint64_t)file->to_real_ns;

    metadata_add_number(metadata, META_START_NS, start);
    metadata_add_number(metadata, META_START_REALTIME_NS, real);
    /* Times that were moved are no longer on any host's clock. */
    if (*reference->input.host && !reference->input.offset_ns)
        metadata_add(metadata, META_HOST, "%s", reference->input.host);
}

static bool transfer_all(struct writer *writer, struct merge_source *files, size_t count,
                         struct error *error)
{
    uint64_t sums[META_KEY_COUNT] = {0};
    struct numbers base = {0};

    for (struct merge_source *file = files; file < files + count; file++) {
        struct trace *trace = trace_open_any(file->input.path, error);

        if (!trace)
            return false;

        progress_enter_part(count + (size_t)(file - files), 2 * count);

        bool sound = transfer_trace(writer, trace, &file->input, &base, error);

        merged_input_store(&writer->metadata, &file->input);
        metadata_copy(&writer->metadata, &trace->metadata, META_COPIED);
        for (enum number_key key = 0; key < (unsigned)META_KEY_COUNT; key++)
            if (metadata_rows[key].attributes & META_SUMMED)
                sums[key] += metadata_number(&trace->metadata, key);
        if (!file->problem.message[0])
            file->problem = trace->file.problem;
        trace_close(trace);
        if (!sound)
            return false;
        for (enum series series = 0; series < SERIES_COUNT; series++)
            base.of[series] += file->highest.of[series];
    }
    for (enum number_key key = 0; key < (unsigned)META_KEY_COUNT; key++)
        if (sums[key])
            metadata_add_number(&writer->metadata, key, sums[key]);
    return true;
}

bool merge_traces(struct writer *writer, int scratch, bool compressed, struct merge_source *files,
                  size_t count, struct error *error)
{
    if (!scan_all(files, count, error) || !align_clocks(files, count, error)) {
        close(scratch);
        return false;
    }

    const struct merge_source *reference = reference_among(files, count);

    writer_start(writer, scratch, compressed, PAGE_BYTES, clock_of(reference));
    add_real_time(&writer->metadata, files, count);
    if (reference->lead_ns && !reference->is_dated && !reference->input.offset_ns)
        metadata_add_number(&writer->metadata, META_CLOCK_LEAD_NS, (uint64_t)reference->lead_ns);
    if (transfer_all(writer, files, count, error))
        return true;
    writer_free(writer);
    return false;
}
