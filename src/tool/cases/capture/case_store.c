// SPDX-License-Identifier: MIT
#include "tool/cases/capture/case_store.h"

#include "util/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

/* On the heap. */
static char *file_name(const struct test_case *test)
{
    struct text name = {0};

    text_printf(&name, "%" PRIu64 "@", test->launch);
    add_safe_name(&name, test->kernel);
    if (test->process > 1)
        text_printf(&name, ".p%" PRIu64, test->process);
    text_add(&name, MANIFEST_SUFFIX);
    return (char *)text_string(&name);
}

static void count_in(struct shelved_case *item, uint64_t *count)
{
    if (item->counted_in)
        --*item->counted_in;
    if (count)
        ++*count;
    item->counted_in = count;
}

static void release_content(void *store, const struct content *content)
{
    blob_release(store, content);
}

void shelf_drop(struct shelf *shelf, struct shelved_case *item)
{
    if (item->on_disk) {
        char *name = file_name(&item->test);

        store_remove_case(&shelf->store, name, item->manifest_bytes);
        free(name);
        count_in(item, NULL);
        shelf->cases--;
    }
    if (shelf->oldest == item)
        shelf->oldest = item->newer;
    if (shelf->newest == item)
        shelf->newest = item->older;
    if (item->older)
        item->older->newer = item->newer;
    if (item->newer)
        item->newer->older = item->older;
    item->older = item->newer = NULL;
    if (!item->dropped)
        case_each_content(&item->test, release_content, &shelf->store);
    item->on_disk = false;
    item->dropped = true;
}

static void free_item(struct shelved_case *item)
{
    case_free(&item->test);
    free(item);
}

/* A launch that never ended is what --last is for, so it stays whatever comes after it. */
static bool can_go(const struct shelf *shelf, const struct shelved_case *item)
{
    return !item->open && item->counted_in != &shelf->unfinished;
}

/* Removes the oldest that can go, if at least `newer` cases follow it. */
static bool evict(struct shelf *shelf, uint64_t newer)
{
    struct shelved_case *item = shelf->oldest;
    uint64_t following = shelf->cases - 1;

    for (; item && !can_go(shelf, item); item = item->newer)
        following--;
    if (!item || following < newer)
        return false;
    shelf_drop(shelf, item);
    free_item(item);
    return true;
}

static bool make_room(void *shelf)
{
    return evict(shelf, 0);
}

static void insert(struct shelf *shelf, struct shelved_case *item)
{
    struct shelved_case *older = shelf->newest;

    while (older && older->test.command > item->test.command)
        older = older->older;
    item->older = older;
    item->newer = older ? older->newer : shelf->oldest;
    *(older ? &older->newer : &shelf->oldest) = item;
    *(item->newer ? &item->newer->older : &shelf->newest) = item;
}

static bool write_manifest(struct shelf *shelf, struct shelved_case *item,
                           enum case_outcome outcome)
{
    struct test_case shown = item->test;
    char *name = file_name(&shown);

    shown.outcome = outcome;
    shown.ended = outcome == OUTCOME_UNFINISHED ? 0 : ++shelf->ends;
    shown.arguments = xzalloc((shown.count + 1) * sizeof *shown.arguments);
    for (size_t i = 0; i < shown.count; i++) {
        shown.arguments[i] = item->test.arguments[i];
        if (outcome != OUTCOME_FINISHED)
            shown.arguments[i].at[1] = (struct content){0};
    }

    bool written = store_put_case(&shelf->store, name, &shown, &item->manifest_bytes);

    free(shown.arguments);
    free(name);
    return written;
}

bool shelf_save(struct shelf *shelf, struct shelved_case *item, enum case_outcome outcome)
{
    bool had_units = item->has_units;

    item->has_units = true;
    if ((!had_units &&
         !programs_give(&shelf->programs, &shelf->store, item->build, item->device, &item->test)) ||
        !write_manifest(shelf, item, outcome))
        return false;
    count_in(item, item->test.unsupported          ? &shelf->unsupported
                   : outcome == OUTCOME_UNFINISHED ? &shelf->unfinished
                                                   : NULL);
    if (!item->on_disk && shelf->last)
        insert(shelf, item);
    shelf->cases += !item->on_disk;
    item->on_disk = true;
    while (shelf->last && evict(shelf, shelf->last))
        continue;
    return true;
}

void shelf_take(struct shelf *shelf, struct shelved_case *item)
{
    item->open = false;
    if (!item->on_disk || !shelf->last)
        free_item(item);
    while (shelf->last && evict(shelf, shelf->last))
        continue;
}

bool shelf_open(struct shelf *shelf, const char *root, const char *dataset, struct error *error)
{
    shelf->store.removes = shelf->last != 0;
    shelf->store.make_room = make_room;
    shelf->store.context = shelf;
    return store_open(&shelf->store, root, dataset, error);
}

void shelf_finish(struct shelf *shelf, bool whole)
{
    while (shelf->last && shelf->cases > shelf->last && evict(shelf, 0))
        continue;
    if (whole)
        store_mark_whole(&shelf->store);
}

void shelf_close(struct shelf *shelf)
{
    for (struct shelved_case *item = shelf->oldest, *newer; item; item = newer) {
        newer = item->newer;
        free_item(item);
    }
    programs_free(&shelf->programs);
    store_close(&shelf->store);
}
