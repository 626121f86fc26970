// SPDX-License-Identifier: MIT
#include "tool/collect/recording.h"

#include "shared/events/events.h"
#include "tool/collect/crash_loop.h"
#include "tool/collect/histories.h"
#include "tool/collect/page_builder.h"
#include "util/alloc.h"
#include "util/progress.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool recording_start(struct recording *recording, struct arena *arena, const char *path,
                     struct file_uses *uses, struct error *error)
{
    struct error cause;

    *recording = (struct recording){0};
    if (!output_prepare(&recording->output, path, uses, OUTPUT_BINARY, error))
        return false;

    char *spool_path = xasprintf("%s.spool", recording->output.scratch);
    bool created = spool_create(&recording->spool, spool_path, arena->id, &cause);

    free(spool_path);
    if (!created) {
        output_free(&recording->output);
        return fail(error, "cannot write %s: %s", output_title(path), cause.message);
    }
    recording->drain = drain_create(arena);
    recording->batch = xzalloc(SPOOL_MAX_PAGES * sizeof *recording->batch);
    return true;
}

struct page_batch {
    struct recording *recording;
    const struct drain_stream *stream;
    const struct page *pages;
    size_t count;
};

/* Stores new format descriptions in the spool, so that it can be read without its arena. */
static bool note_formats(struct recording *recording)
{
    const struct format_registry *registry = &recording->drain->registry;
    struct spool *spool = &recording->spool;

    while (spool->notes < registry->description_count) {
        struct page page = {0};
        struct page_builder builder = page_builder_start(&page, 0);

        for (; spool->notes < registry->description_count; spool->notes++) {
            struct span text = registry->descriptions[spool->notes];
            uint32_t size = (uint32_t)max_u64((text.size + 3) & ~3ul, sizeof(struct common_fields));
            uint8_t *payload = page_builder_add(&builder, 0, size);

            if (!payload)
                break;
            memcpy(payload, text.data, text.size);
        }
        page_seal(&page, builder.length, 0);
        if (!spool_add_note(spool, &page))
            return false;
    }
    return true;
}

static void write_batch(void *context)
{
    const struct page_batch *batch = context;
    struct recording *recording = batch->recording;
    uint32_t ring = batch->stream->ring;
    bool is_definition = batch->stream->kind == RING_DEFINITIONS;

    recording->spool.packer.must_keep_up = batch->stream->device_buffer != NULL;
    /* Formats precede their events. They are stored again if the cap has rewritten the spool. */
    if (!note_formats(recording) ||
        !(recording->cap.bytes
              ? cap_add(&recording->cap, &recording->spool, ring, is_definition, batch->pages,
                        batch->count)
              : spool_add(&recording->spool, ring, is_definition, batch->pages, batch->count)) ||
        !note_formats(recording))
        recording->problem = errno;
}

bool recording_store(struct recording *recording, const struct drain_stream *stream,
                     const struct page *pages, size_t count)
{
    struct page_batch batch = {
        .recording = recording, .stream = stream, .pages = pages, .count = count};

    if (count && !recording->problem) {
        worker_give(recording->writer, write_batch, &batch);
        worker_wait(recording->writer);
    }
    if (recording->problem) {
        drain_give_up(recording->drain);
        return false;
    }
    if (ring_is_kernels(stream->ring) || ring_is_systems(stream->ring))
        return true;
    for (size_t i = 0; i < count; i++)
        thread_names_learn(&recording->names, &pages[i]);
    return true;
}

/* Returns whether the batch was full, so that there may be more. */
static bool collect_pages(struct recording *recording, struct drain_stream *stream,
                          enum ring_reach reach, size_t most)
{
    size_t count = 0;

    while (!recording->problem && count < most &&
           drain_read(stream, reach, &recording->batch[count]))
        count++;
    if (!recording_store(recording, stream, recording->batch, count))
        return false;
    /* Release only now: until its chunk is written, the arena has the only copy of a page. */
    drain_release(stream);
    return count == SPOOL_MAX_PAGES;
}

static bool collect_batch(struct recording *recording, struct drain_stream *stream,
                          enum ring_reach reach)
{
    return collect_pages(recording, stream, reach, SPOOL_MAX_PAGES);
}

bool recording_collect_stream(struct recording *recording, struct drain_stream *stream)
{
    return collect_batch(recording, stream, RING_CLOSED_PAGES);
}

bool recording_collect(struct recording *recording, bool all)
{
    bool has_more = false;
    struct drain *drain = recording->drain;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);

    if (now - recording->last_housekeeping >= HOUSEKEEPING_NS) {
        recording->last_housekeeping = now;
        all = true;
    }
    drain_refresh(drain);
    for (size_t i = 0; i < drain->count; i++) {
        struct drain_stream *stream = drain->streams[i];

        /* Definitions go at once, so that the spool can be read without the arena. */
        bool defines = stream->kind == RING_DEFINITIONS;
        bool has_asked = drain_take_request(stream);

        /* One batch for each ring keeps it fair. A writer that has more will ask again. */
        if (all || defines)
            has_more |=
                collect_batch(recording, stream, defines ? RING_EVERYTHING : RING_CLOSED_PAGES);
        else if (has_asked)
            has_more |=
                collect_pages(recording, stream, RING_CLOSED_PAGES, drain_pages_due(stream));
    }
    return has_more;
}

void recording_catch_up(struct recording *recording)
{
    struct drain *drain = recording->drain;
    uint64_t now = clock_ns(TRACE_CLOCK);

    drain_refresh(drain);
    for (size_t i = 0; i < drain->count; i++)
        while (collect_batch(recording, drain->streams[i], RING_CLOSED_PAGES) &&
               drain->streams[i]->reader.position.time < now)
            continue;
}

static bool resume_chunk(void *context, uint32_t ring, const struct page *pages, size_t count)
{
    struct recording *recording = context;
    struct drain *drain = recording->drain;
    struct drain_stream *stream = drain_stream_of(drain, ring);
    struct page_cursor cursor;
    struct record record;

    for (page_cursor_start(&cursor, pages);
         ring == SPOOL_NOTE && page_cursor_next(&cursor, &record);)
        format_registry_add_spooled(&drain->registry, (struct span){record.payload, record.size});
    if (!stream)
        return true;
    /* The arena may no longer have the ring, so take its kind from the page. */
    if (count && pages->trailer.kind == RING_DEFINITIONS)
        stream->kind = RING_DEFINITIONS;
    for (size_t i = 0; i < count; i++)
        drain_skip(stream, &pages[i]);
    return recording_store(recording, stream, pages, count);
}

bool recording_resume(struct recording *recording, const char *spool_path)
{
    drain_refresh(recording->drain);
    return spool_replay(spool_path, recording->drain->arena->id, resume_chunk, recording);
}

static void note_kernel_tasks(struct recording *recording)
{
    const struct kernel_streams *kernel = recording->drain->kernel;

    if (!kernel)
        return;
    map_for_each (slot, &kernel->load->tasks)
        thread_names_suggest(&recording->names, (int32_t)slot->key, slot->value);
}

static bool fit_to_cap(struct recording *recording, struct trace_head *head,
                       struct metadata *metadata)
{
    const size_t room_for_checksums_entry = 32;
    struct cap *cap = &recording->cap;
    struct text bytes = {0};

    head_write(head, &bytes);

    bool fitted = cap_finish(cap, &recording->spool, bytes.length + room_for_checksums_entry);

    if (cap->removed)
        metadata_add_number(metadata, cap->evicts ? META_EVICTED : META_PAST_CAP, cap->removed);
    text_free(&bytes);
    return fitted;
}

static void write_trace(struct recording *recording, struct metadata *metadata,
                        enum trace_worth older)
{
    struct text tasks = {0};
    struct trace_head head = {
        .formats = &recording->drain->formats, .tasks = &tasks, .metadata = metadata};
    struct stat status = {0};

    note_kernel_tasks(recording);
    thread_names_write(&recording->names, &tasks);

    int fd = !recording->cap.bytes || fit_to_cap(recording, &head, metadata)
                 ? output_begin(&recording->output)
                 : -1;
    bool is_whole = fd >= 0 && spool_join(&recording->spool, head, fd) && fstat(fd, &status) == 0;

    if (is_whole && is_crash_loop(&recording->output, older))
        recording->output.drops_older = true;
    if (fd < 0 || !output_end(&recording->output, fd, is_whole))
        recording->problem = errno;
    recording->bytes = (uint64_t)status.st_size;
    text_free(&tasks);
}

void recording_take_the_rest(struct recording *recording)
{
    struct drain *drain = recording->drain;
    uint64_t pages = 0;

    progress_enter_part(1, 2);
    for (size_t i = 0; i < drain->count; i++)
        while (collect_batch(recording, drain->streams[i], RING_EVERYTHING))
            progress_report(pages += BATCH_PAGES, drain->arena->pool.count);
    /* An idle CPU gets a stream too, so that the others keep their numbers. */
    map_for_each (slot, &drain->kernel_cpus)
        if (!recording->problem &&
            !spool_add(&recording->spool, (uint32_t)slot->key, false, NULL, 0))
            recording->problem = errno;
    /* If writers stopped waiting any earlier, they would overwrite pages that are being read. */
    drain_give_up(drain);
}

void recording_add_origin(struct metadata *metadata, const struct arena_header *header)
{
    metadata_add(metadata, META_VERSION, "%s", FLYREC_VERSION);
    /* An image may have been found without its header. */
    if (!header->magic)
        return;
    metadata_add(metadata, META_HOST, "%.*s", (int)sizeof header->host, header->host);
    metadata_add_number(metadata, META_START_NS, header->created);
    metadata_add_number(metadata, META_START_REALTIME_NS, header->created_realtime);
}

bool recording_finish(struct recording *recording, struct metadata *metadata)
{
    recording_take_the_rest(recording);
    histories_store(metadata, recording->drain);
    recording_add_origin(metadata, recording->drain->arena->header);

    bool has_older = recording->output.older.st_size;
    enum trace_worth older = has_older ? trace_worth(recording->output.path) : WORTH_NOTHING;

    recording->output.drops_older = has_older && older == WORTH_NOTHING;
    recording->is_left_out = !recording->drain->events && !recording->drain->lost &&
                             !recording->output.drops_older &&
                             output_meets_another(&recording->output);
    if (!recording->problem && !recording->is_left_out)
        write_trace(recording, metadata, older);
    return !recording->problem;
}

void recording_close(struct recording *recording, bool keep_spool)
{
    if (!keep_spool)
        unlink(recording->spool.path);
    spool_close(&recording->spool);
    cap_free(&recording->cap);
    output_free(&recording->output);
    drain_destroy(recording->drain);
    thread_names_free(&recording->names);
    free(recording->batch);
}
