// SPDX-License-Identifier: MIT
#include "tracedat/structure.h"

#include "tracedat/verify.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_OPTION_SECTIONS (MAX_INSTANCES + 64)
#define MAX_PARTS (4 * MAX_STREAMS) /* trace-cmd has an option for each stream's statistics */

void file_add_part(struct dat_file *file, struct file_part part)
{
    *APPEND(file->parts, file->part_count) = part;
}

static struct instance *add_instance(struct dat_file *file, const char *name)
{
    struct instance instance = {.name = xstrdup(name),
                                .index = (uint32_t)file->instance_count,
                                .page_size = file->page_size};

    *APPEND(file->instances, file->instance_count) = instance;
    return &file->instances[instance.index];
}

bool structure_expect_streams(struct dat_file *file, struct instance *instance, uint64_t count,
                              uint64_t offset, struct error *error)
{
    file->stream_count -= instance->extent_count;
    if (count > MAX_STREAMS - file->stream_count)
        return file_damaged(file, offset, error,
                            "it claims %" PRIu64 " CPUs, and the limit is %d in all instances",
                            count + file->stream_count, MAX_STREAMS);
    free(instance->extents);
    instance->extents = xzalloc(count * sizeof *instance->extents);
    instance->extent_count = count;
    file->stream_count += count;
    return true;
}

void structure_take_clock(struct instance *instance, struct span list)
{
    const char *open = memchr(list.data, '[', list.size), *end = (char *)list.data + list.size;
    const char *close = open ? memchr(open, ']', (size_t)(end - open)) : NULL;

    if (close)
        snprintf(instance->clock, sizeof instance->clock, "%.*s", (int)(close - open - 1),
                 open + 1);
}

static bool take_buffer(struct dat_file *file, uint64_t offset, struct cursor option,
                        struct error *error)
{
    uint64_t section = take_integer(&option, 8);
    const char *name = take_string(&option);

    if (file->instance_count == MAX_INSTANCES && *name)
        return file_damaged(file, offset, error, "it has more than %d instances", MAX_INSTANCES);
    if (strlen(name) > NAME_MAX)
        return file_damaged(file, offset, error, "an instance's name is over %d bytes", NAME_MAX);

    struct instance *instance = *name ? add_instance(file, name) : &file->instances[0];

    instance->offset = section;
    if (file->version >= 7) {
        const char *clock = take_string(&option);

        file->lists_streams_ahead |= offset < section;
        if (*clock)
            snprintf(instance->clock, sizeof instance->clock, "%s", clock);
        instance->page_size = (uint32_t)take_integer(&option, 4);
        if (!structure_expect_streams(file, instance, take_integer(&option, 4), offset, error))
            return false;
    }
    for (size_t i = 0; i < instance->extent_count; i++) {
        instance->extents[i].cpu = (uint32_t)take_integer(&option, 4);
        instance->extents[i].offset = take_integer(&option, 8);
        instance->extents[i].size = take_integer(&option, 8);
    }
    return !option.overran || file_damaged(file, offset, error, "a buffer's option is too short");
}

static void take_text(char **text, struct cursor option)
{
    free(*text);
    *text = xasprintf("%.*s", (int)min_u64(option.left, 1024), option.at);
}

static void take_statistics(struct dat_file *file, struct cursor option)
{
    static const char *const labels[] = {"\noverrun: ", "\ndropped events: "};
    char *text = NULL;

    take_text(&text, option);
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        const char *line = strstr(text, labels[i]);

        file->overrun += line ? strtoull(line + strlen(labels[i]), NULL, 10) : 0;
    }
    free(text);
}

static void take_flyrec_option(struct dat_file *file, struct cursor option)
{
    struct span magic = take_bytes(&option, sizeof FLYREC_OPTION_MAGIC);

    if (option.overran || memcmp(magic.data, FLYREC_OPTION_MAGIC, magic.size) != 0)
        return;
    file->flyrec_version = (uint32_t)take_integer(&option, 4);
    text_add_bytes(&file->metadata.entries, option.at, option.left);
}

bool structure_take_option(struct dat_file *file, struct file_part part, struct cursor option,
                           struct error *error)
{
    if (file->part_count >= MAX_PARTS)
        return file_damaged(file, part.offset, error, "it has more than %d options", MAX_PARTS);
    file_add_part(file, part);
    if (part.id == ID_BUFFER)
        return take_buffer(file, part.offset, option, error);
    if (part.id == ID_TRACE_CLOCK) {
        file->has_clock_option = true;
        if (!file->instances[0].clock[0])
            structure_take_clock(&file->instances[0], (struct span){option.at, option.left});
    } else if (part.id == ID_CPU_COUNT && option.left == 4) {
        /* Before the id had this meaning, a fork of trace-cmd used it for text. */
        file->cpu_count = (uint32_t)take_integer(&option, 4);
        if (file->cpu_count > MAX_CPUS)
            return file_damaged(file, part.offset, error, "it claims %u CPUs, and the limit is %u",
                                file->cpu_count, MAX_CPUS);
    } else if (part.id == ID_UNAME || part.id == ID_WRITER_VERSION) {
        take_text(part.id == ID_UNAME ? &file->uname : &file->writer, option);
    } else if (part.id == ID_CPU_STATISTICS) {
        take_statistics(file, option);
    } else if (part.id == ID_TRACE_ID) {
        file->trace_id = take_integer(&option, 8);
    } else if (part.id == ID_FLYREC) {
        take_flyrec_option(file, option);
    } else if (part.id >= ID_HEADER_INFO && part.id <= ID_CMDLINES && file->version >= 7) {
        file->sections[part.id].offset = take_integer(&option, 8);
    } else if (part.id == ID_BUFFER_TEXT) {
        return fail(error,
                    "%s holds a latency tracer's text, not events; trace-cmd report prints it",
                    file->path);
    }
    return timing_take_option(&file->timing, part.id, option) ||
           file_damaged(file, part.offset, error, "option %s is not sound",
                        tracedat_id_name(part.id));
}

/* Reads the options section at `*offset`, and sets `*offset` to the next such section. */
static bool take_options(struct dat_file *file, uint64_t *offset, bool compressed,
                         const struct text *body, struct error *error)
{
    struct cursor cursor = file_cursor(file, body);

    for (;;) {
        uint64_t within = sizeof(struct section_header) + body->length - cursor.left;
        struct file_part part = {.kind = PART_OPTION,
                                 .id = (uint16_t)take_integer(&cursor, 2),
                                 .compressed = compressed,
                                 .offset = *offset + (compressed ? 0 : within)};
        struct span bytes = take_sized(&cursor, 4);
        struct cursor option = {
            .at = bytes.data, .left = bytes.size, .big_endian = file->big_endian};

        part.size = OPTION_HEADER_BYTES + bytes.size;
        if (cursor.overran)
            return file_damaged(file, part.offset, error, "an option is longer than its section");
        if (!structure_take_option(file, part, option, error))
            return false;
        if (part.id == ID_OPTIONS) {
            *offset = take_integer(&option, 8);
            return true;
        }
    }
}

/* Follows the chain of options sections. `end` gets the end of the last one read. */
static bool follow_options(struct dat_file *file, uint64_t offset, uint64_t *end,
                           struct error *error)
{
    struct section_header header;
    struct text body = {0};
    uint64_t bytes = 0;
    bool sound = true;

    for (size_t count = 0; sound && offset; count++) {
        uint64_t start = offset;

        sound = file_read_section(file, offset, ID_OPTIONS, &header, &body, error) &&
                ((count < MAX_OPTION_SECTIONS && (bytes += body.length) <= MAX_SECTION_BYTES) ||
                 file_damaged(file, offset, error, "the chain of options has no end")) &&
                take_options(file, &offset, header.flags & SECTION_COMPRESSED, &body, error);
        if (sound)
            *end = start + sizeof header + header.size;
        if (sound && offset == start)
            sound = file_damaged(file, offset, error, "the chain of options has no end");
    }
    text_free(&body);
    return sound;
}

/* Nothing points to the strings, or to unknown sections: they are found by walking. */
static void list_sections(struct dat_file *file, uint64_t end_of_options)
{
    struct section_header header = {0};
    struct error error;

    for (uint64_t offset = file->parts[0].size; file->part_count < 2 * MAX_PARTS;
         offset += sizeof header + header.size) {
        bool is_whole = file_read_section_header(file, offset, &header, &error);

        if (is_whole && header.size)
            file_add_part(file, (struct file_part){.kind = PART_SECTION,
                                                   .id = header.id,
                                                   .compressed = header.flags & SECTION_COMPRESSED,
                                                   .offset = offset,
                                                   .size = sizeof header + header.size});
        if (is_whole && header.size && file_has(file, offset + sizeof header, header.size))
            continue;
        if (offset == end_of_options && offset < file->bytes &&
            (!is_whole || (header.id == ID_STRINGS && header.size))) {
            file_read(file, offset, NULL, file->bytes, &error);
            file_note(file, &error);
        }
        return;
    }
}

static bool read_sections(struct dat_file *file, uint64_t options, struct error *error)
{
    struct section_header header;
    uint64_t end = 0;

    if (!follow_options(file, options, &end, error)) {
        file->truncated = strstr(error->message, " is truncated: ") != NULL;
        if (!end || !file->truncated)
            return false;
        file->problem = *error;
        if (!file->stream_count)
            structure_guess_streams(file, end);
    }
    list_sections(file, end);
    verify_head(file);
    for (size_t i = 0; i < file->instance_count; i++) {
        struct instance *instance = &file->instances[i];

        if (!instance->extent_count)
            continue;
        /* flyrec compresses all instances or none, so damage to a header need not cost events. */
        if (file->has_checksums)
            header.flags = file->compression == COMPRESSION_NONE ? 0 : SECTION_COMPRESSED;
        else if (!file_read_section_header(file, instance->offset, &header, error))
            file_note(file, error);
        else if (header.id != ID_BUFFER)
            return file_damaged(file, instance->offset, error,
                                "section %u is where a buffer should be", header.id);
        instance->compressed = header.flags & SECTION_COMPRESSED;
    }
    return true;
}

static int by_cpu(const void *first, const void *second)
{
    const struct cpu_extent *a = first, *b = second;

    return (a->cpu > b->cpu) - (a->cpu < b->cpu);
}

static int by_offset(const void *first, const void *second)
{
    const struct cpu_extent *a = first, *b = second;

    return (a->offset > b->offset) - (a->offset < b->offset);
}

static bool check_instance(struct dat_file *file, struct instance *instance, struct error *error)
{
    if (!instance->clock[0])
        snprintf(instance->clock, sizeof instance->clock, "%s",
                 instance->index ? file->instances[0].clock : "local");
    instance->in_ticks = clock_counts_ticks(instance->clock) && !file->timing.multiplier;
    if (!instance->extent_count)
        return true;
    if (instance->page_size < MIN_PAGE_SIZE || instance->page_size > MAX_PAGE_SIZE ||
        instance->page_size % 4)
        return file_damaged(file, file->version >= 7 ? instance->offset : 14, error,
                            "pages of %u bytes; they may have a multiple of 4 from %d to %u",
                            instance->page_size, MIN_PAGE_SIZE, MAX_PAGE_SIZE);
    qsort(instance->extents, instance->extent_count, sizeof *instance->extents, by_cpu);
    for (const struct cpu_extent *extent = instance->extents;
         extent < instance->extents + instance->extent_count; extent++) {
        if (extent->cpu >= MAX_CPUS)
            return file_damaged(file, instance->offset, error, "CPU %u is past the limit of %u",
                                extent->cpu, MAX_CPUS - 1);
        if (extent > instance->extents && extent->cpu == extent[-1].cpu)
            return file_damaged(file, instance->offset, error, "CPU %u is listed twice",
                                extent->cpu);
        file->truncated |= extent->size && !file_has(file, extent->offset, extent->size);
    }
    return true;
}

/* Rejects overlapping streams, with which a small file could repeat its events 65,536 times. */
static bool check_apart(const struct dat_file *file, struct error *error)
{
    struct cpu_extent *all = xzalloc(file->stream_count * sizeof *all);
    size_t count = 0;
    bool apart = true;

    for (size_t i = 0; i < file->instance_count; i++)
        for (size_t k = 0; k < file->instances[i].extent_count; k++)
            if (file->instances[i].extents[k].size)
                all[count++] = file->instances[i].extents[k];
    qsort(all, count, sizeof *all, by_offset);
    for (size_t i = 1; apart && i < count; i++)
        if (all[i].offset - all[i - 1].offset < all[i - 1].size)
            apart = file_damaged(file, all[i].offset, error, "the data of CPUs %u and %u overlap",
                                 all[i - 1].cpu, all[i].cpu);
    free(all);
    return apart;
}

bool structure_read(struct dat_file *file, uint64_t options, struct error *error)
{
    add_instance(file, "");
    if (!(file->version >= 7 ? read_sections(file, options, error)
                             : structure_read_version6(file, file->parts[0].size, error)))
        return false;
    for (size_t i = 0; i < file->instance_count; i++)
        if (!check_instance(file, &file->instances[i], error))
            return false;
    return check_apart(file, error);
}
