// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/runs.h"

#include "shared/settings/selection.h"
#include "tool/reader/lookup.h"
#include "util/alloc.h"

#include <stdlib.h>

enum memory_marks {
    MARK_IN_HOST_MEMORY = 1 << 0,
    MARK_HAS_PARTS = 1 << 1, /* which keep it alive after its release */
    MARK_MAPPING = 1 << 2,   /* the bits from here on count its mappings */
};

struct open_launch {
    struct run_launch launch;
    size_t index; /* in the run */
};

static uintptr_t marks_of(const struct traced_run *traced, uint64_t memory)
{
    return (uintptr_t)map_get(&traced->memories, memory);
}

static bool has_padding(const struct parameter *parameter)
{
    const struct struct_layout *layout = &parameter->layout;
    uint64_t used = 0;

    for (const struct struct_member *member = layout->members;
         layout->count && member < layout->members + layout->count; member++)
        used +=
            (uint64_t)member->count * member->element.lanes * scalar_size(member->element.scalar);
    return layout->count ? used < layout->size
                         : parameter->element.lanes < parameter->element.stride;
}

static struct run_argument argument_from(struct traced_run *traced, const struct event *event,
                                         const struct launch_argument *argument)
{
    const struct object_argument *object = &argument->object;
    uint64_t view = memory_has_address(object->kind) ? 0 : object->offset;
    struct run_argument to = {
        .name = argument->parameter.name,
        .index = (uint32_t)argument->index,
        .view_offset = view,
        .kind = argument->kind,
        .element = argument->parameter.element,
        .layout = argument->parameter.layout,
        .has_padding = has_padding(&argument->parameter),
        .writable = parameter_may_write(&argument->parameter),
        .is_updated = argument->parameter.access == ACCESS_READ_WRITE,
        .readable = parameter_may_read(&argument->parameter),
        .bytes = object->bytes,
        .offset = memory_has_address(object->kind) ? object->offset : 0,
    };

    if (argument->kind == ARGUMENT_MEMORY) {
        to.memory = run_memory(event->owner.process, (uint64_t)object->object);
        to.is_exposed = (marks_of(traced, to.memory) & ~(uintptr_t)MARK_HAS_PARTS) ||
                        (object->kind != MEMORY_BUFFER && object->kind != MEMORY_IMAGE &&
                         object->kind != MEMORY_DEVICE);
    }
    /* A pointer into an allocator's block does not say where in the allocation the block lies. */
    traced->hides_uses |= argument->kind == ARGUMENT_POINTER ||
                          argument->kind == ARGUMENT_RELEASED ||
                          (object->is_part && memory_has_address(object->kind));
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
}

static void begin_launch(struct traced_run *traced, const struct catalog *catalog,
                         const struct operation *operation, const struct event *event)
{
    struct display display = {.asked = traced->asked, .catalog = catalog};
    struct launch_event launch;

    event_decode(event, &launch);

    const struct kernel_signature *signature = catalog_signature(catalog, launch.signature);
    if (!signature || operation->is_covered ||
        !selection_has_launch(traced->asked, signature->name, launch.number) ||
        map_get(&traced->open, launch.command)) {
        traced->leaves_out_launches = true;
        return;
    }

    struct open_launch *open = xzalloc(sizeof *open);
    struct run_launch *added = &open->launch;

    *added = (struct run_launch){
        .kernel = signature->name,
        .number = launch.number,
        .site = launch.site,
        .from_source = map_get(&traced->compiled, launch.signature) != NULL,
        .lane = run_lane(event->owner.process, (uint64_t)launch.queue, (uint64_t)event->owner.tid),
        .program = signature->program,
        .finished = operation->doubtful, /* an end that may have been lost is no difference */
        .out_of_order = launch.flags & COMMAND_OUT_OF_ORDER,
        .grid = launch_grid(&launch),
        .arguments = xzalloc((signature->count + 1) * sizeof *added->arguments),
    };
    for (struct launch_argument argument = {0};
         added->count < signature->count && launch_next_argument(&display, &launch, &argument);)
        added->arguments[added->count++] = argument_from(traced, event, &argument);
    if (operation->complete)
        set_end(added, operation->complete);
    map_set(&traced->open, launch.command, open);
}

static struct run_launch *launch_with_id(const struct traced_run *traced, uint64_t id)
{
    struct open_launch *open = map_get(&traced->open, id);

    return open ? &open->launch : NULL;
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
                                                             .writable = true,
                                                             .readable = true};
    return &launch->arguments[launch->count++];
}

static void take_part(struct run_argument *argument, const struct event *event,
                      const struct digest_event *digest)
{
    struct digest_part part;

    memcpy(&part, digest->part.data, sizeof part);
    argument->memory = run_memory(event->owner.process, (uint64_t)part.memory);
    argument->part = (struct extent){part.start, part.end};
    argument->array = (struct extent){part.array_start, part.array_end};
    argument->at[digest->when == MOMENT_AFTER].array = part.array;
    if (digest->when == MOMENT_AFTER) {
        argument->changes = part.changes;
        argument->part_flags = (uint8_t)part.flags;
    }
}

static void add_digest(const struct traced_run *traced, const struct event *event)
{
    struct digest_event digest;

    event_decode(event, &digest);

    struct run_launch *launch = launch_with_id(traced, digest.launch);

    if (!launch || (!(digest.flags & DIGEST_HASHED) && digest.result == SNAPSHOT_TAKEN))
        return;

    struct run_argument *argument = argument_for(launch, digest.argument);

    if (digest.when == MOMENT_BEFORE) {
        launch->may_reach_further |= (digest.flags & DIGEST_POINTERS) != 0;
    } else {
        argument->changed = (struct extent){digest.changed_start, digest.changed_end};
        argument->clean = (struct extent){digest.clean_start, digest.clean_end};
        argument->zeroed = digest.zeroed;
    }
    argument->at[digest.when == MOMENT_AFTER] = (struct run_contents){
        .digest = digest.digest,
        .masked = digest.masked,
        .flags = (uint8_t)digest.flags,
        .result = (uint8_t)digest.result,
        .present = true,
        .clean = (digest.flags & DIGEST_MASKED) && digest.masked == digest.digest};
    if (digest.part.size >= sizeof(struct digest_part))
        take_part(argument, event, &digest);
    /* Other reasons concern one moment, and a later launch shows what that has missed. */
    traced->run->lacks_results |= digest.result == SNAPSHOT_TOO_LARGE ||
                                  digest.result == SNAPSHOT_IN_GRAPH ||
                                  digest.result == SNAPSHOT_NO_LAYOUT;
}

static uint64_t buffer_key(uint64_t memory, uint64_t view_offset)
{
    return hash_number(hash_number(HASH_START, memory), view_offset);
}

/*
 * Draws the conclusions from a launch's digests. It passes `clean` on: from before the launch to
 * after it, and from there to the next launch that finds the buffer unchanged.
 */
static void conclude_launch(struct traced_run *traced, struct run_launch *launch)
{
    traced->hides_uses |= launch->may_reach_further;
    for (size_t i = 0; i < launch->count; i++) {
        struct run_argument *argument = &launch->arguments[i];
        struct run_contents *before = &argument->at[0], *after = &argument->at[1];
        uint64_t key = buffer_key(argument->memory, run_argument_range(argument).start);
        uintptr_t earlier = (uintptr_t)map_get(&traced->left, key);

        if (argument->kind != ARGUMENT_MEMORY)
            continue;
        before->clean |= earlier && (before->flags & DIGEST_HASHED) && earlier == before->digest;
        after->clean |= before->clean && (after->flags & DIGEST_HASHED);
        if (after->clean && argument->memory)
            map_set(&traced->left, key, (void *)(uintptr_t)after->digest);
        argument->is_exposed |= ((before->flags | after->flags) & DIGEST_GUESSED) != 0;
        traced->hides_uses |= !argument->memory;
        argument->was_output = map_get(&traced->outputs, argument->memory) != NULL;
        if (argument->writable && argument->memory)
            map_set(&traced->outputs, argument->memory, traced);
    }
}

static struct run_range range_of(const struct event *event, int64_t memory, uint64_t offset,
                                 uint64_t bytes)
{
    if (memory < 0)
        return (struct run_range){0};
    return (struct run_range){.memory = run_memory(event->owner.process, (uint64_t)memory),
                              .start = offset,
                              .end = offset + bytes};
}

static void keep_transfer(struct traced_run *traced, struct run_transfer transfer)
{
    transfer.position = traced->run->launches.count;
    records_add(&traced->run->transfers, (struct span){.data = &transfer, .size = sizeof transfer});
}

/* Of what the host sent or got; 0 if there is none. */
static uint64_t hash_of_transfer(const struct operation *operation)
{
    const struct event *hashed = operation_part(operation, &fingerprint_schema);
    struct digest_event digest;

    if (hashed)
        return named_number(hashed, "hash");
    return operation_digest(operation, operation->id, 0, MOMENT_AFTER, &digest) ||
                   operation_digest(operation, operation->id, 0, MOMENT_BEFORE, &digest)
               ? digest.digest
               : 0;
}

static void add_transfer(struct traced_run *traced, const struct operation *operation,
                         const struct event *event)
{
    struct transfer_event moved;

    event_decode(event, &moved);

    struct run_transfer transfer = {
        .source = range_of(event, moved.source, moved.source_offset, moved.source_extent),
        .target = range_of(event, moved.target, moved.target_offset, moved.target_extent),
        .hash = hash_of_transfer(operation),
        .site = moved.site,
        .is_fill = moved.direction == DIRECTION_FILL,
        .has_gaps = moved.target_extent != moved.bytes || moved.direction == DIRECTION_UNMAP};
    uint64_t mapped = (moved.direction == DIRECTION_MAP ? transfer.source : transfer.target).memory;
    uintptr_t marks = marks_of(traced, mapped);

    traced->hides_uses |= moved.source == OBJECT_UNKNOWN || moved.target == OBJECT_UNKNOWN;
    if (moved.direction == DIRECTION_MAP && mapped)
        map_set(&traced->memories, mapped, (void *)(marks + MARK_MAPPING));
    else if (moved.direction == DIRECTION_UNMAP && marks >= MARK_MAPPING)
        map_set(&traced->memories, mapped, (void *)(marks - MARK_MAPPING));
    if (transfer.source.memory || transfer.target.memory)
        keep_transfer(traced, transfer);
}

static void add_allocation(struct traced_run *traced, const struct operation *operation,
                           const struct event *event)
{
    const struct event *hashed = operation_part(operation, &fingerprint_schema);
    struct allocate_event made;

    event_decode(event, &made);

    bool is_part = made.parent >= 0;
    struct run_range range = range_of(event, is_part ? made.parent : made.memory, 0, made.bytes);
    uintptr_t mark = is_part                                   ? MARK_HAS_PARTS
                     : (made.flags & MEMORY_USES_HOST_POINTER) ? MARK_IN_HOST_MEMORY
                                                               : 0;

    /* What is read through an image of a buffer is not followed back to the buffer. */
    traced->hides_uses |= is_part && made.kind == MEMORY_IMAGE;
    if (mark)
        map_set(&traced->memories, range.memory, (void *)(marks_of(traced, range.memory) | mark));
    if (!is_part && range.memory && (made.flags & MEMORY_COPIES_HOST_POINTER))
        keep_transfer(traced,
                      (struct run_transfer){.target = range,
                                            .hash = hashed ? named_number(hashed, "hash") : 0,
                                            .site = made.site});
}

static void add_release(struct traced_run *traced, const struct event *event)
{
    struct release_event released;

    event_decode(event, &released);

    struct run_range range = range_of(event, released.memory, 0, UINT64_MAX);

    if (!range.memory || (marks_of(traced, range.memory) & MARK_HAS_PARTS))
        return;
    keep_transfer(traced, (struct run_transfer){.target = range, .is_release = true});
    map_set(&traced->memories, range.memory, NULL);
    map_set(&traced->outputs, range.memory, NULL);
    map_set(&traced->left, buffer_key(range.memory, 0), NULL);
}

static void add_part(struct traced_run *traced, const struct operation *operation,
                     const struct event *event)
{
    if (event_is(event, &digest_schema)) {
        add_digest(traced, event);
    } else if (event_is(event, &transfer_schema) && !operation->is_covered) {
        add_transfer(traced, operation, event);
    } else if (event_is(event, &command_schema)) {
        struct command_event command;

        event_decode(event, &command);
        traced->hides_uses |= command.kind == COMMAND_OTHER || command.kind == COMMAND_BATCH;
        traced->run->has_batches |= command.kind == COMMAND_BATCH;
    } else if (event_is(event, &allocate_schema)) {
        add_allocation(traced, operation, event);
    } else if (event_is(event, &release_schema)) {
        add_release(traced, event);
    }
    address_book_feed(&traced->addresses, event);
}

static void free_open(void *open)
{
    run_launch_free_parts(&((struct open_launch *)open)->launch);
    free(open);
}

/* If the operation was cut short, its launches stay open, and are revised at the end. */
static void store_launches(struct traced_run *traced, const struct operation *operation)
{
    for (const struct part *part = operation->parts; part; part = part->next) {
        if (!event_is(&part->event, &launch_schema))
            continue;

        uint64_t id = named_number(&part->event, "command");
        struct open_launch *open = map_get(&traced->open, id);

        if (!open)
            continue;
        conclude_launch(traced, &open->launch);
        open->index = traced->run->launches.count;
        run_add_launch(traced->run, &open->launch);
        if (!operation->cut_short) {
            free_open(open);
            map_set(&traced->open, id, NULL);
        }
    }
}

static void add_operation(void *state, struct reader *reader, const struct operation *operation)
{
    struct traced_run *traced = state;
    struct run_launch *cut_short =
        operation->command ? NULL : launch_with_id(traced, operation_end(operation).command);

    /* What is captured into a graph does not run now. */
    if (operation->is_gap || operation->status || (operation->flags & COMMAND_INTO_GRAPH))
        return;
    if (operation_is_operator(operation))
        traced_run_add_operator(traced, &reader->catalog, operation);
    if (cut_short && operation->complete)
        set_end(cut_short, operation->complete);
    for (const struct part *part = operation->parts; part; part = part->next) {
        if (event_is(&part->event, &launch_schema))
            begin_launch(traced, &reader->catalog, operation, &part->event);
        else
            add_part(traced, operation, &part->event);
    }
    store_launches(traced, operation);
}

static void note_code(void *state, struct reader *reader, const struct event *event)
{
    struct traced_run *traced = state;

    (void)reader;
    if (event_is(event, &program_schema)) {
        struct program_event program;

        event_decode(event, &program);
        if (strcmp(span_string(program.origin), "source") == 0)
            map_set(&traced->sources, program.hash, traced);
    } else if (event_is(event, &signature_schema)) {
        struct signature_event signature;

        event_decode(event, &signature);
        map_set(&traced->compiled, signature.signature,
                map_get(&traced->sources, signature.program));
    }
}

static void finish(void *state, struct reader *reader)
{
    struct traced_run *traced = state;
    struct compared_run *run = traced->run;
    struct device_event device;

    map_for_each (slot, &traced->open) {
        struct open_launch *open = slot->value;

        conclude_launch(traced, &open->launch);
        run_revise_launch(run, open->index, &open->launch);
    }
    map_free(&traced->left, NULL);
    for (size_t i = 0; catalog_decode_next(&reader->catalog, &device_schema, &i, &device);)
        if (!device.ignored)
            run_add_device(run, span_string(device.name), span_string(device.platform),
                           span_string(device.driver));
    run->sites = &reader->sites;
    run->selection = reader->catalog.recorded;
    run->lacks_start =
        (reader->lacks & LACKS_HISTORY) && reader->catalog.recorded.on_full == ON_FULL_OVERWRITE;
    run->begins_anywhere = reader->catalog.recorded.attached;
    run->has_all_commands = !traced->leaves_out_launches && !reader->lacks;
    run->shows_all_uses = run->has_all_commands && !traced->hides_uses;
}

static void free_state(void *state)
{
    struct traced_run *traced = state;

    map_free(&traced->open, free_open);
    map_free(&traced->memories, NULL);
    map_free(&traced->left, NULL);
    map_free(&traced->outputs, NULL);
    map_free(&traced->sources, NULL);
    map_free(&traced->compiled, NULL);
    operator_call_free(&traced->operator_call);
    address_book_free(&traced->addresses);
}

const struct analysis traced_run_analysis = {
    .state_size = sizeof(struct traced_run),
    .order_window = JOINER_KEEP_ORDER,
    .event = note_code,
    .operation = add_operation,
    .finish = finish,
    .free = free_state,
};

/*
 * A masked digest from after a launch leaves out each scalar that kept its value. Where a kernel
 * writes what the fresh memory happened to hold in one run, equal results have different masked
 * digests. That is common with bytes and small integers, and with memory that held the results of
 * an earlier step. If a kernel updates floats in place, it has more likely read the fresh memory.
 */
static bool masks_may_differ_by_chance(const struct run_argument *a, const struct run_argument *b)
{
    return !scalar_is_real(a->element.scalar) || a->element.scalar != b->element.scalar ||
           !(a->is_updated || b->is_updated);
}

/* Whether a leftover of `b`'s fresh memory cannot lie where the launch changed `a`. */
static bool changes_only_clean_bytes(const struct run_argument *a, const struct run_argument *b)
{
    return b->clean.end && (!a->changed.end ||
                            (b->clean.start <= a->changed.start && a->changed.end <= b->clean.end));
}

/* The same garbage before both launches cannot make their results differ. */
static bool started_equal(const struct run_argument *a, const struct run_argument *b)
{
    return (a->at[0].flags & b->at[0].flags & DIGEST_HASHED) && a->at[0].digest == b->at[0].digest;
}

static enum contents_match compare_all_bytes(const struct run_argument *a,
                                             const struct run_argument *b, enum moment when)
{
    const struct run_contents *first = &a->at[when == MOMENT_AFTER],
                              *second = &b->at[when == MOMENT_AFTER];
    unsigned both = first->flags & second->flags, either = first->flags | second->flags;
    enum contents_match differ = either & DIGEST_GUESSED ? CONTENTS_MAY_DIFFER : CONTENTS_DIFFER;

    if (!(both & DIGEST_HASHED))
        return CONTENTS_UNREAD;
    if (first->digest == second->digest)
        return CONTENTS_EQUAL;
    if (first->may_be_undefined || second->may_be_undefined)
        return CONTENTS_EQUAL_WHERE_WRITTEN;
    if (a->has_padding != b->has_padding)
        return CONTENTS_INCOMPARABLE;
    if ((first->clean && second->clean) || (when == MOMENT_AFTER && started_equal(a, b)))
        return differ;
    if (!(both & DIGEST_MASKED))
        return CONTENTS_MAY_DIFFER;
    /* Masked digests do not show that one launch cleared an earlier result, and the other did not.
     */
    if (first->masked == second->masked)
        return when == MOMENT_AFTER && b->was_output && a->zeroed != b->zeroed
                   ? CONTENTS_INCOMPARABLE
                   : CONTENTS_EQUAL_WHERE_WRITTEN;
    if (when == MOMENT_BEFORE || (changes_only_clean_bytes(a, b) && changes_only_clean_bytes(b, a)))
        return differ;
    return masks_may_differ_by_chance(a, b) ? CONTENTS_INCOMPARABLE : CONTENTS_MAY_DIFFER;
}

static bool are_alike(struct extent a, struct extent b)
{
    return a.start == b.start && a.end == b.end;
}

/* For parts of a pool whose digests give `match`: that may be due to their neighbours alone. */
static enum contents_match compare_arrays(const struct run_argument *a,
                                          const struct run_argument *b, enum moment when,
                                          enum contents_match match)
{
    size_t slot = when == MOMENT_AFTER;
    bool arrays_agree = are_alike(a->array, b->array) && a->at[slot].array == b->at[slot].array;

    if (when == MOMENT_BEFORE)
        return arrays_agree ? CONTENTS_EQUAL_IN_ARRAY : match;
    if ((a->part_flags & b->part_flags & PART_HAS_CHANGES) && a->changes == b->changes)
        return CONTENTS_EQUAL_WHERE_CHANGED;
    if (!arrays_agree)
        return match;
    if (run_argument_kept_to_array(a) && run_argument_kept_to_array(b))
        return a->zeroed == b->zeroed ? CONTENTS_EQUAL_WHERE_CHANGED : CONTENTS_INCOMPARABLE;
    /* What changed outside the array may be the work of a launch that ran at the same time. */
    return (a->part_flags | b->part_flags) & PART_HAS_NEIGHBOURS ? CONTENTS_INCOMPARABLE : match;
}

enum contents_match compare_digests(void *context, const struct run_argument *a,
                                    const struct run_argument *b, enum moment when,
                                    struct mismatch *mismatch)
{
    enum contents_match match = compare_all_bytes(a, b, when);

    (void)context;
    (void)mismatch;
    return match >= CONTENTS_INCOMPARABLE && a->part.end && are_alike(a->part, b->part)
               ? compare_arrays(a, b, when, match)
               : match;
}
