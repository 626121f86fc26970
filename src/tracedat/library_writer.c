// SPDX-License-Identifier: MIT
/* The writing half of <flyrec/tracedat.h>. */
#include "shared/base/sized_options.h"
#include "tracedat/context.h"
#include "tracedat/library.h"
#include "tracedat/written_type.h"
#include "util/io.h"
#include "util/output_file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct flyrec_dat_writer {
    struct writer writer;
    struct written_type **types;
    size_t type_count;
    struct library_memory memory;
    int first_errno;
    struct error first_error;
    char *draft; /* the new file's temporary name, while `fd` is open on it */
    int fd;
    char path[PATH_MAX];
};

/* Keeps the thread's error for flyrec_dat_close(), if `result` is a failure. */
static int remember(flyrec_dat_writer *own, int result)
{
    if (result < 0 && !own->first_errno) {
        own->first_errno = errno;
        own->first_error = library_error;
    }
    return result;
}

static int give_up(flyrec_dat_writer *own)
{
    own->first_errno = 0;
    return library_fail(ENOMEM, "cannot write %s: out of memory", own->path);
}

/* Runs one call of the interface on a writer that may be NULL. */
#define guarded(own, expression) \
    (!(own) ? -1 : remember(own, library_call(&(own)->memory, expression, give_up(own))))

static int cannot_write(const char *path, int number)
{
    return library_fail(number, "cannot write %s: %s", path, strerror(number));
}

static int take_options(struct flyrec_dat_options *own, const struct flyrec_dat_options *given)
{
    if (given && !sized_options_copy(own, sizeof *own, given, given->size))
        return library_fail(EINVAL, "the options %s",
                            given->size < sizeof given->size ||
                                    given->size > SIZED_OPTIONS_MAX_BYTES
                                ? "do not begin with their size"
                                : "ask for something of a later version");
    own->clock = own->clock ? own->clock : "local";
    own->page_size = own->page_size ? own->page_size : PAGE_BYTES;
    if (own->page_size < PAGE_BYTES || own->page_size > WRITER_MAX_PAGE ||
        own->page_size & (own->page_size - 1))
        return library_fail(EINVAL, "a page of %u bytes is not a power of two from 4 KiB to 1 MiB",
                            own->page_size);
    if (!*own->clock || strlen(own->clock) >= CLOCK_NAME_BYTES)
        return library_fail(EINVAL, "the name of a clock must have 1 to %d bytes",
                            CLOCK_NAME_BYTES - 1);
    return own->compression <= FLYREC_DAT_UNCOMPRESSED
               ? 0
               : library_fail(EINVAL, "there is no compression %d", own->compression);
}

/* Makes the path absolute now, so that a link is followed and a later chdir() does no harm. */
static int resolve(char resolved[static PATH_MAX], const char *path)
{
    char folder[PATH_MAX] = "";
    struct stat status;

    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return library_fail(EINVAL, "cannot write %s: it is not a regular file", path);
    if (realpath(path, resolved))
        return access(resolved, W_OK) == 0 ? 0 : cannot_write(path, errno);
    if (!*path || errno != ENOENT || (*path != '/' && !getcwd(folder, sizeof folder)))
        return cannot_write(path, errno);
    return snprintf(resolved, PATH_MAX, "%s%s%s", folder, *folder ? "/" : "", path) < PATH_MAX
               ? 0
               : cannot_write(path, ENAMETOOLONG);
}

static KEEP_FRAME int start(flyrec_dat_writer *own, const char *path,
                            const struct flyrec_dat_options *given)
{
    struct flyrec_dat_options options = {0};

    own->writer.scratch = -1;
    if (take_options(&options, given) < 0 || resolve(own->path, path ? path : "") < 0)
        return -1;

    int scratch = open_scratch_beside(own->path);

    if (scratch < 0)
        return cannot_write(path, errno);
    writer_start(&own->writer, scratch, options.compression == FLYREC_DAT_ZSTD, options.page_size,
                 options.clock);
    return 0;
}

static void discard(flyrec_dat_writer *own)
{
    int number = errno;

    if (own->draft)
        output_commit(own->draft, own->fd, false, own->path, 0);
    writer_close_handles(&own->writer);
    alloc_pool_discard(&own->memory.pool);
    free(own);
    errno = number;
}

flyrec_dat_writer *flyrec_dat_create(const char *path, const struct flyrec_dat_options *options)
{
    flyrec_dat_writer *volatile own = calloc(1, sizeof *own);

    if (!own)
        (void)library_fail(ENOMEM, "out of memory");
    if (!own || guarded(own, start(own, path, options)) == 0)
        return own;
    discard(own);
    return NULL;
}

static KEEP_FRAME int define(flyrec_dat_writer *own, const char *system, const char *name,
                             const struct flyrec_dat_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!fields || fields[i].type > FLYREC_DAT_S64_ARRAY)
            return library_fail(EINVAL, "field %zu of an event has no type", i + 1);

    struct written_type *type =
        written_type_define(&own->writer, system, name, fields, count, &library_error);

    if (!type)
        return -1;
    *APPEND(own->types, own->type_count) = type;
    return (int)own->type_count - 1;
}

int flyrec_dat_define(flyrec_dat_writer *writer, const char *system, const char *name,
                      const struct flyrec_dat_field *fields, size_t field_count)
{
    return guarded(writer, define(writer, system, name, fields, field_count));
}

static KEEP_FRAME int find_stream(struct writer *writer, const char *name, unsigned cpu)
{
    int instance = cpu < MAX_STREAMS ? writer_instance(writer, name ? name : "") : -1;
    struct writer_stream *stream =
        instance < 0 ? NULL : writer_stream(writer, (uint32_t)instance, cpu);

    return stream
               ? (int)stream->index
               : library_fail(ENOSPC,
                              "there is no room for CPU %u: a file has up to %d streams, on CPUs "
                              "below that, in %d instances with names of up to %d bytes",
                              cpu, MAX_STREAMS, MAX_INSTANCES, NAME_MAX);
}

int flyrec_dat_stream(flyrec_dat_writer *writer, const char *instance, unsigned cpu)
{
    return guarded(writer, find_stream(&writer->writer, instance, cpu));
}

static KEEP_FRAME int name_task(struct writer *writer, int32_t pid, const char *name)
{
    bool is_renamed = tasks_find(&writer->tasks, ANY_INSTANCE, pid, 0);
    uint64_t from = 0;

    if (!name)
        return library_fail(EINVAL, "the name of task %d is NULL", pid);
    for (size_t i = 0; is_renamed && i < writer->stream_count; i++)
        from = max_u64(from, writer->streams[i]->time + 1);
    return tasks_name(&writer->tasks, ANY_INSTANCE, pid, pid, from, name)
               ? 0
               : library_fail(ENOSPC, "a file has room for %u names of tasks, or 8 MiB of them",
                              MAX_TASK_NAMES);
}

int flyrec_dat_name_task(flyrec_dat_writer *writer, int32_t pid, const char *name)
{
    return guarded(writer, name_task(&writer->writer, pid, name));
}

static bool has_stream(const flyrec_dat_writer *own, int stream)
{
    return (size_t)stream < own->writer.stream_count ||
           !library_fail(EINVAL, "%d is no number from flyrec_dat_stream()", stream);
}

static KEEP_FRAME int append(flyrec_dat_writer *own, int number, uint64_t time, int32_t pid,
                             int type, const struct flyrec_dat_value *values, unsigned flags,
                             unsigned preempt_count)
{
    if (!has_stream(own, number))
        return -1;
    if ((flags | preempt_count) > UINT8_MAX)
        return library_fail(ERANGE, "the flags %#x and the preempt count %u must each fit a byte",
                            flags, preempt_count);
    if ((size_t)type >= own->type_count)
        return library_fail(EINVAL, "%d is no number from flyrec_dat_define()", type);

    struct writer_stream *stream = own->writer.streams[number];

    if (time < stream->time)
        return library_fail(EINVAL,
                            "an event at %" PRIu64 " ns follows one at %" PRIu64
                            " on CPU %u; a stream must be in time order",
                            time, stream->time, stream->extent.cpu);

    struct common_fields *record = written_type_append(own->types[type], &own->writer, stream, time,
                                                       pid, values, &library_error);

    if (!record)
        return -1;
    context_store(record, (struct event_context){.flags = (uint8_t)flags,
                                                 .preempt_count = (uint8_t)preempt_count});
    return own->writer.problem ? cannot_write(own->path, own->writer.problem) : 0;
}

int flyrec_dat_append_flagged(flyrec_dat_writer *writer, int stream, uint64_t time_ns, int32_t pid,
                              int type, const struct flyrec_dat_value *values, unsigned flags,
                              unsigned preempt_count)
{
    return guarded(writer,
                   append(writer, stream, time_ns, pid, type, values, flags, preempt_count));
}

int flyrec_dat_append(flyrec_dat_writer *writer, int stream, uint64_t time_ns, int32_t pid,
                      int type, const struct flyrec_dat_value *values)
{
    if (writer && !writer->memory.has_run_out && !writer->writer.problem &&
        (size_t)stream < writer->writer.stream_count && (size_t)type < writer->type_count &&
        written_type_append_quickly(writer->types[type], writer->writer.streams[stream], time_ns,
                                    pid, values))
        return 0;
    return flyrec_dat_append_flagged(writer, stream, time_ns, pid, type, values, 0, 0);
}

static KEEP_FRAME int lose(flyrec_dat_writer *own, int stream, uint64_t count)
{
    if (!has_stream(own, stream))
        return -1;
    writer_lose(own->writer.streams[stream], 0, count);
    return 0;
}

int flyrec_dat_lose(flyrec_dat_writer *writer, int stream, uint64_t count)
{
    return guarded(writer, lose(writer, stream, count));
}

static KEEP_FRAME int finish(flyrec_dat_writer *own)
{
    own->fd = output_create_draft(own->path, PRIVATE_FILE, &own->draft);

    bool written = own->draft && output_commit(own->draft, own->fd,
                                               writer_finish(&own->writer, own->fd), own->path, 0);

    own->draft = NULL;
    if (written)
        return 0;
    /* A missing file matters more than an earlier refused event. */
    own->first_errno = 0;
    return cannot_write(own->path, errno);
}

int flyrec_dat_close(flyrec_dat_writer *writer)
{
    if (!writer)
        return -1;
    (void)guarded(writer, finish(writer));

    int number = writer->first_errno;

    if (number) {
        library_error = writer->first_error;
        errno = number;
    }
    discard(writer);
    return number ? -1 : 0;
}
