// SPDX-License-Identifier: MIT
#include "tool/analysis/export/output_stream.h"

#include "util/paths.h"
#include "util/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

static void note_problem(int *problem)
{
    if (!*problem)
        *problem = errno ? errno : EIO;
}

static void write_outgoing(void *context)
{
    struct output_stream *stream = context;
    const struct text *text = &stream->outgoing;

    errno = 0;
    if (gzfwrite(text->data, 1, text->length, stream->file) != text->length)
        note_problem(&stream->outgoing_problem);
}

static void wait_for_outgoing(struct output_stream *stream)
{
    worker_wait(stream->worker);
    if (!stream->problem)
        stream->problem = stream->outgoing_problem;
}

/* A write to a pipe may block, so it stays on the main thread, where a signal interrupts it. */
static bool deserves_worker(const struct output_stream *stream)
{
    struct stat status;

    return stream->text.length >= OUTPUT_STREAM_BYTES && stat(stream->path, &status) == 0 &&
           S_ISREG(status.st_mode);
}

static gzFile open_file(const struct output_stream *stream)
{
    int given = path_descriptor(stream->path);
    int fd = given >= 0 ? fcntl(given, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                        : open(stream->path, O_WRONLY | O_APPEND | O_CLOEXEC);
    /* The quickest level; T is for no compression. */
    gzFile file = fd >= 0 ? gzdopen(fd, stream->gzip ? "w1" : "wT") : NULL;

    if (fd >= 0 && !file)
        close(fd);
    return file;
}

void output_stream_flush(struct output_stream *stream)
{
    wait_for_outgoing(stream);
    if (stream->text.length && !stream->file && !stream->problem) {
        errno = 0;
        stream->file = open_file(stream);
        if (!stream->file)
            note_problem(&stream->problem);
        else if (deserves_worker(stream))
            stream->worker = worker_start("export", (struct worker_plan){.core = WORKER_DEFAULT});
    }
    if (stream->text.length && !stream->problem) {
        struct text written = stream->outgoing;

        stream->outgoing = stream->text;
        stream->text = written;
        worker_give(stream->worker, write_outgoing, stream);
    }
    stream->text.length = 0;
}

void output_stream_suspend(struct output_stream *stream)
{
    output_stream_flush(stream);
    wait_for_outgoing(stream);
    worker_stop(stream->worker);
    if (stream->file && gzclose(stream->file) != Z_OK)
        note_problem(&stream->problem);
    stream->worker = NULL;
    stream->file = NULL;
    text_free(&stream->outgoing);
}

bool output_stream_close(struct output_stream *stream, struct error *error)
{
    output_stream_suspend(stream);
    text_free(&stream->text);
    return !stream->problem || fail(error, "%s", strerror(stream->problem));
}
