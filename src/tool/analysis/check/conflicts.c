// SPDX-License-Identifier: MIT
#include "tool/analysis/check/conflicts.h"

#include "shared/events/parameters.h"
#include "tool/analysis/check/host_backing.h"
#include "util/alloc.h"

#include <stdlib.h>

static enum doubt either(enum doubt first, enum doubt second)
{
    return first > second ? first : second;
}

/* A kernel may follow a pointer that it finds in memory. */
static enum doubt doubt_of_pointers(const struct buffers *buffers, const struct buffer *root,
                                    uint64_t launches)
{
    return root->has_address && launches != buffers->launches ? DOUBT_POINTERS : DOUBT_NONE;
}

static bool covers(struct extent outer, struct extent inner)
{
    return outer.start <= inner.start && inner.end <= outer.end;
}

static bool surely_writes(const struct past_access *access)
{
    return access->by.writes && !access->may_only_read;
}

static uint64_t size_of(struct extent bytes)
{
    return is_empty(bytes) ? 0 : bytes.end - bytes.start;
}

/* A kernel may use only a table, or leave out a halo. So a smaller part says too little. */
static bool meets_guess(const struct past_access *known, const struct past_access *guessed)
{
    struct extent common = common_part(known->core, guessed->core);

    return covers(known->core, guessed->bytes) ||
           (common.start == guessed->core.start && size_of(common) > size_of(guessed->core) / 2);
}

static bool is_same_name(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

/* Whether two launches look as if each had been given its own share of one buffer to write. */
static bool may_share_out(const struct past_access *a, const struct past_access *b)
{
    bool both_fit = size_of(a->core) + size_of(b->core) <= size_of(common_part(a->bytes, b->bytes));

    return (a->guess.only_stores && b->guess.only_stores) ||
           (a->guess.updates && b->guess.updates && both_fit) ||
           (is_same_name(a->by.kernel, b->by.kernel) &&
            is_same_name(a->by.argument, b->by.argument) && a->guess.steering != b->guess.steering);
}

/* Whether it is more than a guess that the two touch one byte, and that one of them writes it. */
static bool do_collide(const struct past_access *a, const struct past_access *b)
{
    if (!surely_writes(a) && !surely_writes(b))
        return false;
    if (a->launch_key && a->launch_key == b->launch_key)
        return true;
    if (a->guess.is_guess != b->guess.is_guess)
        return a->guess.is_guess ? meets_guess(b, a) : meets_guess(a, b);
    return (overlap(a->core, b->core) || covers(a->core, b->bytes) || covers(b->core, a->bytes)) &&
           !(a->guess.is_guess && may_share_out(a, b));
}

static void report_conflict(struct buffers *buffers, enum cause cause, int64_t memory,
                            const struct past_access *earlier, const struct past_access *later)
{
    /* A destructor's callback may have told the program that it could use that memory again. */
    bool is_reused = memory == OBJECT_NONE && earlier->named != later->named &&
                     !buffers_find(buffers, earlier->named);

    buffers_report(
        buffers,
        (struct flaw){.cause = cause,
                      .doubt = is_reused ? DOUBT_RELEASED : either(earlier->doubt, later->doubt),
                      .is_hint = is_reused || !do_collide(earlier, later),
                      .commands = {earlier->by, later->by},
                      .memory = memory,
                      .bytes = common_part(earlier->bytes, later->bytes)},
        earlier->named == later->named ? later->named : OBJECT_NONE);
}

static void report_races(struct buffers *buffers, int64_t memory, struct access_history *history,
                         const struct past_access *access)
{
    struct history_search search;

    if (!history->root)
        return;
    history_search(history, buffers->order, access->bytes, &search);
    buffers->search_gave_up |= search.gave_up;
    for (size_t i = 0; i < search.count; i++)
        if (!access->atomic || access->atomic != search.found[i]->atomic)
            report_conflict(buffers, CAUSE_UNORDERED, memory, search.found[i], access);
}

/* Returns how many of the bytes have been written, and the first run of those that have not. */
static uint64_t count_written(const struct buffer *root, struct extent bytes, struct extent *first)
{
    uint64_t written = bytes.end - bytes.start;

    *first = (struct extent){0};
    for (size_t i = root->unwritten.count; i-- > 0;) {
        struct extent part = common_part(root->unwritten.list[i], bytes);

        if (!is_empty(part)) {
            written -= part.end - part.start;
            *first = part;
        }
    }
    return written;
}

static void report_unwritten(struct buffers *buffers, struct buffer *root,
                             const struct access *access, const struct past_access *read)
{
    struct extent first;
    uint64_t written = count_written(root, access->bytes, &first);

    if (is_empty(first) || written >= access->needs)
        return;

    const struct buffer *named = buffers_find(buffers, access->named);
    struct mention reader = read->by;
    enum doubt doubt =
        access->may_not_read ? DOUBT_SOURCE : either(read->doubt, access->need_doubt);
    enum doubt of_pointers = doubt_of_pointers(buffers, root, root->launches);
    /* For a kernel to have found the address, the program must have passed it on. */
    bool may_be_reached =
        of_pointers && (buffers->has_wide_reach || root->tables != buffers->tables);

    reader.writes = false;

    struct flaw *group =
        buffers_report(buffers,
                       (struct flaw){.cause = CAUSE_UNWRITTEN,
                                     .doubt = doubt && !may_be_reached ? doubt : of_pointers,
                                     .is_hint = may_be_reached || access->may_not_read ||
                                                (written && !access->needs_surely),
                                     .commands = {(named ? named : root)->made_by, reader},
                                     .memory = root->number,
                                     .bytes = first},
                       root->number);

    if (group && group->count == 1 && read->by.kernel && !access->needs_surely && !access->writes)
        *APPEND(root->early_reads, root->early_read_count) = group;
    if (access->is_with_host) {
        root->early_download = group;
        root->downloaded = first;
    }
}

/* A library that keeps a copy on the host fetches even a fresh buffer, before it fills that copy.
 */
static void excuse_download(struct buffer *root, const struct access *write)
{
    if (!root->early_download || !overlap(write->bytes, root->downloaded))
        return;
    root->early_download->sent_back +=
        write->is_with_host && covers(write->bytes, root->downloaded);
    root->early_download = NULL;
}

/*
 * A buffer that kernels go on to write holds a state from step to step. The kernel of the first
 * step is often told to ignore it.
 */
static void excuse_early_reads(struct buffer *root)
{
    while (root->early_read_count)
        root->early_reads[--root->early_read_count]->is_hint = true;
}

static void note_sending(struct buffers *buffers, struct buffer *root, const struct access *access,
                         const struct mention *by)
{
    for (struct sent_range *sent = root->sent; sent && sent < root->sent + root->sent_count;
         sent++) {
        if (sent->hash != access->hash || sent->bytes.start != access->bytes.start ||
            sent->bytes.end != access->bytes.end)
            continue;

        enum doubt doubt = either(either(sent->doubt, access->hash_doubt),
                                  doubt_of_pointers(buffers, root, sent->launches));

        buffers_report(buffers,
                       (struct flaw){.cause = CAUSE_SENT_AGAIN,
                                     .doubt = doubt,
                                     .is_hint = true,
                                     .commands = {sent->by, *by},
                                     .memory = root->number,
                                     .bytes = sent->bytes},
                       root->number);
        return;
    }
    buffer_forget_sent(root, access->bytes);
    if (root->sent_count < BUFFER_MAX_SENT)
        *APPEND(root->sent, root->sent_count) = (struct sent_range){.bytes = access->bytes,
                                                                    .hash = access->hash,
                                                                    .launches = buffers->launches,
                                                                    .doubt = access->hash_doubt,
                                                                    .by = *by};
}

static void note_write(struct buffers *buffers, struct buffer *root, const struct access *access,
                       const struct mention *by)
{
    if (by->kernel && access->kind == TOUCHES && root->unwritten.count)
        excuse_early_reads(root);
    excuse_download(root, access);
    if (root->unwritten.count)
        extents_set(&root->unwritten, access->bytes, false);
    if (access->hash && !root->has_unseen_writer)
        note_sending(buffers, root, access, by);
    else if (!access->keeps_contents)
        buffer_forget_sent(root, access->bytes);
}

/* While bytes are mapped, no command may write them; nor read them, if the host may write. */
static void report_mapped(struct buffers *buffers, const struct buffer *root,
                          const struct past_access *access)
{
    for (const struct past_access *mapping = root->mappings;
         mapping < root->mappings + root->mapping_count; mapping++)
        if (overlap(mapping->bytes, access->bytes) && (mapping->by.writes || access->by.writes))
            report_conflict(buffers, CAUSE_STILL_MAPPED, root->number, mapping, access);
}

static void open_mapping(struct buffers *buffers, struct buffer *root,
                         const struct past_access *map)
{
    buffers->search_gave_up |= root->mapping_count == BUFFER_MAX_MAPPINGS;
    if (root->mapping_count < BUFFER_MAX_MAPPINGS)
        *APPEND(root->mappings, root->mapping_count) = *map;
}

static void report_early_unmap(struct buffers *buffers, const struct buffer *root,
                               const struct past_access *map, const struct past_access *unmap)
{
    /* Such a pair may only bring the program's own memory up to date, or serve other commands. */
    bool may_be_unused = root->number == OBJECT_NONE || root->has_address ||
                         buffers->transfers_mappings || buffers->opaque_commands ||
                         unmap->doubt == DOUBT_GATE;

    buffers_report(buffers,
                   (struct flaw){.cause = CAUSE_MAP_NOT_AWAITED,
                                 .doubt = DOUBT_UNUSED_MAPPING,
                                 .is_hint = may_be_unused,
                                 .commands = {map->by, unmap->by},
                                 .memory = root->number,
                                 .bytes = map->bytes},
                   map->named);
}

/* Makes the unmap an access like its map. False if that map is not known. */
static bool close_mapping(struct buffers *buffers, struct buffer *root, struct past_access *unmap)
{
    struct past_access *found = NULL;

    for (size_t i = 0; i < root->mapping_count; i++) {
        struct past_access *mapping = &root->mappings[i];

        if (mapping->named == unmap->named && mapping->bytes.start == unmap->bytes.start &&
            (!found || mapping->bytes.end == unmap->bytes.end))
            found = mapping;
    }
    if (!found)
        return false;
    unmap->bytes = found->bytes;
    unmap->core = found->core;
    unmap->doubt = either(unmap->doubt, found->doubt);
    unmap->by.writes = found->by.writes;
    if (!(found->by.flags & COMMAND_BLOCKING) && !order_is_past(buffers->order, found->stamp))
        report_early_unmap(buffers, root, found, unmap);
    *found = root->mappings[--root->mapping_count];
    return true;
}

struct early_free {
    struct buffers *buffers;
    int64_t memory;
    const struct mention *by;
};

static void report_early_free(void *context, const struct past_access *access)
{
    const struct early_free *freeing = context;
    /* A struct may hold a pointer that the kernel never follows. */
    bool is_indirect = access->by.argument && strcmp(access->by.argument, INDIRECT_NAME) == 0;

    buffers_report(freeing->buffers,
                   (struct flaw){.cause = CAUSE_FREED_IN_USE,
                                 .doubt = is_indirect || access->doubt == DOUBT_GATE ? access->doubt
                                                                                     : DOUBT_NONE,
                                 .is_hint = is_indirect,
                                 .commands = {access->by, *freeing->by},
                                 .memory = freeing->memory,
                                 .numbers = {(uint64_t)freeing->memory},
                                 .bytes = access->bytes},
                   freeing->memory);
}

void conflicts_of_free(struct buffers *buffers, const struct buffer *buffer,
                       const struct mention *by)
{
    struct early_free freeing = {.buffers = buffers, .memory = buffer->root->number, .by = by};
    struct extent bytes = buffer_access(buffer, 0, buffer->bytes).bytes;

    history_visit_pending(&buffer->root->writes, buffers->order, bytes, report_early_free,
                          &freeing);
    history_visit_pending(&buffer->root->reads, buffers->order, bytes, report_early_free, &freeing);
    if (buffers->order->held && !map_get(&buffers->freed, (uint64_t)buffer->number))
        map_set(&buffers->freed, (uint64_t)buffer->number,
                memcpy(xzalloc(sizeof *by), by, sizeof *by));
}

/* A held command's buffer may have been released meanwhile, or freed. */
static void apply_to_missing(struct buffers *buffers, const struct access *access,
                             const struct past_access *past)
{
    struct early_free freeing = {.buffers = buffers,
                                 .memory = access->memory,
                                 .by = map_get(&buffers->freed, (uint64_t)access->memory)};

    if (freeing.by && access->kind != FILLS)
        report_early_free(&freeing, past);
}

static struct past_access past_of(const struct work *work, const struct access *access,
                                  struct stamp stamp, bool gated)
{
    struct past_access past = {.bytes = access->bytes,
                               .core = access->core,
                               .stamp = stamp,
                               .doubt = gated ? DOUBT_GATE : access->doubt,
                               .guess = access->guess,
                               .atomic = access->atomic,
                               .may_only_read = access->may_only_read,
                               .is_for_host = access->is_for_host,
                               .named = access->named,
                               .launch_key = work->launch_key,
                               .by = work->by};

    past.by.argument = access->argument;
    past.by.writes = access->writes;
    return past;
}

static void apply(struct buffers *buffers, const struct work *work, const struct access *access,
                  struct stamp stamp, bool gated)
{
    struct buffer *root = buffers_find(buffers, access->memory);
    struct past_access past = past_of(work, access, stamp, gated);
    struct extent unwritten;

    if (!root)
        apply_to_missing(buffers, access, &past);
    if (!root || is_empty(access->bytes) ||
        (access->kind == UNMAPS && !close_mapping(buffers, root, &past)))
        return;
    buffer_catch_up(buffers, root);
    /* A kernel that is given memory which holds nothing yet is there to write it. */
    if (past.may_only_read && root->unwritten.count &&
        !count_written(root, access->bytes, &unwritten) &&
        strcmp(access->argument ? access->argument : "", INDIRECT_NAME) != 0)
        past.may_only_read = false;
    if (access->needs && root->unwritten.count)
        report_unwritten(buffers, root, access, &past);
    if (access->writes)
        note_write(buffers, root, access, &past.by);
    if (access->kind == FILLS)
        return;
    if (access->kind == TOUCHES && root->mapping_count && !access->may_be_mapped)
        report_mapped(buffers, root, &past);
    if (access->kind == MAPS)
        open_mapping(buffers, root, &past);
    report_races(buffers, root->number, &root->writes, &past);
    if (past.by.writes)
        report_races(buffers, root->number, &root->reads, &past);
    history_add(past.by.writes ? &root->writes : &root->reads, buffers->order, &past);
}

/* A kernel may read through one argument what it has written through another. */
enum turn {
    TURN_STORES,
    TURN_UPDATES,
    TURN_REST,
    TURNS
};

static enum turn turn_of(const struct work *work, const struct access *access)
{
    return !work->is_launch || !access->writes || access->kind != TOUCHES ? TURN_REST
           : access->needs                                                ? TURN_UPDATES
                                                                          : TURN_STORES;
}

void conflicts_apply(void *context, const void *given, struct stamp stamp, bool gated)
{
    struct buffers *buffers = context;
    const struct work *work = given;

    buffers->opaque_commands += work->is_opaque;
    if (buffers->host_backed_count)
        host_backing_before(buffers, work, stamp);
    for (enum turn turn = work->is_launch ? TURN_STORES : TURN_REST; turn < TURNS; turn++)
        for (size_t i = 0; i < work->count; i++)
            if (turn_of(work, &work->accesses[i]) == turn)
                apply(buffers, work, &work->accesses[i], stamp, gated);
    if (buffers->host_backed_count)
        host_backing_after(buffers, work, stamp);
    buffers->launches += work->is_launch;
}
