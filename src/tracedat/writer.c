// SPDX-License-Identifier: MIT
#include "tracedat/writer.h"

#include "tracedat/timing.h"
#include "tracedat/walk.h"
#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#define CHUNK_BYTES (128u << 10)
#define ALL_CHUNKS_BYTES (32u << 20) /* where there are many streams, their chunks are smaller */
#define LEVEL 1
#define RELEASE_BYTES (8u << 20)
#define MAX_FORMATS_BYTES (MAX_SECTION_BYTES / 2)
#define MAX_FORMAT_METADATA_BYTES (MAX_SECTION_BYTES / 4)

#define GAP_FORMAT                                           \
    "name: gap\nID: 0\n" FORMAT_COMMON_FIELDS                \
    "\tfield:u64 events;\toffset:8;\tsize:8;\tsigned:0;\n\n" \
    "print fmt: \"events=%llu\", REC->events\n"

/* In the scratch file, ahead of `chunk.packed` bytes. */
struct scratch_entry {
    uint32_t stream;
    uint32_t page_size; /* an entry with an outdated page size is skipped */
    struct chunk_header chunk;
};

/* Other readers show the times of any other clock as bare numbers. */
static const char *shown_clock(const char *clock)
{
    static const char *const known[] = {"local", "global", "perf", "mono", "mono_raw", "tai"};

    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(clock, known[i]) == 0)
            return clock;
    return clock_counts_ticks(clock) ? clock : "local";
}

int writer_instance(struct writer *writer, const char *name)
{
    size_t number = (uintptr_t)string_map_get(&writer->instances_by_name, name);

    if (number)
        return (int)number - 1;
    if (writer->instance_count == MAX_INSTANCES || strlen(name) > NAME_MAX)
        return -1;

    struct writer_instance instance = {.name = xstrdup(name), .page_size = writer->page_size};

    *APPEND(writer->instances, writer->instance_count) = instance;
    string_map_set(&writer->instances_by_name, name, (void *)writer->instance_count);
    return (int)writer->instance_count - 1;
}

void writer_start(struct writer *writer, int scratch, bool compressed, uint32_t page_size,
                  const char *clock)
{
    *writer = (struct writer){.compressed = compressed,
                              .page_size = page_size,
                              .next_id = FIRST_WRITTEN_ID,
                              .scratch = scratch,
                              .compressor = ZSTD_createCCtx()};
    if (!writer->compressor)
        out_of_memory();
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
    snprintf(writer->clock, sizeof writer->clock, "%s", shown_clock(clock));
    writer_instance(writer, "");
    metadata_add(&writer->metadata, META_VERSION, "%s", FLYREC_VERSION);
    if (shown_clock(clock) != clock)
        metadata_add(&writer->metadata, META_CLOCK, "%s", clock);
}

struct writer_stream *writer_stream(struct writer *writer, uint32_t instance, uint32_t cpu)
{
    uint64_t key = (uint64_t)instance << 32 | cpu;
    struct writer_stream *stream = map_get(&writer->streams_by_cpu, key);

    if (stream || writer->stream_count == MAX_STREAMS || cpu >= MAX_CPUS)
        return stream;
    stream = xzalloc(sizeof *stream);
    stream->index = (uint32_t)writer->stream_count;
    stream->instance = instance;
    stream->extent.cpu = cpu;
    *APPEND(writer->streams, writer->stream_count) = stream;
    map_set(&writer->streams_by_cpu, key, stream);
    return stream;
}

int writer_add_format(struct writer *writer, const char *system, struct span text,
                      struct format_metadata entry, unsigned wish)
{
    const char *start = text.data, *end = start + text.size;
    const char *line = memmem(start, text.size, "\nID:", strlen("\nID:"));
    const char *rest = line ? memchr(line + 1, '\n', (size_t)(end - line - 1)) : NULL;

    if (!rest)
        return -1;

    /* `packed` is free between flushes. The key is the format without its id. */
    struct text *buffer = &writer->packed, changed = {0};

    buffer->length = 0;
    text_printf(buffer, "%s%c%s%c", system, '\0', entry.value ? entry.value : "", '\0');
    text_add_bytes(buffer, start, (size_t)(line - start));
    text_add_bytes(buffer, rest, (size_t)(end - rest));

    struct span key = {.data = buffer->data, .size = buffer->length};
    uintptr_t id = (uintptr_t)string_map_get_bytes(&writer->ids_by_format, key);

    if (id)
        return (int)id;
    id = wish && wish < FIRST_WRITTEN_ID && !map_get(&writer->taken_ids, wish) ? wish
                                                                               : writer->next_id;
    if (id > UINT16_MAX || writer->formats.bytes + text.size > MAX_FORMATS_BYTES ||
        writer->metadata.entries.length > MAX_FORMAT_METADATA_BYTES)
        return -1;
    writer->next_id += id == writer->next_id;
    map_set(&writer->taken_ids, id, writer);
    string_map_set_bytes(&writer->ids_by_format, key, (void *)id);
    text_add_bytes(&changed, start, (size_t)(line - start));
    text_printf(&changed, "\nID: %u", (unsigned)id);
    text_add_bytes(&changed, rest, (size_t)(end - rest));
    format_texts_add(&writer->formats, system, (struct span){changed.data, changed.length});
    text_free(&changed);
    if (entry.value)
        metadata_add(&writer->metadata, entry.key, "%u %s", (unsigned)id, entry.value);
    return (int)id;
}

static uint32_t page_size_of(const struct writer *writer, const struct writer_stream *stream)
{
    return writer->instances[stream->instance].page_size;
}

static void close_page(struct writer *writer, struct writer_stream *stream)
{
    if (!stream->page)
        return;

    struct loss loss = stream->before_page;
    uint64_t commit = (uint64_t)(stream->at - stream->page) - offsetof(struct page, data);

    memset(stream->at, 0, (size_t)(stream->page + page_size_of(writer, stream) - stream->at));
    memcpy(stream->at, &loss.count, sizeof loss.count);
    commit |= (loss.is_marked ? COMMIT_LOSS : 0) | (loss.count ? COMMIT_LOSS_COUNTED : 0);
    memcpy(stream->page + offsetof(struct page, commit), &commit, sizeof commit);
    stream->page = stream->at = stream->end = NULL;
}

/* Writes the stream's pages to the scratch file. No page may be open. */
static void flush(struct writer *writer, struct writer_stream *stream)
{
    struct text *out = writer->compressed ? &writer->packed : &stream->pages;
    struct scratch_entry entry = {.stream = stream->index,
                                  .page_size = page_size_of(writer, stream)};

    if (!stream->pages.length)
        return;
    entry.chunk.packed = entry.chunk.raw = (uint32_t)(stream->pages.length - sizeof entry);
    if (writer->compressed && !writer->problem) {
        size_t bound = ZSTD_compressBound(entry.chunk.raw);

        out->length = 0;

        size_t size = ZSTD_compress2(writer->compressor,
                                     text_extend(out, sizeof entry + bound) + sizeof entry, bound,
                                     stream->pages.data + sizeof entry, entry.chunk.raw);

        writer->problem = ZSTD_isError(size) ? ENOMEM : 0;
        entry.chunk.packed = (uint32_t)size;
    }
    stream->pages.length = 0;
    if (writer->problem)
        return;
    memcpy(out->data, &entry, sizeof entry);
    if (!write_all_at(writer->scratch, out->data, sizeof entry + entry.chunk.packed,
                      writer->scratch_bytes))
        writer->problem = errno;
    writer->scratch_bytes += sizeof entry + entry.chunk.packed;
    stream->extent.chunks++;
    stream->extent.bytes += entry.chunk.packed + (writer->compressed ? sizeof entry.chunk : 0);
}

void writer_flush_stream(struct writer *writer, struct writer_stream *stream)
{
    close_page(writer, stream);
    flush(writer, stream);
    text_free(&stream->pages);
}

void *writer_add_page(struct writer *writer, struct writer_stream *stream)
{
    size_t size = page_size_of(writer, stream);
    size_t most = min_u64(CHUNK_BYTES, ALL_CHUNKS_BYTES / writer->stream_count);

    if (stream->pages.length + size > sizeof(struct scratch_entry) + most) {
        flush(writer, stream);
        if (stream->pages.capacity > 4 * max_u64(most, size))
            text_free(&stream->pages);
    }
    if (!stream->pages.length)
        text_extend(&stream->pages, sizeof(struct scratch_entry));
    return text_extend(&stream->pages, size);
}

/* A page takes the time of its first record, since a time extend before that would hide a loss. */
static void open_page(struct writer *writer, struct writer_stream *stream, uint64_t time)
{
    close_page(writer, stream);
    stream->page = writer_add_page(writer, stream);
    stream->at = stream->page + offsetof(struct page, data);
    stream->end = stream->page + page_size_of(writer, stream) - sizeof stream->waiting.count;
    stream->time = time;
    stream->before_page = stream->waiting;
    stream->waiting = (struct loss){0};
    memcpy(stream->page, &time, sizeof time);
}

static void add_word(struct writer_stream *stream, uint64_t word)
{
    memcpy(stream->at, &word, sizeof(uint32_t));
    stream->at += sizeof(uint32_t);
}

/* The record must fit an empty page. */
static uint8_t *add_record(struct writer *writer, struct writer_stream *stream, uint64_t time,
                           uint32_t size)
{
    uint64_t delta = time - stream->time;
    bool is_long = size > RECORD_SHORT_MAX;

    if (time < stream->time || delta >> STAMP_BITS ||
        (uintptr_t)stream->end - (uintptr_t)stream->at <
            (delta >> RECORD_DELTA_BITS ? 12u : 4u) + 4u * is_long + size) {
        open_page(writer, stream, time);
        delta = 0;
    }
    if (delta >> RECORD_DELTA_BITS) {
        add_word(stream, delta << RECORD_TYPE_BITS | RECORD_TIME_EXTEND);
        add_word(stream, delta >> RECORD_DELTA_BITS);
        delta = 0;
    }
    add_word(stream, delta << RECORD_TYPE_BITS | (is_long ? RECORD_LONG : size / 4));
    if (is_long)
        add_word(stream, size + 4);
    stream->time = time;
    stream->at += size;
    return stream->at - size;
}

void writer_lose(struct writer_stream *stream, uint64_t time, uint64_t count)
{
    stream->waiting = (struct loss){true, stream->waiting.count + count};
    stream->time = max_u64(stream->time, time);
    stream->end = stream->at;
}

static bool read_entry(struct writer *writer, uint64_t *offset, struct scratch_entry *entry)
{
    if (!read_all_at(writer->scratch, entry, sizeof *entry, *offset))
        return false;
    *offset += sizeof *entry + entry->chunk.packed;
    return true;
}

static void add_again(struct writer *writer, struct writer_stream *stream, const uint8_t *page,
                      uint32_t size)
{
    struct walk walk = walk_start(page, size, sizeof(uint64_t), false);
    struct walk_record record;

    if (walk.has_loss)
        writer_lose(stream, 0, walk.lost);
    while (walk_next(&walk, &record))
        if (record.payload)
            memcpy(add_record(writer, stream, walk.time, record.size), record.payload, record.size);
}

/* Puts the records of an instance's chunks, up to `end`, into pages of its new size. */
static void write_again(struct writer *writer, uint32_t instance, uint32_t old_size, uint64_t end)
{
    struct text stored = {0}, plain = {0}, *pages = writer->compressed ? &plain : &stored;
    struct scratch_entry entry = {0};

    for (uint64_t offset = 0; offset < end && !writer->problem;) {
        bool is_read = read_entry(writer, &offset, &entry);
        struct chunk_header chunk = entry.chunk;

        stored.length = plain.length = 0;
        if (is_read &&
            (writer->streams[entry.stream]->instance != instance || entry.page_size != old_size))
            continue;
        if (!is_read || !read_all_at(writer->scratch, text_extend(&stored, chunk.packed),
                                     chunk.packed, offset - chunk.packed))
            writer->problem = errno;
        else if (writer->compressed && ZSTD_decompress(text_extend(&plain, chunk.raw), chunk.raw,
                                                       stored.data, chunk.packed) != chunk.raw)
            writer->problem = EIO;
        for (size_t at = 0; at < pages->length && !writer->problem; at += old_size)
            add_again(writer, writer->streams[entry.stream], (uint8_t *)pages->data + at, old_size);
    }
    text_free(&stored);
    text_free(&plain);
}

/* All of an instance's pages have one size. It doubles each time, so this happens rarely. */
static void grow_pages(struct writer *writer, uint32_t instance, uint32_t size)
{
    uint32_t *page_size = &writer->instances[instance].page_size, old_size = *page_size;
    struct writer_stream *before = xzalloc(writer->stream_count * sizeof *before);

    for (size_t i = 0; i < writer->stream_count; i++) {
        struct writer_stream *stream = writer->streams[i];

        if (stream->instance != instance)
            continue;
        writer_flush_stream(writer, stream);
        before[i] = *stream;
        stream->waiting = (struct loss){0};
        stream->extent.bytes = stream->extent.chunks = 0;
    }
    while (*page_size < size + PAGE_OVERHEAD)
        *page_size *= 2;
    write_again(writer, instance, old_size, writer->scratch_bytes);
    for (size_t i = 0; i < writer->stream_count; i++)
        if (before[i].waiting.is_marked)
            writer_lose(writer->streams[i], before[i].time, before[i].waiting.count);
    free(before);
}

uint8_t *writer_reserve(struct writer *writer, struct writer_stream *stream, uint64_t time,
                        uint32_t size)
{
    if (writer_has_room(stream, time, size))
        return writer_take_room(stream, time, size);
    /* libtracecmd takes the top instance's page size for the file's, so it is the largest. */
    if (size + PAGE_OVERHEAD > writer->instances[0].page_size)
        grow_pages(writer, 0, size);
    if (size + PAGE_OVERHEAD > page_size_of(writer, stream))
        grow_pages(writer, stream->instance, size);
    return add_record(writer, stream, time, size);
}

/* Other readers drop the mark of a page that has no event. */
static void add_gap(struct writer *writer, struct writer_stream *stream)
{
    int id = writer_add_format(writer, FLYREC_SYSTEM, (struct span){GAP_FORMAT, strlen(GAP_FORMAT)},
                               (struct format_metadata){META_TYPE, ""}, FIRST_WRITTEN_ID - 1);
    struct {
        struct common_fields common;
        uint64_t events;
    } gap = {{.type = (uint16_t)id}, stream->waiting.count};

    if (id < 0 && !writer->problem)
        writer->problem = EOVERFLOW;
    memcpy(add_record(writer, stream, stream->time, sizeof gap), &gap, sizeof gap);
}

static int by_place(const void *first, const void *second)
{
    const struct writer_stream *a = *(void *const *)first, *b = *(void *const *)second;

    return a->instance != b->instance
               ? (a->instance > b->instance) - (a->instance < b->instance)
               : (a->extent.cpu > b->extent.cpu) - (a->extent.cpu < b->extent.cpu);
}

/* Writes everything but the chunks, and sets each stream's extent to where its first chunk goes. */
static bool write_frame(struct writer *writer, struct any_head *head, int fd,
                        struct block_table *blocks)
{
    struct writer_stream **sorted = map_sorted_values(&writer->streams_by_cpu, by_place);
    struct stream_extent *extents = xzalloc(writer->stream_count * sizeof *extents);
    struct text bytes = {0};

    for (size_t i = 0, k = 0; i < writer->instance_count; i++) {
        const struct writer_instance *own = &writer->instances[i];
        struct head_instance instance = {.name = own->name,
                                         .clock = writer->clock,
                                         .page_size = own->page_size,
                                         .streams = &extents[k]};

        for (; k < writer->stream_count && sorted[k]->instance == i; k++)
            instance.streams[instance.stream_count++] = sorted[k]->extent;
        if (i || instance.stream_count || writer->instance_count == 1)
            head->instances[head->instance_count++] = instance;
    }

    *blocks = any_head_write(head, &bytes);

    bool written =
        write_all_at(fd, bytes.data, bytes.length, 0) && ftruncate(fd, (off_t)blocks->end) == 0;

    for (size_t i = 1; written && i < head->instance_count; i++)
        written = write_all_at(fd, &head->instances[i].header, sizeof(struct section_header),
                               head->instances[i].offset);
    for (size_t i = 0; written && i < writer->stream_count; i++) {
        size_t count_bytes = writer->compressed ? sizeof extents[i].chunks : 0;

        written = write_all_at(fd, &extents[i].chunks, count_bytes, extents[i].offset);
        sorted[i]->extent.offset = extents[i].offset + count_bytes;
    }
    text_free(&bytes);
    free(extents);
    free(sorted);
    return written;
}

static bool copy(struct writer *writer, uint64_t from, size_t size, int fd, uint64_t to)
{
    off_t in = (off_t)from, out = (off_t)to;
    ssize_t copied = copy_file_range(writer->scratch, &in, fd, &out, size, 0);

    writer->packed.length = 0;
    return copied == (ssize_t)size ||
           (read_all_at(writer->scratch, text_extend(&writer->packed, size), size, from) &&
            write_all_at(fd, writer->packed.data, size, to));
}

static bool copy_chunks(struct writer *writer, int fd)
{
    struct scratch_entry entry;

    for (uint64_t offset = 0, released = 0; offset < writer->scratch_bytes;) {
        if (!read_entry(writer, &offset, &entry))
            return false;

        struct writer_stream *stream = writer->streams[entry.stream];
        size_t size = entry.chunk.packed + (writer->compressed ? sizeof entry.chunk : 0);

        if (entry.page_size != page_size_of(writer, stream))
            continue;
        if (!copy(writer, offset - size, size, fd, stream->extent.offset))
            return false;
        stream->extent.offset += size;
        /*
         * Punch out what has been copied, so the disk need not hold the trace twice. Failure is
         * harmless.
         */
        for (; offset - released >= RELEASE_BYTES; released += RELEASE_BYTES)
            fallocate(writer->scratch, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)released,
                      RELEASE_BYTES);
    }
    return true;
}

bool writer_finish(struct writer *writer, int fd)
{
    struct block_table blocks;
    struct text lines = {0};

    for (size_t i = 0; i < writer->stream_count; i++) {
        if (writer->streams[i]->waiting.is_marked)
            add_gap(writer, writer->streams[i]);
        writer_flush_stream(writer, writer->streams[i]);
    }
    tasks_write(&writer->tasks, &lines, &writer->metadata);

    struct any_head head = {
        .compressed = writer->compressed,
        .version = FLYREC_COMPOSED_VERSION,
        .formats = &writer->formats,
        .symbols = {writer->symbols.data, writer->symbols.length},
        .strings = {writer->strings.data, writer->strings.length},
        .tasks = {lines.data, lines.length},
        .metadata = {writer->metadata.entries.data, writer->metadata.entries.length},
        .instances = xzalloc(writer->instance_count * sizeof *head.instances)};

    if (!writer->problem &&
        max_u64(lines.length, writer->metadata.entries.length) > MAX_SECTION_BYTES / 8 * 7)
        writer->problem = EOVERFLOW;
    if (!writer->problem && !(write_frame(writer, &head, fd, &blocks) && copy_chunks(writer, fd) &&
                              block_sums_write(fd, &blocks)))
        writer->problem = errno;
    free(head.instances);
    text_free(&lines);
    errno = writer->problem;
    return !writer->problem;
}

static void free_stream(void *stream)
{
    text_free(&((struct writer_stream *)stream)->pages);
    free(stream);
}

void writer_close_handles(struct writer *writer)
{
    ZSTD_freeCCtx(writer->compressor);
    close(writer->scratch);
}

void writer_free(struct writer *writer)
{
    for (size_t i = 0; i < writer->instance_count; i++)
        free(writer->instances[i].name);
    free(writer->instances);
    free(writer->streams);
    map_free(&writer->streams_by_cpu, free_stream);
    string_map_free(&writer->instances_by_name, NULL);
    string_map_free(&writer->ids_by_format, NULL);
    map_free(&writer->taken_ids, NULL);
    format_texts_free(&writer->formats);
    tasks_free(&writer->tasks);
    metadata_free(&writer->metadata);
    text_free(&writer->symbols);
    text_free(&writer->strings);
    text_free(&writer->packed);
    text_free(&writer->reals);
    writer_close_handles(writer);
}
