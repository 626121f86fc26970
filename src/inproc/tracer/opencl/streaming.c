// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/streaming.h"

#include "inproc/tracer/opencl/own_waits.h"
#include "inproc/tracer/opencl/pending_reads.h"
#include "inproc/tracer/visit.h"

#include <stdlib.h>

struct piece_buffers {
    struct completion_callback callback; /* frees the buffers after a read that timed out */
    _Alignas(CACHE_LINE) uint8_t pieces[2][STREAM_PIECE_BYTES];
};

struct piece_stream {
    const struct opencl_command *command;
    const struct route *route;
    struct wait_list after;
    struct piece_buffers *buffers; /* NULL once a read has timed out */
    size_t pieces_begun;
    struct readback next;
    cl_event next_done; /* the event of `next`, while that is being read */
};

/* A piece of an image is whole rows, all from one slice. */
static struct readback piece_at(const struct memory *memory, uint64_t offset)
{
    struct readback piece = {.memory = memory,
                             .offset = offset,
                             .bytes = min_u64(memory->bytes - offset, STREAM_PIECE_BYTES)};

    if (memory->kind != MEMORY_IMAGE || memory->backing)
        return piece;

    uint64_t row_bytes = memory->pixels[0] * memory->pixel_bytes, row = offset / row_bytes;

    piece.origin[1] = row % memory->pixels[1];
    piece.origin[2] = row / memory->pixels[1];
    piece.region[0] = memory->pixels[0];
    piece.region[1] = min_u64(piece.bytes / row_bytes, memory->pixels[1] - piece.origin[1]);
    piece.region[2] = 1;
    piece.bytes = piece.region[1] * row_bytes;
    return piece;
}

static void read_ahead(struct piece_stream *stream, const struct memory *memory, uint64_t offset)
{
    stream->next = piece_at(memory, offset);
    if (!copies_source_is_there(&stream->next)) {
        stream->next.result = SNAPSHOT_SKIPPED;
        return;
    }
    stream->next.data = stream->buffers->pieces[stream->pieces_begun++ % 2];
    stream->next_done =
        copies_enqueue_one(stream->command, stream->command->handle, &stream->next, stream->after);
    own_flush(stream->route, stream->command->handle, stream->command->queue);
}

/* A read that has timed out stays in the queue, so its buffers must outlive this call. */
static void give_up(struct piece_stream *stream)
{
    const struct opencl_command *command = stream->command;

    stream->buffers->callback = (struct completion_callback){.deferred = completion_callback_free};
    command_watch(command, stream->next_done,
                  (struct watch_subject){.callback = &stream->buffers->callback});
    command_add_dependency(command, stream->next_done);
    pending_read_add(command, stream->next.memory, stream->next_done);
    stream->buffers = NULL;
    stream->next.result = SNAPSHOT_SKIPPED;
}

/*
 * With concurrent kernels, an earlier one may spin until the program queues more, so time out. And
 * a command from before a visit may be a hidden dependency that was not counted.
 */
static bool await_piece(struct piece_stream *stream, bool is_first)
{
    if (is_first && (queues_may_overlap() || visit_has_begun()) &&
        !own_wait(stream->route, stream->command->queue->quirks, stream->next_done)) {
        give_up(stream);
        return false;
    }
    REAL(stream->route, clWaitForEvents)(1, &stream->next_done);
    return event_status(stream->route, stream->next_done, CL_QUEUED) == CL_COMPLETE;
}

static bool read_piece(void *context, const struct memory *memory, uint64_t offset,
                       struct readback *piece)
{
    struct piece_stream *stream = context;
    bool was_read = false;

    if (!stream->buffers) {
        *piece = stream->next;
        return false;
    }
    if (offset == 0)
        read_ahead(stream, memory, 0);
    if (stream->next_done) {
        was_read = await_piece(stream, stream->pieces_begun == 1);
        REAL(stream->route, clReleaseEvent)(stream->next_done);
        stream->next_done = NULL;
    }
    *piece = stream->next;
    if (was_read && offset + piece->bytes < memory->bytes)
        read_ahead(stream, memory, offset + piece->bytes);
    return was_read;
}

void streaming_inspect(const struct opencl_command *command, struct inspection *inspection,
                       enum moment when, struct wait_list after)
{
    struct piece_stream stream = {.command = command,
                                  .route = command->call->route,
                                  .after = after,
                                  .buffers = aligned_alloc(CACHE_LINE, sizeof *stream.buffers)};

    if (stream.buffers)
        inspection_stream(inspection, when, (struct piece_reader){read_piece, &stream});
    watch_catch_up_with(&command->queue->watches, stream.buffers ? command->id : 0);
    free(stream.buffers);
}
