// SPDX-License-Identifier: MIT
#include "intercept/opencl/streaming.h"

#include "intercept/opencl/watch.h"

#include <stdlib.h>

struct stream {
    const struct route *route;
    cl_command_queue queue;
    struct wait_list after;
    uint8_t *room; /* for two pieces */
    size_t turn;
    struct probe next;
    cl_event next_done; /* NULL unless that read is under way */
};

/* An image is cut between rows, and never within a slice and across it at once. */
static struct probe piece_at(const struct memory *memory, uint64_t offset)
{
    struct probe piece = {.memory = memory,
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
    stream->next.data = stream->room + stream->turn++ % 2 * STREAM_PIECE_BYTES;
    stream->next_done =
        copies_enqueue_one(stream->route, stream->queue, &stream->next, stream->after);
    REAL(stream->route, clFlush)(stream->queue);
}

static bool read_piece(void *context, const struct memory *memory, uint64_t offset,
                       struct probe *piece)
{
    struct stream *stream = context;
    cl_int status = CL_QUEUED;

    if (offset == 0)
        read_ahead(stream, memory, 0);
    if (!stream->next_done)
        return false;
    REAL(stream->route, clWaitForEvents)(1, &stream->next_done);
    (void)REAL(stream->route, clGetEventInfo)(stream->next_done, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                              sizeof status, &status, NULL);
    REAL(stream->route, clReleaseEvent)(stream->next_done);
    stream->next_done = NULL;
    *piece = stream->next;
    if (status == CL_COMPLETE && offset + piece->bytes < memory->bytes)
        read_ahead(stream, memory, offset + piece->bytes);
    return status == CL_COMPLETE;
}

void streaming_inspect(const struct route *route, cl_command_queue queue,
                       struct inspection *inspection, enum moment when, struct wait_list after)
{
    struct stream stream = {route, queue, after, aligned_alloc(CACHE_LINE, 2 * STREAM_PIECE_BYTES)};

    if (stream.room)
        inspection_stream(inspection, when, (struct piece_reader){read_piece, &stream});
    free(stream.room);
    watch_catch_up();
}
