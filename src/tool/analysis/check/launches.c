// SPDX-License-Identifier: MIT
/* What a launch does to its arguments, by its kernel's source, their flags and their digests. */
#include "shared/events/indexing.h"
#include "tool/analysis/check/accesses.h"
#include "tool/reader/arguments.h"
#include "util/text.h"

#define MAX_NUMBERS 32

struct judged_launch {
    struct accesses *accesses;
    const struct operation *operation;
    const struct launch_event *event;
    const struct kernel_signature *signature; /* or NULL */
    const struct text *indexing;              /* or NULL */
    const struct mention *by;
    struct grid grid;
    size_t outputs;                /* how many of its buffers it may write */
    uint64_t numbers[MAX_NUMBERS]; /* its first integer arguments */
    size_t number_count;
};

struct judged_argument {
    const struct parameter *parameter;
    const char *name; /* NULL unless the signature has it */
    const struct buffer *buffer;
    uint64_t flags;
    uint64_t offset, bytes; /* in `buffer` */
    uint64_t unit;          /* the size of an element, or 1 */
    enum indexing indexing;
    struct contents before, after;
};

static uint64_t times(uint64_t a, uint64_t b)
{
    return __builtin_mul_overflow(a, b, &a) ? UINT64_MAX : a;
}

/* The work-items in one dimension that have work. In the last group, that may be only one. */
static uint64_t busy_items(const struct grid *grid, size_t axis)
{
    uint64_t local = grid->local[axis], global = grid->global[axis];

    return max_u64(local && local < global ? global - (local - 1) : global, 1);
}

/* The bytes touched at one element for each work-item. */
static uint64_t likely_bytes(const struct grid *grid, uint64_t unit)
{
    for (size_t axis = 0; axis < grid->dimensions; axis++)
        unit = times(unit, busy_items(grid, axis));
    return unit;
}

/* The bytes of `count` elements from the launch's global offset on, as far as the argument goes. */
static struct extent elements_of(const struct judged_launch *launch,
                                 const struct judged_argument *argument, uint64_t count)
{
    uint64_t start = min_u64(times(launch->grid.offset[0], argument->unit), argument->bytes);

    return buffer_access(argument->buffer, argument->offset + start,
                         min_u64(times(count, argument->unit), argument->bytes - start))
        .bytes;
}

/* Whether a number could tell the kernel where to begin, and none says that it is to do all. */
static bool may_be_steered(const struct judged_launch *launch, uint64_t elements)
{
    bool has_index = launch->grid.offset[1] || launch->grid.offset[2];

    for (size_t i = 0; i < launch->number_count; i++) {
        if (launch->numbers[i] == elements)
            return false;
        has_index |= launch->numbers[i] < elements;
    }
    return has_index;
}

static bool has_number_within(const struct judged_launch *launch, uint64_t least, uint64_t most)
{
    for (size_t i = 0; i < launch->number_count; i++)
        if (least <= launch->numbers[i] && launch->numbers[i] <= most)
            return true;
    return false;
}

static struct guessed_reach guess_of(const struct judged_launch *launch,
                                     const struct judged_argument *argument)
{
    const struct grid *grid = &launch->grid;
    enum parameter_access access = argument->parameter->access;
    uint64_t hash = hash_bytes(HASH_START, grid->offset, sizeof grid->offset);
    /* The `n` of a test `i < n` that turns away only work-items of the last group. */
    bool has_bound = has_number_within(launch, grid->offset[0] + busy_items(grid, 0),
                                       grid->offset[0] + grid->global[0]);

    hash = hash_bytes(hash, launch->numbers, launch->number_count * sizeof *launch->numbers);
    return (struct guessed_reach){.is_guess =
                                      argument->indexing == INDEXING_UNKNOWN
                                          ? !argument->buffer->is_block
                                          : argument->indexing == INDEXING_SOME_ITEMS && !has_bound,
                                  .only_stores = access == ACCESS_WRITE,
                                  .updates = access == ACCESS_READ_WRITE,
                                  .steering = (uint32_t)(hash ^ hash >> 32)};
}

/*
 * Sets `bytes`, `core` and the need of a read. A pointer does not say where its array ends, and
 * streams often work on slices of one allocation, so it reaches one element for each work-item.
 */
static struct access reach_of(const struct judged_launch *launch,
                              const struct judged_argument *argument)
{
    const struct buffer *buffer = argument->buffer;
    struct access access = buffer_access(buffer, argument->offset, argument->bytes);
    uint64_t likely = likely_bytes(&launch->grid, argument->unit);

    access.needs = 1;
    access.guess = guess_of(launch, argument);
    if (argument->indexing != INDEXING_UNKNOWN) {
        access.needs_surely = argument->indexing == INDEXING_EVERY_ITEM;
        access.bytes = access.core = elements_of(launch, argument, launch->grid.global[0]);
        if (!access.needs_surely)
            access.core = elements_of(launch, argument, busy_items(&launch->grid, 0));
        /* One element, in a launch of many work-items, is a dummy that the kernel is told to skip.
         */
        bool is_dummy =
            !access.needs_surely && argument->bytes <= argument->unit && likely > argument->unit;

        access.needs = is_dummy ? 0 : access.core.end - access.core.start;
    } else if (memory_has_address(buffer->kind) && !buffer->is_block) {
        access.bytes = access.core =
            buffer_access(buffer, argument->offset, min_u64(argument->bytes, likely)).bytes;
        if (likely > argument->bytes || likely < argument->bytes / 2)
            access.core.end = min_u64(access.core.end, access.core.start + 1);
    } else if (likely < argument->bytes) {
        bool is_steered = may_be_steered(launch, argument->bytes / argument->unit);

        if (!is_steered && !buffer->is_block && buffer->kind != MEMORY_IMAGE)
            access.core = elements_of(launch, argument, likely / argument->unit);
        else if (is_steered || launch->grid.offset[0])
            access.core = (struct extent){0};
    }
    /* What is updated in place is seldom a small table, so each work-item probably needs its own.
     */
    if (argument->indexing == INDEXING_UNKNOWN && access.guess.updates &&
        argument->parameter->habits.first_read == FIRST_READ_SURELY)
        access.needs = max_u64(min_u64(likely, access.core.end - access.core.start), 1);
    return access;
}

static void report(const struct judged_launch *launch, const struct judged_argument *argument,
                   struct flaw flaw)
{
    struct access whole = buffer_access(argument->buffer, argument->offset, argument->bytes);

    flaw.commands[0] = argument->buffer->made_by;
    flaw.commands[1] = *launch->by;
    flaw.commands[1].argument = argument->name;
    flaw.memory = whole.memory;
    flaw.bytes = whole.bytes;
    buffers_report(launch->accesses->buffers, flaw, whole.named);
}

static bool is_changed(const struct judged_argument *argument)
{
    return argument->before.hash && argument->after.hash &&
           argument->before.hash != argument->after.hash;
}

static bool is_unchanged(const struct judged_argument *argument)
{
    return argument->before.hash && argument->before.hash == argument->after.hash;
}

static bool surely_reads_first(const struct judged_argument *argument)
{
    enum first_read first_read = argument->parameter->habits.first_read;

    return first_read == FIRST_READ_IF_USED ? is_changed(argument)
                                            : first_read == FIRST_READ_SURELY;
}

/* Whether all of the kernel's reads may have been passed over, as in a loop without rounds. */
static bool may_skip_reads(const struct judged_launch *launch,
                           const struct judged_argument *argument)
{
    const struct parameter *parameter = argument->parameter;

    /* A kernel that updates a buffer where the data says so, as with a counter, is there to do it.
     */
    if (parameter->habits.reads_if == READS_IF_DATA)
        return parameter->access == ACCESS_READ;
    return parameter->habits.reads_if == READS_IF_ARGUMENT && has_number_within(launch, 0, 0) &&
           !is_changed(argument);
}

static bool surely_writes(const struct judged_argument *argument)
{
    const struct parameter *parameter = argument->parameter;

    /* A kernel that reads a buffer often writes it only on request, as when it works in place. */
    if (parameter_may_read(parameter))
        return is_changed(argument) || parameter->habits.surely_writes;
    return !is_unchanged(argument) || argument->indexing == INDEXING_EVERY_ITEM;
}

static void judge_flags(const struct judged_launch *launch, const struct judged_argument *argument)
{
    const struct parameter *parameter = argument->parameter;
    bool is_known = parameter->access != ACCESS_UNKNOWN;

    if ((argument->flags & MEMORY_READ_ONLY) && parameter_may_write(parameter) &&
        (is_known || is_changed(argument)))
        report(launch, argument,
               (struct flaw){.cause = CAUSE_WRITES_READ_ONLY,
                             .doubt = is_changed(argument) ? DOUBT_NONE : DOUBT_SOURCE,
                             .is_hint = !surely_writes(argument)});
    /* A kernel that may read its output often does so only on request, as in y = a x + b y. */
    if ((argument->flags & MEMORY_WRITE_ONLY) &&
        (is_known ? parameter_may_read(parameter) : parameter->role == ROLE_INPUT))
        report(launch, argument,
               (struct flaw){.cause = CAUSE_READS_WRITE_ONLY,
                             .doubt = DOUBT_SOURCE,
                             .is_hint = parameter_may_write(parameter) &&
                                        !surely_reads_first(argument) &&
                                        argument->indexing != INDEXING_EVERY_ITEM});
}

static void judge_size(const struct judged_launch *launch, const struct judged_argument *argument)
{
    const struct buffer *buffer = argument->buffer;
    uint64_t size = argument->parameter->layout.size;
    uint64_t items = launch->grid.offset[0] + launch->grid.global[0];
    bool overruns =
        argument->indexing == INDEXING_EVERY_ITEM && times(items, argument->unit) > argument->bytes;
    bool is_all = buffer->kind == MEMORY_BUFFER && argument->bytes == buffer->bytes;

    /* Bytes that are cast to a struct may hold other things too. */
    if (size && argument->parameter->typing == TYPING_DECLARED && argument->bytes % size &&
        (is_all || overruns)) {
        bool is_sure = overruns || buffer->is_host_sized || argument->bytes < size;

        report(launch, argument,
               (struct flaw){.cause = CAUSE_STRUCT_SIZE,
                             .doubt = overruns ? DOUBT_NONE : DOUBT_SPARE_BYTES,
                             .is_hint = !is_sure,
                             .numbers = {argument->bytes, size}});
    } else if (overruns) {
        report(launch, argument,
               (struct flaw){.cause = CAUSE_PAST_END,
                             .numbers = {items, argument->bytes / argument->unit}});
    }
}

/* Sets whether the access writes, and how sure that is. */
static void set_direction(const struct judged_launch *launch,
                          const struct judged_argument *argument, struct access *access)
{
    const struct parameter *parameter = argument->parameter;

    access->doubt = DOUBT_EXTENT;
    access->writes = parameter_may_write(parameter);
    if (parameter->access == ACCESS_ATOMIC)
        access->atomic = parameter->habits.first_read ? ATOMIC_UPDATES : ATOMIC_STORES;
    if (!access->writes || parameter->access != ACCESS_UNKNOWN || is_changed(argument) ||
        (argument->flags & MEMORY_WRITE_ONLY))
        return;
    if ((argument->flags & MEMORY_READ_ONLY) || is_unchanged(argument)) {
        access->writes = false;
        /* It may be an output that was given the bytes which it had already. */
        access->needs = argument->flags & MEMORY_READ_ONLY ? access->needs : 0;
        return;
    }
    access->doubt = DOUBT_DIRECTION;
    /* A kernel writes something. */
    access->may_only_read = launch->outputs > 1 || launch->event->pointers.size;
}

static void add_argument(const struct judged_launch *launch, const struct judged_argument *argument)
{
    const struct buffer *buffer = argument->buffer;
    struct access whole = buffer_access(buffer, argument->offset, argument->bytes);
    struct access access = reach_of(launch, argument);

    judge_flags(launch, argument);
    judge_size(launch, argument);
    set_direction(launch, argument, &access);
    access.argument = argument->name;
    if (access.writes && argument->parameter->habits.first_read == FIRST_READ_NONE)
        access.needs = 0;
    access.may_not_read = access.writes && (!surely_reads_first(argument) ||
                                            (is_unchanged(argument) && !access.needs_surely));
    access.may_not_read |= may_skip_reads(launch, argument);
    access.keeps_contents = is_unchanged(argument);
    access.digested = whole.bytes;
    access.before = argument->before;
    access.after = argument->after;
    accesses_add(launch->accesses, &access);
    if (!parameter_may_write(argument->parameter) || argument->indexing != INDEXING_UNKNOWN ||
        (access.writes && !memory_has_address(buffer->kind)))
        return;
    /* Whatever it could have written counts as written; through a pointer, the whole allocation. */
    if (memory_has_address(buffer->kind))
        whole =
            buffer_access(buffer, 0, max_u64(buffer->bytes, argument->offset + argument->bytes));
    whole.kind = FILLS;
    whole.writes = true;
    whole.keeps_contents = access.keeps_contents;
    accesses_add(launch->accesses, &whole);
}

static struct contents contents_of(const struct judged_launch *launch,
                                   const struct launch_argument *given, enum moment when)
{
    const struct parameter *parameter = &given->parameter;
    struct digest_event digest;

    if (!operation_digest(launch->operation, launch->event->command, given->index, when, &digest) ||
        !(digest.flags & DIGEST_HASHED))
        return (struct contents){0};

    bool is_plain = !parameter->layout.size &&
                    parameter->element.lanes == parameter->element.stride &&
                    !(digest.flags & DIGEST_POINTERS);

    return (struct contents){
        .hash = digest.digest,
        .view = is_plain ? 0 : hash_number(launch->event->signature, given->index + 1)};
}

/* The size of what the kernel indexes, or 0 if that is not known. */
static uint64_t declared_size(const struct parameter *parameter)
{
    if (parameter->typing != TYPING_DECLARED && parameter->typing != TYPING_PLAIN_BYTES)
        return 0;
    return parameter->element.scalar == SCALAR_UNKNOWN ? parameter->layout.size
                                                       : element_size(parameter->element);
}

static struct judged_argument describe(const struct judged_launch *launch,
                                       const struct launch_argument *given)
{
    struct buffers *buffers = launch->accesses->buffers;
    const struct object_argument *object = &given->object;
    const struct parameter *parameter = &given->parameter;
    struct buffer *buffer = buffers_get(buffers, object->object);
    const struct buffer *block =
        object->is_part ? buffers_block(buffers, object->object, object->offset + object->bytes)
                        : NULL;
    struct judged_argument argument = {
        .parameter = parameter,
        .name =
            launch->signature && given->index < launch->signature->count ? parameter->name : NULL,
        .buffer = buffer,
        .flags = buffer->flags,
        .offset = object->offset,
        .bytes = object->bytes,
        .unit = parameter->element.scalar != SCALAR_UNKNOWN ? element_size(parameter->element)
                                                            : max_u64(parameter->layout.size, 1),
        .before = contents_of(launch, given, MOMENT_BEFORE),
        .after = contents_of(launch, given, MOMENT_AFTER)};

    buffer->is_used = true;
    if (block && block->offset <= argument.offset) {
        argument.buffer = block;
        argument.offset -= block->offset;
    }
    if (launch->indexing && given->index < launch->indexing->length &&
        declared_size(parameter) == argument.unit && object->kind != MEMORY_IMAGE)
        argument.indexing = (enum indexing)launch->indexing->data[given->index];
    return argument;
}

static bool is_touched(const struct launch_argument *argument)
{
    return argument->kind == ARGUMENT_MEMORY && argument->object.object >= 0 &&
           argument->object.kind != MEMORY_PIPE && argument->parameter.access != ACCESS_NONE;
}

static void survey(struct judged_launch *launch, const struct launch_argument *argument)
{
    size_t size = argument->data.size;

    launch->outputs += is_touched(argument) && parameter_may_write(&argument->parameter);
    if (argument->kind == ARGUMENT_BYTES && (size == 4 || size == 8) &&
        !scalar_is_real(argument->parameter.element.scalar) && launch->number_count < MAX_NUMBERS)
        launch->numbers[launch->number_count++] = load_unsigned(argument->data.data, size);
}

static void add_inner_pointers(struct accesses *accesses, struct span pointers)
{
    struct inner_pointer pointer;

    for (size_t at = 0; at + sizeof pointer <= pointers.size; at += sizeof pointer) {
        memcpy(&pointer, (const char *)pointers.data + at, sizeof pointer);
        if (pointer.object < 0)
            continue;

        const struct buffer *buffer = buffers_get(accesses->buffers, pointer.object);
        struct access first = buffer_access(buffer, pointer.offset, 1);
        struct access all = buffer_access(buffer, 0, max_u64(buffer->bytes, pointer.offset + 1));

        first.doubt = DOUBT_DIRECTION;
        first.argument = INDIRECT_NAME;
        first.writes = first.may_only_read = all.writes = true;
        all.kind = FILLS;
        accesses_add(accesses, &first);
        accesses_add(accesses, &all);
    }
}

bool accesses_add_launch(struct accesses *accesses, const struct operation *operation,
                         const struct launch_event *event, const struct mention *by)
{
    static const struct settings nothing_asked;
    struct display display = {.asked = &nothing_asked, .catalog = accesses->catalog};
    struct judged_launch launch = {.accesses = accesses,
                                   .operation = operation,
                                   .event = event,
                                   .signature =
                                       catalog_signature(accesses->catalog, event->signature),
                                   .indexing = map_get(accesses->indexing, event->signature),
                                   .by = by,
                                   .grid = launch_grid(event)};

    for (struct launch_argument given = {0}; launch_next_argument(&display, event, &given);)
        survey(&launch, &given);
    for (struct launch_argument given = {0}; launch_next_argument(&display, event, &given);) {
        if (is_touched(&given)) {
            struct judged_argument argument = describe(&launch, &given);

            add_argument(&launch, &argument);
        }
    }
    add_inner_pointers(accesses, event->pointers);
    return event->arguments.size || !api_of_command(event->flags)->rules.may_hide_arguments;
}
