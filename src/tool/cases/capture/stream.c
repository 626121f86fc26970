// SPDX-License-Identifier: MIT
#include "tool/cases/capture/stream.h"

#include "shared/base/signals.h"
#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#define SLOTS 4
#define SLOT_BYTES (1u << 20)
#define WRITE_BYTES (2u << 20)
#define DIRECT_ALIGNMENT 4096

struct blob_consumer {
    struct blob_stream *stream;
    void (*work)(struct blob_stream *stream, struct span piece);
    pthread_t thread;
    bool started;
    uint64_t done; /* slots */
};

struct blob_stream {
    pthread_mutex_t lock; /* guards `filled`, `ended`, `written` and each `done` */
    uint64_t filled;
    bool ended;
    uint64_t written;
    pthread_cond_t changed;
    struct blob_consumer consumers[2];
    struct text slots[SLOTS];

    struct sha256_ctx digest;

    ZSTD_CCtx *compressor;
    ZSTD_outBuffer out;
    int fd, problem;
};

static void digest_piece(struct blob_stream *stream, struct span piece)
{
    sha256_update(&stream->digest, piece.size, piece.data);
}

/* O_DIRECT takes only whole blocks, and some file systems refuse it, so retry without it. */
static void write_out(struct blob_stream *stream)
{
    const ZSTD_outBuffer *out = &stream->out;

    if (!stream->problem && !write_all_at(stream->fd, out->dst, out->pos, stream->written) &&
        (errno != EINVAL || fcntl(stream->fd, F_SETFL, 0) != 0 ||
         !write_all_at(stream->fd, out->dst, out->pos, stream->written)))
        stream->problem = errno;
    pthread_mutex_lock(&stream->lock);
    stream->written += out->pos;
    pthread_mutex_unlock(&stream->lock);
    stream->out.pos = 0;
}

static void pack(struct blob_stream *stream, struct span piece, ZSTD_EndDirective directive)
{
    ZSTD_inBuffer in = {piece.data, piece.size, 0};

    for (size_t left = 1;
         !stream->problem && (directive == ZSTD_e_end ? left : in.pos < in.size);) {
        left = ZSTD_compressStream2(stream->compressor, &stream->out, &in, directive);
        if (ZSTD_isError(left))
            stream->problem = ENOMEM;
        if (stream->out.pos == stream->out.size)
            write_out(stream);
    }
}

static void pack_piece(struct blob_stream *stream, struct span piece)
{
    pack(stream, piece, ZSTD_e_continue);
}

static void *run_consumer(void *data)
{
    struct blob_consumer *consumer = data;
    struct blob_stream *stream = consumer->stream;

    pthread_mutex_lock(&stream->lock);
    while (consumer->done < stream->filled || !stream->ended) {
        if (consumer->done == stream->filled) {
            pthread_cond_wait(&stream->changed, &stream->lock);
            continue;
        }

        const struct text *slot = &stream->slots[consumer->done % SLOTS];

        pthread_mutex_unlock(&stream->lock);
        consumer->work(stream, (struct span){slot->data, slot->length});
        pthread_mutex_lock(&stream->lock);
        consumer->done++;
        pthread_cond_broadcast(&stream->changed);
    }
    pthread_mutex_unlock(&stream->lock);
    return NULL;
}

struct blob_stream *stream_start(int fd)
{
    struct blob_stream *stream = xzalloc(sizeof *stream);
    char ignored[SHA256_DIGITS + 1];
    sigset_t signals;
    uint64_t packed;

    *stream = (struct blob_stream){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .consumers = {{stream, digest_piece}, {stream, pack_piece}},
        .compressor = ZSTD_createCCtx(),
        .out = {aligned_alloc(DIRECT_ALIGNMENT, WRITE_BYTES), WRITE_BYTES, 0},
        .fd = fd,
    };
    sha256_init(&stream->digest);
    fcntl(fd, F_SETFL, O_DIRECT);

    int problem = stream->compressor && stream->out.dst ? 0 : ENOMEM;

    signals_block(&signals);
    for (size_t i = 0; i < COUNT_OF(stream->consumers) && !problem; i++) {
        problem =
            pthread_create(&stream->consumers[i].thread, NULL, run_consumer, &stream->consumers[i]);
        stream->consumers[i].started = !problem;
    }
    signals_restore(&signals);
    if (!problem) {
        ZSTD_CCtx_setParameter(stream->compressor, ZSTD_c_compressionLevel, QUICK_LEVEL);
        return stream;
    }
    stream->problem = problem;
    errno = stream_end(stream, ignored, &packed);
    return NULL;
}

uint64_t stream_add(struct blob_stream *stream, struct span data)
{
    uint64_t written = 0;

    while (data.size) {
        struct text *slot = &stream->slots[stream->filled % SLOTS];
        size_t step = min_u64(data.size, SLOT_BYTES - slot->length);

        text_add_bytes(slot, data.data, step);
        data = (struct span){(const char *)data.data + step, data.size - step};
        if (slot->length < SLOT_BYTES)
            break;
        pthread_mutex_lock(&stream->lock);
        stream->filled++;
        pthread_cond_broadcast(&stream->changed);
        while (stream->filled - min_u64(stream->consumers[0].done, stream->consumers[1].done) ==
               SLOTS)
            pthread_cond_wait(&stream->changed, &stream->lock);
        written = stream->written;
        pthread_mutex_unlock(&stream->lock);
        stream->slots[stream->filled % SLOTS].length = 0;
    }
    return written;
}

int stream_end(struct blob_stream *stream, char sha256[static SHA256_DIGITS + 1], uint64_t *packed)
{
    pthread_mutex_lock(&stream->lock);
    stream->filled += stream->slots[stream->filled % SLOTS].length != 0;
    stream->ended = true;
    pthread_cond_broadcast(&stream->changed);
    pthread_mutex_unlock(&stream->lock);
    for (size_t i = 0; i < COUNT_OF(stream->consumers); i++)
        if (stream->consumers[i].started)
            pthread_join(stream->consumers[i].thread, NULL);
    finish_sha256(&stream->digest, sha256);
    pack(stream, string_span(NULL), ZSTD_e_end);
    write_out(stream);

    int problem = close(stream->fd) != 0 && !stream->problem ? errno : stream->problem;

    *packed = stream->written;
    for (size_t i = 0; i < SLOTS; i++)
        text_free(&stream->slots[i]);
    ZSTD_freeCCtx(stream->compressor);
    free(stream->out.dst);
    free(stream);
    return problem;
}
