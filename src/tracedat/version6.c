// SPDX-License-Identifier: MIT
/* Reads the layout of a version 6 file, whose parts follow each other without a table. */
#include "tracedat/structure.h"

#include <inttypes.h>
#include <limits.h>

#define LABEL_BYTES 10
#define MAX_CLOCKS_BYTES 512

/* Moves through the file. After its first failure it yields zeros. */
struct file_scanner {
    struct dat_file *file;
    uint64_t offset;
    struct error *error;
    bool failed;
};

static void scan_bytes(struct file_scanner *scanner, void *data, size_t size)
{
    scanner->failed =
        scanner->failed || !file_read(scanner->file, scanner->offset, data, size, scanner->error);
    if (scanner->failed)
        memset(data, 0, size);
    else
        scanner->offset += size;
}

static uint64_t scan_integer(struct file_scanner *scanner, size_t size)
{
    uint64_t bytes = 0;

    scan_bytes(scanner, &bytes, size);
    return load_ordered(&bytes, size, scanner->file->big_endian);
}

static void refuse(struct file_scanner *scanner, uint64_t offset, const char *cause)
{
    if (!scanner->failed)
        file_blame(scanner->file, offset, scanner->error, "%s", cause);
    scanner->failed = true;
}

/* Reads a length of `size` bytes, and checks it against the limit and the file's size. */
static uint64_t scan_length(struct file_scanner *scanner, size_t size)
{
    uint64_t length = scan_integer(scanner, size);

    if (length > MAX_SECTION_BYTES)
        refuse(scanner, scanner->offset - size, "a length is past the limit of 64 MiB");
    else if (!scanner->failed && !file_has(scanner->file, scanner->offset, length))
        scanner->failed = !file_read(scanner->file, scanner->offset, NULL, length, scanner->error);
    return scanner->failed ? 0 : length;
}

static void skip_sized(struct file_scanner *scanner, size_t size)
{
    uint64_t length = scan_length(scanner, size);

    scanner->offset += length;
}

static void skip_name(struct file_scanner *scanner)
{
    char name[NAME_MAX + 1];
    uint64_t start = scanner->offset;
    size_t size = min_u64(sizeof name, scanner->file->bytes - start);

    scan_bytes(scanner, name, size);
    scanner->offset = start + strnlen(name, size);
    if (scan_integer(scanner, 1))
        refuse(scanner, start, "a name has no end");
}

/* Reads a count and subtracts it from `left`, the number that the file may still have. */
static uint64_t scan_count(struct file_scanner *scanner, uint64_t *left)
{
    uint64_t count = scan_integer(scanner, 4);

    if (count > *left)
        refuse(scanner, scanner->offset - 4, "it claims more formats than there are ids");
    *left -= scanner->failed ? 0 : count;
    return scanner->failed ? 0 : count;
}

static void skip_formats(struct file_scanner *scanner, uint64_t *left)
{
    for (uint64_t count = scan_count(scanner, left); count && !scanner->failed; count--)
        skip_sized(scanner, 8);
}

static void skip_metadata(struct file_scanner *scanner, enum tracedat_id id)
{
    uint64_t formats = UINT16_MAX + 1, systems = formats;

    if (id == ID_HEADER_INFO) {
        for (int header = 0; header < 2; header++) {
            skip_name(scanner);
            skip_sized(scanner, 8);
        }
    } else if (id == ID_FTRACE_EVENTS) {
        skip_formats(scanner, &formats);
    } else if (id == ID_EVENT_FORMATS) {
        for (uint64_t count = scan_count(scanner, &systems); count && !scanner->failed; count--) {
            skip_name(scanner);
            skip_formats(scanner, &formats);
        }
    } else {
        skip_sized(scanner, id == ID_CMDLINES ? 8 : 4);
    }
}

static void scan_options(struct file_scanner *scanner)
{
    struct text body = {0};

    for (uint64_t start = scanner->offset, id; (id = scan_integer(scanner, 2));
         start = scanner->offset) {
        size_t size = scan_length(scanner, 4);

        body.length = 0;
        scan_bytes(scanner, text_extend(&body, size), size);
        scanner->failed =
            scanner->failed ||
            !structure_take_option(scanner->file,
                                   (struct file_part){.kind = PART_OPTION,
                                                      .id = (uint16_t)id,
                                                      .compressed = false,
                                                      .offset = start,
                                                      .size = scanner->offset - start},
                                   file_cursor(scanner->file, &body), scanner->error);
    }
    text_free(&body);
}

/* Early versions of trace-cmd wrote the clock wrongly or not at all, so errors are ignored. */
static void scan_clock(struct file_scanner scanner, struct instance *instance)
{
    char list[MAX_CLOCKS_BYTES];
    struct error ignored;

    scanner.error = &ignored;

    size_t size = min_u64(scan_length(&scanner, 8), sizeof list);

    scan_bytes(&scanner, list, size);
    structure_take_clock(instance, (struct span){list, size});
}

static void scan_instance(struct file_scanner *scanner, size_t index, uint64_t cpus)
{
    struct dat_file *file = scanner->file;
    char label[LABEL_BYTES];

    scan_bytes(scanner, label, sizeof label);
    if (strncmp(label, "options", strlen("options")) == 0) {
        scan_options(scanner);
        scan_bytes(scanner, label, sizeof label);
    }

    struct instance *instance = &file->instances[index];

    instance->offset = scanner->offset - sizeof label;
    if (!scanner->failed && strncmp(label, "latency", strlen("latency")) == 0)
        scanner->failed = !structure_take_option(
            file, (struct file_part){.kind = PART_OPTION, .id = ID_BUFFER_TEXT}, (struct cursor){0},
            scanner->error);
    if (memcmp(label, "flyrecord", sizeof label) != 0)
        refuse(scanner, instance->offset, "the word flyrecord is missing");
    scanner->failed =
        scanner->failed ||
        !structure_expect_streams(file, instance, file->cpu_count ? file->cpu_count : cpus,
                                  instance->offset, scanner->error);
    for (uint32_t cpu = 0; cpu < instance->extent_count && !scanner->failed; cpu++) {
        uint64_t offset = scan_integer(scanner, 8);

        instance->extents[cpu] = (struct cpu_extent){cpu, offset, scan_integer(scanner, 8)};
    }
    if (scanner->failed)
        return;
    file_add_part(file, (struct file_part){.kind = PART_SECTION,
                                           .id = ID_BUFFER,
                                           .compressed = false,
                                           .offset = instance->offset,
                                           .size = scanner->offset - instance->offset});
    if (file->has_clock_option)
        scan_clock(*scanner, instance);
}

bool structure_read_version6(struct dat_file *file, uint64_t offset, struct error *error)
{
    struct file_scanner scanner = {.file = file, .offset = offset, .error = error};

    for (enum tracedat_id id = ID_HEADER_INFO; id <= ID_CMDLINES && !scanner.failed; id++) {
        offset = scanner.offset;
        skip_metadata(&scanner, id);
        file->sections[id] = (struct cpu_extent){0, offset, scanner.offset - offset};
        file_add_part(file, (struct file_part){.kind = PART_SECTION,
                                               .id = (uint16_t)id,
                                               .compressed = false,
                                               .offset = offset,
                                               .size = scanner.offset - offset});
    }

    uint64_t cpus = scan_integer(&scanner, 4);

    if (cpus > MAX_STREAMS)
        return file_damaged(file, scanner.offset - 4, error,
                            "it claims %" PRIu64 " CPUs, and the limit is %d", cpus, MAX_STREAMS);
    scan_instance(&scanner, 0, cpus);
    /*
     * The other instances' tables follow the top instance's data, so a cut file may lack only
     * those.
     */
    for (size_t i = 1; i < file->instance_count && !scanner.failed; i++) {
        struct file_scanner other = {
            .file = file, .offset = file->instances[i].offset, .error = error};

        scan_instance(&other, i, cpus);
        if (other.failed) {
            file_note(file, error);
            structure_expect_streams(file, &file->instances[i], 0, 0, error);
        }
    }
    return !scanner.failed;
}
