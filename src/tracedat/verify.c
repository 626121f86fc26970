// SPDX-License-Identifier: MIT
#include "tracedat/verify.h"

#include "tracedat/structure.h"

#include <inttypes.h>

/*
 * trace-cmd copies flyrec's metadata to the files that it rewrites, but not the checksums. Such a
 * file can be recognised because its table of streams follows the data.
 */
static bool claims_checksums(const struct dat_file *file)
{
    return file->lists_streams_ahead && metadata_has(&file->metadata, META_CHECKSUMS);
}

static const struct file_part *find_section(const struct dat_file *file, enum tracedat_id id)
{
    for (size_t i = 0; i < file->part_count; i++)
        if (file->parts[i].kind == PART_SECTION && file->parts[i].id == id)
            return &file->parts[i];
    return NULL;
}

static bool read_head_sums(const struct dat_file *file, uint64_t offset, struct head_sums *sums)
{
    const struct block_table *blocks = &sums->blocks;
    struct error ignored;

    return file_read(file, offset, sums, sizeof *sums, &ignored) &&
           sums->own == checksum_of_head_sums(*sums, offset) &&
           sums->version == CHECKSUMS_VERSION && blocks->count <= file->bytes &&
           file_has(file, blocks->offset, block_sums_size(blocks->count)) &&
           blocks->start <= blocks->end && blocks->end <= INT64_MAX &&
           block_start(blocks, blocks->count) == blocks->end;
}

static void blame_part(struct dat_file *file, uint64_t offset)
{
    struct section_header header = {0};
    struct error error;

    if (offset)
        file_read_section_header(file, offset, &header, &error);

    const char *name = tracedat_id_name(header.id);

    file_blame(file, offset, &error, "%s%s does not match its checksum%s",
               !offset ? "the header"
               : name  ? "section "
                       : "a section",
               offset && name ? name : "",
               header.id == ID_STRINGS || header.id == ID_BLOCK_SUMS
                   ? ""
                   : ", so what is shown may be wrong");
    file_note(file, &error);
    file->head_is_damaged = true;
}

static void verify_parts(struct dat_file *file, const struct head_sums *sums)
{
    struct text bytes = {0};
    struct error error;

    for (size_t i = 0; i < COUNT_OF(sums->parts); i++) {
        struct part_sum part = sums->parts[i];
        size_t size = min_u64(part.size, 2 * (uint64_t)MAX_SECTION_BYTES);
        bool is_there = file_has(file, part.offset, size);

        bytes.length = 0;
        if (!file_read(file, part.offset, text_extend(&bytes, is_there ? size : 0), size, &error))
            file_note(file, &error);
        else if (checksum(bytes.data, size, part.offset) != part.sum)
            blame_part(file, part.offset);
    }
    text_free(&bytes);
}

void verify_head(struct dat_file *file)
{
    /* Any of three signs shows that the file has checksums, so damage to one cannot hide them. */
    const struct file_part *found = find_section(file, ID_HEAD_SUMS);
    uint64_t claimed =
        claims_checksums(file) ? metadata_number(&file->metadata, META_CHECKSUMS) : 0;
    struct head_sums sums;
    struct error error;

    if (!found && !claims_checksums(file) && !find_section(file, ID_BLOCK_SUMS))
        return;
    if (!(found && read_head_sums(file, found->offset, &sums)) &&
        !read_head_sums(file, claimed, &sums)) {
        file_blame(file, found ? found->offset : claimed, &error,
                   "its checksums are damaged, so it could not be checked");
        file_note_provisionally(file, &error);
        return;
    }
    verify_parts(file, &sums);
    file->sums.table = sums.blocks;
    file->has_checksums = true;
}

/* False if the group that holds the block's sum is damaged. */
static bool find_sum(struct dat_file *file, uint64_t block, uint32_t *sum)
{
    struct block_sums *sums = &file->sums;
    uint64_t group = block / SUMS_IN_GROUP, offset = block_group_offset(&sums->table, group);
    size_t count = min_u64(sums->table.count - group * SUMS_IN_GROUP, SUMS_IN_GROUP);
    struct error error;

    if (offset != sums->group_offset) {
        sums->group_offset = offset;
        sums->group_is_sound =
            file_read(file, offset, sums->group, (count + 1) * sizeof *sum, &error) &&
            (sums->group[count] == checksum(sums->group, count * sizeof *sum, offset) ||
             file_damaged(file, offset, &error,
                          "checksums are damaged, so some events could not be checked"));
        if (!sums->group_is_sound)
            file_note_provisionally(file, &error);
    }
    *sum = sums->group[block % SUMS_IN_GROUP];
    return sums->group_is_sound;
}

/* Reads the block from the file, unless `bytes`, which came from `offset`, contain it. */
static bool verify_block(struct dat_file *file, uint64_t index, uint64_t offset, struct span bytes)
{
    uint64_t start = block_start(&file->sums.table, index);
    size_t size = block_start(&file->sums.table, index + 1) - start;
    bool is_at_hand = bytes.size && start >= offset && start + size <= offset + bytes.size;
    char copy[SUM_BLOCK_BYTES];
    struct error error;
    uint32_t sum;

    if (!find_sum(file, index, &sum))
        return true;
    if (!is_at_hand && !file_read(file, start, copy, size, &error)) {
        file_note_provisionally(file, &error);
        return true;
    }
    if (checksum(is_at_hand ? (const char *)bytes.data + (start - offset) : copy, size, start) ==
        sum)
        return true;
    file_blame(file, start, &error, "the %zu bytes there do not match their checksum", size);
    file_note_provisionally(file, &error);
    return false;
}

bool verify_bytes(struct dat_file *file, uint64_t offset, struct span bytes)
{
    const struct block_table *table = &file->sums.table;
    uint64_t start = max_u64(offset, table->start), end = min_u64(offset + bytes.size, table->end);

    for (uint64_t block = start / SUM_BLOCK_BYTES; start < end && block * SUM_BLOCK_BYTES < end;
         block++)
        if (!verify_block(file, block - table->start / SUM_BLOCK_BYTES, offset, bytes))
            return false;
    return true;
}

void verify_rest(struct dat_file *file)
{
    const struct block_table *table = &file->sums.table;
    struct error error;

    for (uint64_t i = 0; i < table->count && !file->problem.message[0]; i++)
        verify_block(file, i, 0, (struct span){0});
    if (file->has_checksums && file->bytes > table->end) {
        file_blame(file, table->end, &error, "%" PRIu64 " more bytes follow its end",
                   file->bytes - table->end);
        file_note_provisionally(file, &error);
    }
}
