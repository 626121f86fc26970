// SPDX-License-Identifier: MIT
#include "unit.h"

#include "tool/collect/page_builder.h"
#include "tool/collect/recent_pages.h"
#include "tracedat/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* One event of the thread `tid`. */
static void add_page(struct recent_pages *tail, uint32_t ring, struct page_owner owner, int32_t tid)
{
    struct page page = {.trailer.owner = owner};

    page_builder_start_gap(&page, 1, TYPE_GAP, tid, 0);
    recent_pages_add(tail, &(struct drain_stream){.ring = ring}, &page, 1);
}

TEST(other_readers_get_the_name_of_every_thread)
{
    static struct arena_header header;
    static struct arena arena = {.header = &header};
    static struct drain drain = {.arena = &arena};
    char path[] = "/tmp/flyrec-unit-XXXXXX", scratch[64];
    int fd = mkstemp(path);
    struct metadata metadata = {0};
    struct text names = {0};
    struct recent_pages tail = {0};
    struct dat_file file;
    struct error error;

    snprintf(scratch, sizeof scratch, "%s.spool", path);
    add_page(&tail, 0, (struct page_owner){.tid = 11, .name = "first"}, 11);
    add_page(&tail, 0, (struct page_owner){.tid = 12, .name = "heir"}, 12);
    add_page(&tail, 0, (struct page_owner){.name = "shared"}, 13);
    add_page(&tail, 1, (struct page_owner){.tid = 14, .name = "écrivain"}, 14);
    add_page(&tail, FIRST_KERNEL_RING, (struct page_owner){.name = "cpu 0"}, 15);
    assert_true(recent_pages_write(
        &tail, &drain,
        &(struct recent_pages_output){.metadata = &metadata, .scratch = scratch, .fd = fd}));
    assert_true(file_open(&file, path, &error));
    unlink(path);
    assert_true(file_load_section(&file, ID_CMDLINES, &names, &error));

    const char *lines = text_string(&names) + sizeof(uint64_t);

    assert_non_null(strstr(lines, "11 first\n"));
    assert_non_null(strstr(lines, "12 heir\n"));
    assert_non_null(strstr(lines, "13 shared\n"));
    assert_non_null(strstr(lines, "14 écrivain\n"));
    assert_null(strstr(lines, "cpu"));
    file_close(&file);
    text_free(&names);
    metadata_free(&metadata);
    recent_pages_free(&tail);
    close(fd);
}

RUN(cmocka_unit_test(other_readers_get_the_name_of_every_thread))
