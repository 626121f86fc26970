// SPDX-License-Identifier: MIT
#include "export/spout.h"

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
    struct spout *spout = context;
    const struct text *text = &spout->outgoing;

    errno = 0;
    if (gzfwrite(text->data, 1, text->length, spout->file) != text->length)
        note_problem(&spout->outgoing_problem);
}

static void wait_for_outgoing(struct spout *spout)
{
    worker_wait(spout->worker);
    if (!spout->problem)
        spout->problem = spout->outgoing_problem;
}

/* A write to a pipe may block, and a signal must then be able to interrupt it. */
static bool deserves_worker(const struct spout *spout)
{
    struct stat status;

    return spout->text.length >= SPOUT_BYTES && stat(spout->path, &status) == 0 &&
           S_ISREG(status.st_mode);
}

static gzFile open_file(const struct spout *spout)
{
    int given = path_descriptor(spout->path);
    int fd = given >= 0 ? fcntl(given, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                        : open(spout->path, O_WRONLY | O_APPEND | O_CLOEXEC);
    /* The quickest level; T is for no compression. */
    gzFile file = fd >= 0 ? gzdopen(fd, spout->gzip ? "w1" : "wT") : NULL;

    if (fd >= 0 && !file)
        close(fd);
    return file;
}

void spout_flush(struct spout *spout)
{
    wait_for_outgoing(spout);
    if (spout->text.length && !spout->file && !spout->problem) {
        errno = 0;
        spout->file = open_file(spout);
        if (!spout->file)
            note_problem(&spout->problem);
        else if (deserves_worker(spout))
            spout->worker = worker_start("export", (struct worker_plan){0, WORKER_DEFAULT});
    }
    if (spout->text.length && !spout->problem) {
        struct text written = spout->outgoing;

        spout->outgoing = spout->text;
        spout->text = written;
        worker_give(spout->worker, write_outgoing, spout);
    }
    spout->text.length = 0;
}

void spout_rest(struct spout *spout)
{
    spout_flush(spout);
    wait_for_outgoing(spout);
    worker_stop(spout->worker);
    if (spout->file && gzclose(spout->file) != Z_OK)
        note_problem(&spout->problem);
    spout->worker = NULL;
    spout->file = NULL;
    text_free(&spout->outgoing);
}

bool spout_close(struct spout *spout, struct error *error)
{
    spout_rest(spout);
    text_free(&spout->text);
    return !spout->problem || fail(error, "%s", strerror(spout->problem));
}
