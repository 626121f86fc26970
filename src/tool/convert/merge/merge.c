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

static const char *const summed_facts[] = {"overwritten", "damaged_pages", "evicted", "past_cap"};
static const char *const kept_facts[] = {"device_format", "stopped", "redacted"};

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
static void add_real_time(struct text *facts, const struct appraisal *files, size_t count)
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

    facts_add(facts, "start_ns", "%" PRIu64, start);
    facts_add(facts, "start_realtime_ns", "%" PRIu64, real);
    /* Once it has been moved, its clock is no host's. */
    if (*reference->input.host && !reference->input.offset_ns)
        facts_add(facts, "host", "%s", reference->input.host);
}

static void take_facts(struct text *facts, uint64_t *sums, const struct text *from)
{
    for (size_t i = 0; i < COUNT_OF(summed_facts); i++)
        sums[i] += facts_number(from, summed_facts[i]);
    for (size_t i = 0; i < COUNT_OF(kept_facts); i++)
        for (const char *value = NULL; (value = facts_find(from, kept_facts[i], value));)
            facts_add(facts, kept_facts[i], "%s", value);
}

static bool transfer_all(struct writer *writer, struct appraisal *files, size_t count,
                         struct error *error)
{
    uint64_t sums[COUNT_OF(summed_facts)] = {0};
    struct numbers base = {0};

    for (struct appraisal *file = files; file < files + count; file++) {
        struct trace *trace = trace_open_any(file->input.path, error);

        if (!trace)
            return false;

        progress_enter_part(count + (size_t)(file - files), 2 * count);

        bool sound = transfer_trace(writer, trace, &file->input, &base, error);

        merged_input_store(&writer->facts, &file->input);
        take_facts(&writer->facts, sums, &trace->facts);
        if (!file->problem.message[0])
            file->problem = trace->file.problem;
        trace_close(trace);
        if (!sound)
            return false;
        for (enum series series = 0; series < SERIES_COUNT; series++)
            base.of[series] += file->highest.of[series];
    }
    for (size_t i = 0; i < COUNT_OF(summed_facts); i++)
        if (sums[i])
            facts_add(&writer->facts, summed_facts[i], "%" PRIu64, sums[i]);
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
    add_real_time(&writer->facts, files, count);
    if (reference->lead_ns && !reference->is_dated && !reference->input.offset_ns)
        facts_add(&writer->facts, "clock_lead_ns", "%" PRIu64, (uint64_t)reference->lead_ns);
    if (transfer_all(writer, files, count, error))
        return true;
    writer_free(writer);
    return false;
}
