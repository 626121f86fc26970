// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/streaming.h"

#include "inproc/tracer/opencl/loans.h"
#include "inproc/tracer/opencl/own_waits.h"

#include <stdlib.h>

struct room {
    struct errand errand; /* frees it, if a read into it has been given up */
    _Alignas(CACHE_LINE) uint8_t pieces[2][STREAM_PIECE_BYTES];
};

struct stream {
    const struct command *command;
    const struct route *route;
    struct wait_list after;
    struct room *room; /* NULL once a read has been given up */
    size_t turn;
    struct readback next;
    cl_event next_done; /* NULL unless that read is under way */
};

/* An image is cut between rows, and never within a slice and across it at once. */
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

static void read_ahead(struct stream *stream, const struct memory *memory, uint64_t offset)
{
    stream->next = piece_at(memory, offset);
    if (!copies_source_is_there(&stream->next)) {
        stream->next.result = SNAPSHOT_SKIPPED;
        return;
    }
    stream->next.data = stream->room->pieces[stream->turn++ % 2];
    stream->next_done =
        copies_enqueue_one(stream->command, stream->command->handle, &stream->next, stream->after);
    own_flush(stream->route, stream->command->handle, stream->command->queue);
}

static void free_room(struct errand *room)
{
    free(room);
}

/* The read stays in the queue, so its room has to stay too. */
static void give_up(struct stream *stream)
{
    const struct command *command = stream->command;

    stream->room->errand = (struct errand){.afterwards = free_room};
    command_watch(command, stream->next_done,
                  (struct watch_subject){.errand = &stream->room->errand});
    command_add_hazard(command, stream->next_done);
    loan_begin(command, stream->next.memory, stream->next_done);
    stream->room = NULL;
    stream->next.result = SNAPSHOT_SKIPPED;
}

/* Where kernels can run together, the one ahead may spin until the program queues the next. */
static bool await_piece(struct stream *stream, bool is_first)
{
    cl_int status = CL_QUEUED;

    if (is_first && queues_may_overlap() &&
        !own_wait(stream->route, stream->command->queue->quirks, stream->next_done)) {
        give_up(stream);
        return false;
    }
    REAL(stream->route, clWaitForEvents)(1, &stream->next_done);
    (void)REAL(stream->route, clGetEventInfo)(stream->next_done, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                              sizeof status, &status, NULL);
    return status == CL_COMPLETE;
}

static bool read_piece(void *context, const struct memory *memory, uint64_t offset,
                       struct readback *piece)
{
    struct stream *stream = context;
    bool was_read = false;

    if (!stream->room) {
        *piece = stream->next;
        return false;
    }
    if (offset == 0)
        read_ahead(stream, memory, 0);
    if (stream->next_done) {
        was_read = await_piece(stream, stream->turn == 1);
        REAL(stream->route, clReleaseEvent)(stream->next_done);
        stream->next_done = NULL;
    }
    *piece = stream->next;
    if (was_read && offset + piece->bytes < memory->bytes)
        read_ahead(stream, memory, offset + piece->bytes);
    return was_read;
}

void streaming_inspect(const struct command *command, struct inspection *inspection,
                       enum moment when, struct wait_list after)
{
    struct stream stream = {.command = command,
                            .route = command->call->route,
                            .after = after,
                            .room = aligned_alloc(CACHE_LINE, sizeof *stream.room)};

    if (stream.room)
        inspection_stream(inspection, when, (struct piece_reader){read_piece, &stream});
    watch_catch_up_with(&command->queue->watches, stream.room ? command->id : 0);
    free(stream.room);
}
