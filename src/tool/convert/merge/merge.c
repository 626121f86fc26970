// SPDX-License-Identifier: MIT
#include "tool/convert/merge/merge.h"

#include "tool/convert/merge/align.h"
#include "tool/convert/merge/transfer.h"
#include "util/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_LABEL 64
#define MAX_PROCESSES (1u << 20) /* views put the number in the high bits of their keys */

/* The file's name without its folder and `.dat`, and with a number if another has that too. */
static void give_label(struct appraisal *file, struct map *taken)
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
    for (unsigned n = 2; map_get(taken, hash_string(HASH_START, label)); n++)
        snprintf(label + length, sizeof file->input.label - length, "~%u", n);
    map_set(taken, hash_string(HASH_START, label), file);
}

static bool appraise_all(struct appraisal *files, size_t count, struct error *error)
{
    struct numbers total = {0};
    struct map labels = {0};
    bool sound =
        count < MAX_INSTANCES || fail(error, "up to %d files can be merged", MAX_INSTANCES - 1);

    for (struct appraisal *file = files; sound && file < files + count; file++) {
        progress_enter_part((size_t)(file - files), 2 * count);
        give_label(file, &labels);
        sound = appraisal_read(file, error);
        for (enum series series = 0; series < SERIES_COUNT; series++)
            total.of[series] += min_u64(file->highest.of[series], 1ull << 50);
        if (sound &&
            (total.of[SERIES_PROCESS] >= MAX_PROCESSES || total.of[SERIES_DEFINITION] > UINT32_MAX))
            sound =
                fail(error, "with %s, the files number more than %u processes, or 2^32 definitions",
                     file->input.path, MAX_PROCESSES);
    }
    map_free(&labels, NULL);
    return sound;
}

/* The reference's, if the merged file's times are still that clock's. */
static const char *clock_of(const struct appraisal *reference)
{
    if (reference->in_ticks || (!reference->input.offset_ns && !reference->is_dated))
        return reference->input.clock;
    return reference->input.offset_ns ? "local" : REALTIME_CLOCK;
}

/* So that the merged file can be merged again. */
static void add_real_time(struct metadata *metadata, const struct appraisal *files, size_t count)
{
    const struct appraisal *reference = reference_among(files, count), *file = reference;

    /* Another file without events may not have been aligned. */
    while (file < files + count && !(file->has_real_time && (file->events || file == reference)))
        file++;
    /* A pair would make a clock that is real time itself seem to drift against it. */
    if (file == files + count || (file == reference && !file->drift_ns && !file->input.offset_ns))
        return;

    uint64_t start = file->first_ns + (uint64_t)file->input.offset_ns;
    uint64_t real = file->first_ns + (uint64_t)file->to_real_ns;

    metadata_add_number(metadata, META_START_NS, start);
    metadata_add_number(metadata, META_START_REALTIME_NS, real);
    /* Once it has been moved, its clock is no host's. */
    if (*reference->input.host && !reference->input.offset_ns)
        metadata_add(metadata, META_HOST, "%s", reference->input.host);
}

static bool transfer_all(struct writer *writer, struct appraisal *files, size_t count,
                         struct error *error)
{
    uint64_t sums[META_KEY_COUNT] = {0};
    struct numbers base = {0};

    for (struct appraisal *file = files; file < files + count; file++) {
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

bool merge_traces(struct writer *writer, int scratch, bool compressed, struct appraisal *files,
                  size_t count, struct error *error)
{
    if (!appraise_all(files, count, error) || !align_clocks(files, count, error)) {
        close(scratch);
        return false;
    }

    const struct appraisal *reference = reference_among(files, count);

    writer_start(writer, scratch, compressed, PAGE_BYTES, clock_of(reference));
    add_real_time(&writer->metadata, files, count);
    if (reference->lead_ns && !reference->is_dated && !reference->input.offset_ns)
        metadata_add_number(&writer->metadata, META_CLOCK_LEAD_NS, (uint64_t)reference->lead_ns);
    if (transfer_all(writer, files, count, error))
        return true;
    writer_free(writer);
    return false;
}
