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
    struct output_stream *output_stream = context;
    const struct text *text = &output_stream->outgoing;

    errno = 0;
    if (gzfwrite(text->data, 1, text->length, output_stream->file) != text->length)
        note_problem(&output_stream->outgoing_problem);
}

static void wait_for_outgoing(struct output_stream *output_stream)
{
    worker_wait(output_stream->worker);
    if (!output_stream->problem)
        output_stream->problem = output_stream->outgoing_problem;
}

/* A write to a pipe may block, and a signal must then be able to interrupt it. */
static bool deserves_worker(const struct output_stream *output_stream)
{
    struct stat status;

    return output_stream->text.length >= OUTPUT_STREAM_BYTES &&
           stat(output_stream->path, &status) == 0 && S_ISREG(status.st_mode);
}

static gzFile open_file(const struct output_stream *output_stream)
{
    int given = path_descriptor(output_stream->path);
    int fd = given >= 0 ? fcntl(given, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                        : open(output_stream->path, O_WRONLY | O_APPEND | O_CLOEXEC);
    /* The quickest level; T is for no compression. */
    gzFile file = fd >= 0 ? gzdopen(fd, output_stream->gzip ? "w1" : "wT") : NULL;

    if (fd >= 0 && !file)
        close(fd);
    return file;
}

void output_stream_flush(struct output_stream *output_stream)
{
    wait_for_outgoing(output_stream);
    if (output_stream->text.length && !output_stream->file && !output_stream->problem) {
        errno = 0;
        output_stream->file = open_file(output_stream);
        if (!output_stream->file)
            note_problem(&output_stream->problem);
        else if (deserves_worker(output_stream))
            output_stream->worker = worker_start("export", (struct worker_plan){0, WORKER_DEFAULT});
    }
    if (output_stream->text.length && !output_stream->problem) {
        struct text written = output_stream->outgoing;

        output_stream->outgoing = output_stream->text;
        output_stream->text = written;
        worker_give(output_stream->worker, write_outgoing, output_stream);
    }
    output_stream->text.length = 0;
}

void output_stream_rest(struct output_stream *output_stream)
{
    output_stream_flush(output_stream);
    wait_for_outgoing(output_stream);
    worker_stop(output_stream->worker);
    if (output_stream->file && gzclose(output_stream->file) != Z_OK)
        note_problem(&output_stream->problem);
    output_stream->worker = NULL;
    output_stream->file = NULL;
    text_free(&output_stream->outgoing);
}

bool output_stream_close(struct output_stream *output_stream, struct error *error)
{
    output_stream_rest(output_stream);
    text_free(&output_stream->text);
    return !output_stream->problem || fail(error, "%s", strerror(output_stream->problem));
}
