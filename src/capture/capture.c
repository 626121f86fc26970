// SPDX-License-Identifier: MIT
#include "capture/capture.h"

#include "capture/describe.h"
#include "model/nan_watch.h"
#include "schema/functions.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

/* A launch from its `capture` event on. Under --last it stays for as long as its manifest does. */
struct saved_case {
    struct test_case test;
    uint32_t *indices; /* see describe.h */
    uint64_t id, began, thread;
    uint32_t build;
    int64_t device;
    struct blob_writer writer;
    size_t to_come[2]; /* regions, before and after */
    bool described, returned, has_units;
    bool dropped; /* its events are only waited for */
    bool open;
    struct saved_case *next_in_call;

    /* While it has a manifest: */
    char *name;
    uint64_t manifest_bytes;
    enum case_outcome saved_as;
    struct saved_case *older, *newer;
};

static uint64_t key_in_process(const struct event *event, uint64_t number)
{
    return (uint64_t)event->owner.process << 32 ^ number;
}

static void release_content(void *store, const struct content *content)
{
    blob_release(store, content);
}

static void free_saved(struct saved_case *saved)
{
    case_free(&saved->test);
    free(saved->indices);
    free(saved->name);
    free(saved);
}

static void count_case(struct capture *capture, const struct saved_case *saved, int change)
{
    capture->cases += (uint64_t)change;
    capture->unsupported += saved->test.unsupported ? (uint64_t)change : 0;
    capture->unfinished +=
        saved->saved_as != OUTCOME_FINISHED && !saved->test.unsupported ? (uint64_t)change : 0;
}

/* Takes it off the disk. One that is still open is freed when its last event has come. */
static void drop(struct capture *capture, struct saved_case *saved)
{
    if (saved->dropped)
        return;
    if (saved->manifest_bytes) {
        store_remove_case(&capture->store, saved->name, saved->manifest_bytes);
        count_case(capture, saved, -1);
    }
    if (saved->manifest_bytes && capture->last) {
        *(saved->older ? &saved->older->newer : &capture->oldest) = saved->newer;
        *(saved->newer ? &saved->newer->older : &capture->newest) = saved->older;
    }
    saved->manifest_bytes = 0;
    blob_abandon(&capture->store, &saved->writer);
    case_each_content(&saved->test, release_content, &capture->store);
    saved->dropped = true;
    if (!saved->open)
        free_saved(saved);
}

/* An open one may be the very case that needs the room. */
static bool make_room(void *context)
{
    struct capture *capture = context;
    struct saved_case *oldest = capture->oldest;

    if (!oldest || oldest->open)
        return false;
    drop(capture, oldest);
    return true;
}

/* The store could not take a part of it. One that is on the disk with its inputs stays there. */
static void give_up(struct capture *capture, struct saved_case *saved)
{
    capture->too_large += capture->store.full;
    capture->stopped |= capture->store.problem || !capture->last;
    capture->store.full &= !capture->last;
    if (!capture->last || saved->to_come[0] || capture->store.problem)
        drop(capture, saved);
    else
        saved->test.outcome = OUTCOME_UNFINISHED;
}

static void keep_in_order(struct capture *capture, struct saved_case *saved)
{
    struct saved_case *older = capture->newest;

    while (older && older->id > saved->id)
        older = older->older;
    saved->older = older;
    saved->newer = older ? older->newer : capture->oldest;
    *(older ? &older->newer : &capture->oldest) = saved;
    *(saved->newer ? &saved->newer->older : &capture->newest) = saved;
    if (capture->cases <= capture->last)
        return;

    /* One that hangs stays, however many other queues go on. */
    struct saved_case *spare = capture->oldest;

    while (spare && spare->open && spare->saved_as == OUTCOME_UNFINISHED)
        spare = spare->newer;
    drop(capture, spare ? spare : capture->newest);
}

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

/* It is open, and has all its inputs. What it has from after counts only if it has finished. */
static void save(struct capture *capture, struct saved_case *saved, enum case_outcome outcome)
{
    bool is_new = !saved->manifest_bytes;
    bool stored = saved->has_units || programs_give(&capture->programs, &capture->store,
                                                    saved->build, saved->device, &saved->test);
    struct test_case shown = saved->test;

    saved->has_units = true;
    saved->name = saved->name ? saved->name : file_name(&shown);
    shown.outcome = outcome;
    shown.ended = outcome == OUTCOME_UNFINISHED ? 0 : ++capture->ends;
    shown.arguments = xzalloc((shown.count + 1) * sizeof *shown.arguments);
    for (size_t i = 0; i < shown.count; i++) {
        shown.arguments[i] = saved->test.arguments[i];
        if (outcome != OUTCOME_FINISHED)
            shown.arguments[i].at[1] = (struct content){0};
    }
    stored = stored && store_put_case(&capture->store, saved->name, &shown, &saved->manifest_bytes);
    free(shown.arguments);
    if (!stored) {
        give_up(capture, saved);
        drop(capture, saved);
        return;
    }
    if (!is_new)
        count_case(capture, saved, -1);
    saved->saved_as = outcome;
    count_case(capture, saved, 1);
    if (is_new && capture->last)
        keep_in_order(capture, saved);
}

static void close_case(struct capture *capture, struct saved_case *saved)
{
    map_set(&capture->open, saved->id, NULL);
    blob_abandon(&capture->store, &saved->writer);
    saved->open = false;
    if (saved->dropped || !capture->last)
        free_saved(saved);
}

static void close_if_done(struct capture *capture, struct saved_case *saved)
{
    if (!saved->returned || saved->to_come[0] || saved->to_come[1])
        return;
    if (!saved->dropped)
        save(capture, saved, saved->test.outcome);
    close_case(capture, saved);
}

static void begin_case(struct capture *capture, const struct event *event)
{
    struct capture_event begun;
    struct device_event device;

    event_decode(event, &begun);
    capture->too_large += capture->stopped && !capture->store.problem;
    if (capture->stopped || map_get(&capture->open, begun.launch))
        return;

    const struct event *definition =
        map_get(&capture->devices, key_in_process(event, (uint64_t)begun.device));
    struct saved_case *saved = xzalloc(sizeof *saved);
    struct test_case *test = &saved->test;

    *saved = (struct saved_case){.id = begun.launch,
                                 .began = event->time,
                                 .thread = key_in_process(event, (uint32_t)event->owner.tid),
                                 .build = begun.build,
                                 .device = begun.device,
                                 .open = true};
    if (!map_get(&capture->processes, event->owner.process))
        map_set(&capture->processes, event->owner.process, (void *)(capture->processes.count + 1));
    test->process = (uintptr_t)map_get(&capture->processes, event->owner.process);
    test->thread = (uint64_t)(event->owner.tid - event->owner.pid) & UINT32_MAX;
    test->doubt =
        begun.reaches_host
            ? xstrdup("it may follow pointers into the host's memory, which is not captured")
            : NULL;
    if (definition) {
        event_decode(definition, &device);
        test->device = xstrdup(span_string(device.name));
        test->platform = xstrdup(span_string(device.platform));
        test->driver = xstrdup(span_string(device.driver));
    }
    saved->next_in_call = map_get(&capture->calls, saved->thread);
    map_set(&capture->calls, saved->thread, saved);
    map_set(&capture->open, saved->id, saved);
}

static bool has_allocation(const struct test_case *test, uint64_t address)
{
    for (size_t i = 0; i < test->count; i++)
        if (test->arguments[i].address == address)
            return true;
    return false;
}

/* It may be no pointer at all, so the replay decides. */
static void look_for_strays(const struct capture *capture, const struct event *event,
                            struct test_case *test, const char *name, struct span data)
{
    const struct addresses *addresses = address_book_of(&capture->addresses, event->owner.process);

    for (size_t at = 0; addresses->count && !test->doubt && at + sizeof(uint64_t) <= data.size;
         at += sizeof(uint64_t)) {
        const struct allocation *target = addresses_find(
            addresses, load_unsigned((const char *)data.data + at, sizeof(uint64_t)));

        if (target && !has_allocation(test, target->address))
            test->doubt = xasprintf("%s seems to point into SVM that is neither an argument nor "
                                    "declared with clSetKernelExecInfo, and so was not captured",
                                    name);
    }
}

/* NULL unless the launch is open and described. */
static struct case_argument *argument_of(const struct saved_case *saved, uint32_t index)
{
    for (size_t i = saved && index < saved->test.argument_count ? index : 0;
         saved && saved->described && i < saved->test.count; i++)
        if (saved->indices[i] == index)
            return &saved->test.arguments[i];
    return NULL;
}

static void add_contents(struct capture *capture, const struct event *event)
{
    struct contents_event piece;

    event_decode(event, &piece);

    struct saved_case *saved = map_get(&capture->open, piece.launch);
    const struct case_argument *argument = argument_of(saved, piece.argument);

    if (!argument || saved->dropped)
        return;
    if (piece.when == MOMENT_BEFORE)
        look_for_strays(capture, event, &saved->test, argument->name, piece.data);
    blob_add(&capture->store, &saved->writer, piece.data);
}

static void end_contents(struct capture *capture, const struct event *event)
{
    struct digest_event digest;

    event_decode(event, &digest);

    struct saved_case *saved = map_get(&capture->open, digest.launch);
    struct case_argument *argument = argument_of(saved, digest.argument);
    bool after = digest.when == MOMENT_AFTER;

    if (!argument || !saved->to_come[after])
        return;
    saved->writer.argument = hash_string(HASH_START + argument->element.scalar, argument->name);
    saved->writer.is_input = !after;
    argument->guessed |= (digest.flags & DIGEST_GUESSED) != 0;
    if (saved->dropped) {
        /* It is only counted. */
    } else if (digest.result != SNAPSHOT_TAKEN && after) {
        saved->test.outcome = OUTCOME_FAILED;
    } else if (digest.result != SNAPSHOT_TAKEN) {
        mark_unsupported(&saved->test, argument->name, unread_reason(digest.result));
    } else if (!saved->writer.failed && saved->writer.bytes != argument->bytes) {
        capture->incomplete++;
        drop(capture, saved);
    } else if (!blob_end(&capture->store, &saved->writer, &argument->at[after])) {
        give_up(capture, saved);
    }
    blob_abandon(&capture->store, &saved->writer);
    saved->to_come[after]--;
    close_if_done(capture, saved);
}

static void add_description(struct capture *capture, const struct event *event)
{
    struct region_event region;
    struct launch_event launch;
    bool is_launch = event_is(event, &launch_schema);

    event_decode(event, is_launch ? (void *)&launch : &region);

    struct saved_case *saved = map_get(&capture->open, is_launch ? launch.command : region.launch);

    if (!saved || saved->described)
        return;
    if (!is_launch) {
        describe_region(&saved->test, &region, &saved->indices);
        return;
    }
    saved->to_come[0] = saved->to_come[1] = saved->test.count;
    saved->described = true;
    describe_launch(&saved->test, capture->catalog, &launch, &saved->indices);
    for (size_t i = 0; i < saved->test.count; i++) {
        const struct case_argument *argument = &saved->test.arguments[i];

        look_for_strays(capture, event, &saved->test, argument->name,
                        (struct span){argument->value.data, argument->value.length});
    }
}

/* The launches of a command buffer are chained from the last to the first. */
static void end_call(struct capture *capture, const struct event *exit)
{
    uint64_t thread = key_in_process(exit, (uint32_t)exit->owner.tid);
    struct saved_case *saved = map_get(&capture->calls, thread);

    if (!saved || function_class_of(exit->format->function) != CLASS_KERNEL)
        return;
    map_set(&capture->calls, thread, NULL);
    for (struct saved_case *next; saved; saved = next) {
        next = saved->next_in_call;
        saved->returned = true;
        capture->incomplete += !saved->described;
        if (!saved->described || exit_status(exit->format, exit->payload) != 0)
            drop(capture, saved);
        close_if_done(capture, saved);
    }
}

static void add_device(struct capture *capture, const struct event *event)
{
    struct event *copy = xzalloc(sizeof *copy + event_copy_size(event));
    struct device_event device;

    event_decode(event, &device);
    event_copy(copy, event, copy + 1);
    free(map_get(&capture->devices, key_in_process(event, (uint64_t)device.device)));
    map_set(&capture->devices, key_in_process(event, (uint64_t)device.device), copy);
}

void capture_feed(struct capture *capture, const struct event *event)
{
    const struct event_type *schema = event->format->schema;

    if (schema == &contents_schema)
        add_contents(capture, event);
    else if (schema == &digest_schema)
        end_contents(capture, event);
    else if (schema == &capture_schema)
        begin_case(capture, event);
    else if (schema == &region_schema || schema == &launch_schema)
        add_description(capture, event);
    else if (schema == &device_schema)
        add_device(capture, event);
    else if (event->format->role == FORMAT_CALL_EXIT)
        end_call(capture, event);
    programs_feed(&capture->programs, event);
    address_book_feed(&capture->addresses, event);
}

void capture_save_open(struct capture *capture, uint64_t time)
{
    map_for_each (slot, &capture->open) {
        struct saved_case *saved = slot->value;

        if (saved->described && !saved->dropped && !saved->to_come[0] && !saved->manifest_bytes &&
            saved->began < time)
            save(capture, saved, saved->to_come[1] ? OUTCOME_UNFINISHED : saved->test.outcome);
    }
}

bool capture_open(struct capture *capture, const char *root, const char *dataset,
                  struct error *error)
{
    capture->store.removes = capture->last != 0;
    capture->store.make_room = make_room;
    capture->store.context = capture;
    return store_open(&capture->store, root, dataset, error);
}

void capture_finish(struct capture *capture)
{
    capture_save_open(capture, UINT64_MAX);
    map_for_each (slot, &capture->open) {
        struct saved_case *saved = slot->value;

        if (!saved->dropped && !saved->manifest_bytes) {
            capture->incomplete += saved->returned;
            drop(capture, saved);
        } else if (!saved->dropped && !saved->to_come[1]) {
            save(capture, saved, saved->test.outcome);
        }
        blob_abandon(&capture->store, &saved->writer);
    }
}

void capture_close(struct capture *capture)
{
    map_for_each (slot, &capture->open)
        if (((struct saved_case *)slot->value)->dropped || !capture->last)
            free_saved(slot->value);
    for (struct saved_case *saved = capture->oldest, *newer; saved; saved = newer) {
        newer = saved->newer;
        free_saved(saved);
    }
    map_free(&capture->open, NULL);
    map_free(&capture->calls, NULL);
    map_free(&capture->processes, NULL);
    map_free(&capture->devices, free);
    programs_free(&capture->programs);
    address_book_free(&capture->addresses);
    store_close(&capture->store);
}
