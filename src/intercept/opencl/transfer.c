// SPDX-License-Identifier: MIT
/* Reads, writes, copies, fills and maps: which bytes they touch, and their first values. */
#include "intercept/opencl/command.h"

#include <inttypes.h>

/* One end of a transfer: a handle or an address, and then an offset or an origin. */
struct side {
    cl_mem handle;
    const void *address;
    uint64_t offset;
    const size_t *origin;
    uint64_t row_pitch, slice_pitch;
    /* Filled in by locate(): */
    struct memory *memory;
    uint64_t extent;
    bool out_of_range;
};

struct transfer {
    enum direction direction;
    struct side source, target;
    uint64_t bytes;       /* unless there is a region */
    const size_t *region; /* in pixels if either side is an image, and otherwise in bytes */
    bool without_values;
};

static bool is_image(const struct side *side)
{
    return side->memory && side->memory->kind == MEMORY_IMAGE;
}

static void identify(struct side *side)
{
    struct range range;

    if (side->handle) {
        side->memory = object_live_state(KIND_MEMORY, side->handle);
    } else if (side->address && ranges_find(&shared_allocations, side->address, &range)) {
        side->memory = range.memory;
        side->offset = (uint64_t)((const char *)side->address - range.start);
    }
}

/* An image is taken to be laid out without gaps, so that its parts have byte ranges too. */
static void locate(struct side *side, const struct transfer *transfer)
{
    const size_t *origin = side->origin, *region = transfer->region;

    side->extent = transfer->bytes;
    if (origin && region && transfer->bytes) {
        uint64_t unit = is_image(side) ? side->memory->pixel_bytes : 1;
        uint64_t row = side->row_pitch ? side->row_pitch : region[0];
        uint64_t slice = side->slice_pitch ? side->slice_pitch : row * region[1];

        for (int axis = 0; is_image(side) && axis < 3; axis++)
            side->out_of_range |= region[axis] > side->memory->pixels[axis] ||
                                  origin[axis] > side->memory->pixels[axis] - region[axis];
        if (is_image(side)) {
            row = unit * side->memory->pixels[0];
            slice = row * side->memory->pixels[1];
        }
        side->row_pitch = row;
        side->slice_pitch = slice;
        side->offset = origin[0] * unit + origin[1] * row + origin[2] * slice;
        side->extent = region[0] * unit + (region[1] - 1) * row + (region[2] - 1) * slice;
    }
    if (side->memory)
        side->out_of_range |=
            side->extent > side->memory->bytes || side->offset > side->memory->bytes - side->extent;
}

static void measure(struct transfer *transfer)
{
    struct side *source = &transfer->source, *target = &transfer->target;
    const size_t *region = transfer->region;

    identify(source);
    identify(target);
    if (region) {
        const struct side *image = is_image(source) ? source : is_image(target) ? target : NULL;

        transfer->bytes =
            region[0] * region[1] * region[2] * (image ? image->memory->pixel_bytes : 1);
    }
    locate(source, transfer);
    locate(target, transfer);
}

static void warn_if_out_of_range(const struct command *command, const struct side *side)
{
    if (side->out_of_range)
        session_warn((int64_t)command->id,
                     "%s is out of range: %" PRIu64 " bytes at offset %" PRIu64 " of %s #%" PRId64
                     ", which has %" PRIu64 "%s%s",
                     command->call->function->name, side->extent, side->offset,
                     is_image(side) ? "image" : "buffer", side->memory->object->number,
                     side->memory->bytes, is_image(side) ? " in " : "", side->memory->shape);
}

static int64_t root_of(const struct side *side)
{
    return side->memory ? side->memory->root : side->handle ? OBJECT_UNKNOWN : OBJECT_NONE;
}

static uint64_t offset_of(const struct side *side)
{
    return side->offset + (side->memory ? side->memory->root_offset : (uintptr_t)side->address);
}

static uint8_t kind_of(const struct side *side)
{
    return (uint8_t)(side->memory   ? side->memory->kind
                     : side->handle ? MEMORY_BUFFER
                                    : MEMORY_HOST);
}

/* NULL if there is none. A copy between two unknown addresses may be on the device. */
static const struct side *host_side(const struct transfer *transfer)
{
    const struct side *side = transfer->direction == DIRECTION_WRITE  ? &transfer->source
                              : transfer->direction == DIRECTION_READ ? &transfer->target
                                                                      : NULL;

    return side && side->address && !side->memory ? side : NULL;
}

static enum host_memory host_memory_of(const struct transfer *transfer)
{
    const struct side *host = host_side(transfer);
    struct range range;

    if (!host)
        return HOST_NONE;
    return ranges_find(&mappings, host->address, &range) ? HOST_MAPPED : HOST_PAGEABLE;
}

/* The host's memory is safe to read only around a call that blocks; otherwise ask the device. */
static bool has_values_on_host(const struct command *command, const struct transfer *transfer)
{
    /* With two addresses, the one that flyrec does not know could be a device's all the same. */
    bool by_handle = transfer->source.handle || transfer->target.handle;

    return (command->flags & COMMAND_BLOCKING) &&
           (transfer->direction == DIRECTION_MAP || (by_handle && host_side(transfer)));
}

static uint64_t first_row_bytes(const struct transfer *transfer)
{
    const size_t *region = transfer->region;

    return region ? transfer->bytes / (region[1] * region[2]) : transfer->bytes;
}

static void plan_snapshot(struct command *command, const struct transfer *transfer)
{
    bool reads = transfer->direction == DIRECTION_READ || transfer->direction == DIRECTION_MAP;
    const struct side *side = reads ? &transfer->source : &transfer->target;
    struct probe probe = {.memory = side->memory,
                          .offset = side->offset,
                          .bytes = first_row_bytes(transfer),
                          .total = transfer->bytes};

    if (!side->memory || (is_image(side) && (!side->origin || !transfer->region)))
        return;
    if (is_image(side)) {
        memcpy(probe.origin, side->origin, sizeof probe.origin);
        memcpy(probe.region, transfer->region, sizeof probe.region);
    }
    /*
     * Mapped memory may not be read, and a copy in front could not be taken back after a
     * refusal.
     */
    if (transfer->direction != DIRECTION_MAP)
        command->after = snapshot_of_transfer(probe, command->id, MOMENT_AFTER);
    else if (command_may_wait(command))
        command->before = snapshot_of_transfer(probe, command->id, MOMENT_BEFORE);
}

static void record_transfer(const struct command *command, const struct transfer *transfer)
{
    struct transfer_event event = {
        COMMAND_FIELDS_OF(command),
        .bytes = transfer->bytes,
        .source = root_of(&transfer->source),
        .source_offset = offset_of(&transfer->source),
        .source_extent = transfer->source.extent,
        .target = root_of(&transfer->target),
        .target_offset = offset_of(&transfer->target),
        .target_extent = transfer->target.extent,
        .direction = (uint8_t)transfer->direction,
        .host_memory = (uint8_t)host_memory_of(transfer),
        .source_kind = kind_of(&transfer->source),
        .target_kind = kind_of(&transfer->target),
    };

    record_event(&transfer_schema, command->call->start, &event);
}

static void record_host_values(const struct command *command, const struct transfer *transfer)
{
    const struct side *host = host_side(transfer);
    const char *data = (const char *)command->call->result;

    if (host)
        data = (const char *)host->address + host->offset;
    else if (!data)
        data = transfer->source.address;
    record_event(&values_schema, clock_now(),
                 &(struct values_event){
                     .command = command->id,
                     .total = transfer->bytes,
                     .when = MOMENT_AFTER,
                     .data = {data, snapshot_transfer_bytes(first_row_bytes(transfer))},
                 });
}

static void note_written(const struct transfer *transfer)
{
    const struct side *source = &transfer->source, *target = &transfer->target;
    const struct memory *memory = target->memory;
    const size_t *region = transfer->region;

    if (!memory || (transfer->direction == DIRECTION_UNMAP && transfer->without_values))
        return;

    /* A copy of memory that nobody wrote is no better than that. */
    enum writing writing =
        source->memory ? memory_writing(source->memory, source->offset, source->extent) : WRITTEN;

    if (!region || target->extent == transfer->bytes) {
        memory_set_writing(memory, target->offset, transfer->bytes, writing);
        return;
    }
    for (uint64_t row = 0; row < region[1] * region[2]; row++)
        memory_set_writing(memory,
                           target->offset + row % region[1] * target->row_pitch +
                               row / region[1] * target->slice_pitch,
                           first_row_bytes(transfer), writing);
}

static void run(struct call *call, struct transfer *transfer)
{
    struct command command;

    measure(transfer);
    if (transfer->direction == DIRECTION_COPY && !transfer->source.handle &&
        !transfer->target.handle && !transfer->source.memory != !transfer->target.memory)
        transfer->direction = transfer->source.memory ? DIRECTION_READ : DIRECTION_WRITE;
    command_begin(&command, call, *(cl_command_queue *)call->args);

    bool wants_values = call->recorded && session_settings.values && command.queue &&
                        transfer->bytes && !transfer->without_values &&
                        !transfer->source.out_of_range && !transfer->target.out_of_range;
    bool on_host = has_values_on_host(&command, transfer);

    if (call->recorded) {
        if (wants_values && !on_host)
            plan_snapshot(&command, transfer);
        record_transfer(&command, transfer);
        warn_if_out_of_range(&command, &transfer->source);
        warn_if_out_of_range(&command, &transfer->target);
    }
    command_run(&command);
    if (session_inspects && call->status == CL_SUCCESS)
        note_written(transfer);
    if (wants_values && on_host && call->status == CL_SUCCESS)
        record_host_values(&command, transfer);
}

// clang-format off
#define LINEAR(memory, start) {.handle = (memory), .offset = (start)}
#define PIXELS(image, corner) {.handle = (image), .origin = (corner)}
#define AT(pointer) {.address = (pointer)}
#define RECTANGLE(member, value, side, args) \
    {.member = (value), .origin = (args)->side##_origin, \
     .row_pitch = (args)->side##_row_pitch, .slice_pitch = (args)->side##_slice_pitch}

/* Defines the handler of a function from what its arguments mean. */
#define TRANSFER(handler, function, way, from, to, ...) \
    void handler(struct call *call) \
    { \
        const struct function##_args *args = call->args; \
        run(call, &(struct transfer){.direction = DIRECTION_##way, .source = from, .target = to, \
                                     __VA_ARGS__}); \
    }

TRANSFER(on_read_buffer, clEnqueueReadBuffer, READ,
         LINEAR(args->buffer, args->offset), AT(args->ptr), .bytes = args->size)
TRANSFER(on_write_buffer, clEnqueueWriteBuffer, WRITE,
         AT(args->ptr), LINEAR(args->buffer, args->offset), .bytes = args->size)
TRANSFER(on_copy_buffer, clEnqueueCopyBuffer, COPY,
         LINEAR(args->src_buffer, args->src_offset), LINEAR(args->dst_buffer, args->dst_offset),
         .bytes = args->size)
TRANSFER(on_fill_buffer, clEnqueueFillBuffer, FILL,
         AT(NULL), LINEAR(args->buffer, args->offset), .bytes = args->size)

TRANSFER(on_read_rectangle, clEnqueueReadBufferRect, READ,
         RECTANGLE(handle, args->buffer, buffer, args), RECTANGLE(address, args->ptr, host, args),
         .region = args->region)
TRANSFER(on_write_rectangle, clEnqueueWriteBufferRect, WRITE,
         RECTANGLE(address, args->ptr, host, args), RECTANGLE(handle, args->buffer, buffer, args),
         .region = args->region)
TRANSFER(on_copy_rectangle, clEnqueueCopyBufferRect, COPY,
         RECTANGLE(handle, args->src_buffer, src, args),
         RECTANGLE(handle, args->dst_buffer, dst, args), .region = args->region)

TRANSFER(on_read_image, clEnqueueReadImage, READ,
         PIXELS(args->image, args->origin), AT(args->ptr), .region = args->region)
TRANSFER(on_write_image, clEnqueueWriteImage, WRITE,
         AT(args->ptr), PIXELS(args->image, args->origin), .region = args->region)
TRANSFER(on_copy_image, clEnqueueCopyImage, COPY,
         PIXELS(args->src_image, args->src_origin), PIXELS(args->dst_image, args->dst_origin),
         .region = args->region)
TRANSFER(on_fill_image, clEnqueueFillImage, FILL,
         AT(NULL), PIXELS(args->image, args->origin), .region = args->region)
TRANSFER(on_copy_image_to_buffer, clEnqueueCopyImageToBuffer, COPY,
         PIXELS(args->src_image, args->src_origin), LINEAR(args->dst_buffer, args->dst_offset),
         .region = args->region)
TRANSFER(on_copy_buffer_to_image, clEnqueueCopyBufferToImage, COPY,
         LINEAR(args->src_buffer, args->src_offset), PIXELS(args->dst_image, args->dst_origin),
         .region = args->region)

/* clEnqueueMemcpyINTEL and clEnqueueMemFillINTEL have the same parameters as these two. */
TRANSFER(on_copy_shared, clEnqueueSVMMemcpy, COPY,
         AT(args->src_ptr), AT(args->dst_ptr), .bytes = args->size)
TRANSFER(on_fill_shared, clEnqueueSVMMemFill, FILL,
         AT(NULL), AT(args->svm_ptr), .bytes = args->size)
// clang-format on

static void map(struct call *call, struct transfer transfer, cl_map_flags flags)
{
    transfer.direction = DIRECTION_MAP;
    transfer.without_values = flags & CL_MAP_WRITE_INVALIDATE_REGION;
    run(call, &transfer);
    if (call->status == CL_SUCCESS)
        ranges_add(&mappings, (struct range){
                                  .start = transfer.source.handle ? (const void *)call->result
                                                                  : transfer.source.address,
                                  .bytes = transfer.bytes,
                                  .memory = transfer.source.memory,
                                  .offset = transfer.source.offset,
                                  .writable = flags != CL_MAP_READ,
                              });
}

void on_map_buffer(struct call *call)
{
    const struct clEnqueueMapBuffer_args *args = call->args;

    map(call, (struct transfer){.source = LINEAR(args->buffer, args->offset), .bytes = args->size},
        args->map_flags);
}

void on_map_image(struct call *call)
{
    const struct clEnqueueMapImage_args *args = call->args;

    map(call,
        (struct transfer){.source = PIXELS(args->image, args->origin), .region = args->region},
        args->map_flags);
}

void on_map_shared(struct call *call)
{
    const struct clEnqueueSVMMap_args *args = call->args;

    map(call, (struct transfer){.source = AT(args->svm_ptr), .bytes = args->size}, args->flags);
}

static void unmap(struct call *call, struct side target, const void *start)
{
    struct range mapping = {0};
    bool known = ranges_remove(&mappings, start, &mapping);

    target.offset = mapping.offset;
    run(call, &(struct transfer){.direction = DIRECTION_UNMAP,
                                 .target = target,
                                 .bytes = mapping.bytes,
                                 .without_values = !mapping.writable});
    if (known && call->status != CL_SUCCESS)
        ranges_add(&mappings, mapping);
}

void on_unmap(struct call *call)
{
    const struct clEnqueueUnmapMemObject_args *args = call->args;

    unmap(call, (struct side){.handle = args->memobj}, args->mapped_ptr);
}

void on_unmap_shared(struct call *call)
{
    const struct clEnqueueSVMUnmap_args *args = call->args;

    unmap(call, (struct side)AT(args->svm_ptr), args->svm_ptr);
}
