// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/runs.h"

#include "shared/settings/selection.h"
#include "util/alloc.h"

#include <stdlib.h>

static struct run_argument argument_from(const struct traced_run *traced, const struct event *event,
                                         const struct launch_argument *argument)
{
    const struct object_argument *object = &argument->object;
    uint64_t view = memory_has_address(object->kind) ? 0 : object->offset;
    struct run_argument to = {
        .name = argument->parameter.name,
        .index = argument->index,
        .memory = (uint64_t)object->object,
        .view_offset = view,
        .kind = argument->kind,
        .element = argument->parameter.element,
        .writable = argument->parameter.role != ROLE_INPUT,
        .bytes = object->bytes,
        .offset = memory_has_address(object->kind) ? object->offset : 0,
        .buffer = hash_number(
            hash_number(hash_number(HASH_START, event->owner.process), (uint64_t)object->object),
            view),
    };

    if (argument->kind == ARGUMENT_LOCAL) {
        to.bytes = load_unsigned(argument->data.data, argument->data.size);
    } else if (argument->kind != ARGUMENT_POINTER && argument->data.size) {
        uint8_t *value =
            memcpy(xzalloc(argument->data.size), argument->data.data, argument->data.size);

        addresses_remove_from(address_book_of(&traced->addresses, event->owner.process), value,
                              argument->data.size);
        to.value = (struct span){value, argument->data.size};
    }
    return to;
}

static void set_end(struct run_launch *launch, const struct event *complete)
{
    struct complete_event end;

    event_decode(complete, &end);
    launch->finished = end.status == 0;
    launch->end = complete->time - end.age_ns;
}

static void add_launch(struct traced_run *traced, const struct catalog *catalog,
                       const struct operation *operation, const struct event *event)
{
    struct display display = {.asked = traced->asked, .catalog = catalog};
    struct launch_event launch;

    event_decode(event, &launch);

    const struct kernel_signature *signature = catalog_signature(catalog, launch.signature);
    if (!signature || (launch.flags & COMMAND_INTO_GRAPH) ||
        !selection_has_launch(traced->asked, signature->name, launch.number))
        return;

    struct run_launch *added = APPEND(traced->run.launches, traced->run.count);

    *added = (struct run_launch){
        .kernel = signature->name,
        .number = launch.number,
        .order = launch.command,
        .end = UINT64_MAX,
        .lane = run_lane(event->owner.process, (uint64_t)launch.queue, (uint64_t)event->owner.tid),
        .program = signature->program,
        .out_of_order = launch.flags & COMMAND_OUT_OF_ORDER,
        .grid = launch_grid(&launch),
        .arguments = xzalloc((signature->count + 1) * sizeof *added->arguments),
    };
    for (struct launch_argument argument = {0};
         added->count < signature->count && launch_next_argument(&display, &launch, &argument);)
        added->arguments[added->count++] = argument_from(traced, event, &argument);
    if (operation->complete)
        set_end(added, operation->complete);
    map_set(&traced->by_id, launch.command, (void *)traced->run.count);
}

static struct run_launch *launch_with_id(const struct traced_run *traced, uint64_t id)
{
    uintptr_t number = (uintptr_t)map_get(&traced->by_id, id);

    return number ? &traced->run.launches[number - 1] : NULL;
}

/* Finds or adds the argument. Memory that is reached through pointers comes after the real ones. */
static struct run_argument *argument_for(struct run_launch *launch, uint32_t index)
{
    for (size_t i = index < launch->count && launch->arguments[index].index == index ? index : 0;
         i < launch->count; i++)
        if (launch->arguments[i].index == index)
            return &launch->arguments[i];
    launch->arguments =
        xrealloc(launch->arguments, (launch->count + 1) * sizeof *launch->arguments);
    launch->arguments[launch->count] = (struct run_argument){.name = INDIRECT_NAME,
                                                             .index = index,
                                                             .kind = ARGUMENT_MEMORY,
                                                             .element = element_named("", 0),
                                                             .writable = true};
    return &launch->arguments[launch->count++];
}

static void add_digest(const struct traced_run *traced, const struct event *event)
{
    struct digest_event digest;

    event_decode(event, &digest);

    struct run_launch *launch = launch_with_id(traced, digest.launch);

    if (launch && digest.when == MOMENT_BEFORE)
        launch->may_reach_further |= (digest.flags & DIGEST_POINTERS) != 0;
    if (launch && ((digest.flags & DIGEST_HASHED) || digest.result != SNAPSHOT_TAKEN))
        argument_for(launch, digest.argument)->at[digest.when == MOMENT_AFTER] =
            (struct run_contents){.digest = digest.digest,
                                  .masked = digest.masked,
                                  .flags = (uint8_t)digest.flags,
                                  .result = (uint8_t)digest.result,
                                  .present = true,
                                  .clean = (digest.flags & DIGEST_MASKED) &&
                                           digest.masked == digest.digest};
}

static void add_operation(void *state, struct reader *reader, const struct operation *operation)
{
    struct traced_run *traced = state;
    struct run_launch *cut_short =
        operation->command ? NULL : launch_with_id(traced, operation_end(operation).command);

    if (operation->is_gap || operation->status)
        return;
    if (cut_short && operation->complete)
        set_end(cut_short, operation->complete);
    for (const struct part *part = operation->parts; part; part = part->next) {
        if (event_is(&part->event, &launch_schema))
            add_launch(traced, &reader->catalog, operation, &part->event);
        else if (event_is(&part->event, &digest_schema))
            add_digest(traced, &part->event);
        else
            address_book_feed(&traced->addresses, &part->event);
    }
}

/*
 * Passes `clean` on: from before a launch to after it, and from there to the next launch that finds
 * the buffer unchanged.
 */
static void finish(void *state, struct reader *reader)
{
    struct traced_run *traced = state;
    struct map left = {0};

    traced->run.selection = reader->catalog.recorded;
    traced->run.lacks_start =
        (reader->lacks & LACKS_HISTORY) && reader->catalog.recorded.on_full == ON_FULL_OVERWRITE;
    for (size_t i = 0; i < traced->run.count; i++) {
        for (size_t j = 0; j < traced->run.launches[i].count; j++) {
            struct run_argument *argument = &traced->run.launches[i].arguments[j];
            const struct run_contents *earlier = map_get(&left, argument->buffer);
            struct run_contents *before = &argument->at[0], *after = &argument->at[1];

            before->clean |=
                earlier && (before->flags & DIGEST_HASHED) && earlier->digest == before->digest;
            after->clean |= before->clean && (after->flags & DIGEST_HASHED);
            if (after->clean && argument->buffer)
                map_set(&left, argument->buffer, after);
        }
    }
    map_free(&left, NULL);
}

static void free_run(void *state)
{
    struct traced_run *traced = state;

    run_free(&traced->run);
    map_free(&traced->by_id, NULL);
    address_book_free(&traced->addresses);
}

const struct analysis traced_run_analysis = {
    .state_size = sizeof(struct traced_run),
    .order_window = JOINER_KEEP_ORDER,
    .operation = add_operation,
    .finish = finish,
    .free = free_run,
};

enum contents_match compare_digests(void *context, const struct run_argument *a,
                                    const struct run_argument *b, enum moment when,
                                    struct mismatch *mismatch)
{
    const struct run_contents *first = &a->at[when == MOMENT_AFTER],
                              *second = &b->at[when == MOMENT_AFTER];
    unsigned both = first->flags & second->flags, either = first->flags | second->flags;

    (void)context;
    (void)mismatch;
    if (!(both & DIGEST_HASHED))
        return CONTENTS_UNREAD;
    if (first->digest == second->digest)
        return CONTENTS_EQUAL;
    if (first->clean && second->clean)
        return either & DIGEST_GUESSED ? CONTENTS_MAY_DIFFER : CONTENTS_DIFFER;
    return (both & DIGEST_MASKED) && first->masked == second->masked ? CONTENTS_EQUAL_WHERE_WRITTEN
                                                                     : CONTENTS_MAY_DIFFER;
}
