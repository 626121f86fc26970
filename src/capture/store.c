// SPDX-License-Identifier: MIT
#include "capture/store.h"

#include "capture/garbage.h"
#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define HELD_BYTES (32u << 20)
#define QUICK_FROM_BYTES (1u << 20)
#define SMALL_LEVEL 3
#define QUICK_LEVEL 1
#define STREAM_STEP_BYTES (256u << 10)
#define DISK_BLOCK_BYTES 4096

struct counted_blob {
    char sha256[SHA256_DIGITS + 1];
    uint64_t references, bytes;
};

static uint64_t on_disk(uint64_t bytes)
{
    return (bytes + DISK_BLOCK_BYTES - 1) / DISK_BLOCK_BYTES * DISK_BLOCK_BYTES;
}

static bool charge(struct store *store, uint64_t bytes)
{
    while (bytes > store->budget - store->bytes) {
        if (bytes > store->budget || !store->make_room || !store->make_room(store->context)) {
            store->full = true;
            return false;
        }
    }
    store->bytes += bytes;
    return true;
}

static bool note_problem(struct store *store)
{
    store->problem = store->problem ? store->problem : errno;
    return false;
}

static char *blob_path(const struct store *store, const char *sha256)
{
    return xasprintf("%s/" BLOBS_FOLDER "/%s" BLOB_SUFFIX, store->root, sha256);
}

static char *partial_path(struct store *store)
{
    return xasprintf("%s/" PARTIAL_PREFIX "%" PRIx64 "-%d-%" PRIu64, store->root,
                     clock_ns(CLOCK_REALTIME), getpid(), store->partials++);
}

static bool put_file(struct store *store, const char *path, struct span data)
{
    char *partial = partial_path(store);
    bool put = (write_file(partial, string_span(NULL), data) && rename(partial, path) == 0) ||
               note_problem(store);

    if (!put)
        unlink(partial);
    free(partial);
    return put;
}

bool store_open(struct store *store, const char *root, const char *dataset, struct error *error)
{
    char *blobs = xasprintf("%s/" BLOBS_FOLDER, root), *cases = xasprintf("%s/" CASES_FOLDER, root);
    struct text path = {0};
    bool opened = *root && make_folder(blobs) && make_folder(cases) && access(root, W_OK) == 0 &&
                  (store->lock = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0;

    if (!opened) {
        error_set(error, "cannot write %s: %s", root,
                  *root ? strerror(errno) : "the name is empty");
    } else if (flock(store->lock, (store->removes ? LOCK_EX : LOCK_SH) | LOCK_NB) != 0 &&
               errno == EWOULDBLOCK) {
        opened = fail(error,
                      "%s is in use by another capture, and --last needs a folder to itself; -o "
                      "can have %%r or %%p",
                      root);
        close(store->lock);
    } else {
        text_printf(&path, "%s/", cases);
        add_safe_name(&path, dataset);
        store->dataset = xstrdup(text_string(&path));
        store->root = xstrdup(root);
        store->compressor = ZSTD_createCCtx();
    }
    text_free(&path);
    free(blobs);
    free(cases);
    return opened;
}

void store_close(struct store *store)
{
    /* Another capture's blobs have no manifests yet. */
    if (flock(store->lock, LOCK_EX | LOCK_NB) == 0 &&
        (garbage_remove_partials(store->root) || store->has_garbage))
        garbage_remove_blobs(store->root);
    close(store->lock);
    map_free(&store->counted, free);
    ZSTD_freeCCtx(store->compressor);
    text_free(&store->packed);
    text_free(&store->spare);
    free(store->root);
    free(store->dataset);
}

static uint64_t key_of(const struct content *content)
{
    return hash_string(HASH_START, content->sha256);
}

bool blob_retain(struct store *store, const struct content *content)
{
    struct counted_blob *counted = map_get(&store->counted, key_of(content));
    char *path = blob_path(store, content->sha256);
    struct stat status;
    /* A machine that went down may have left the name and not the contents. */
    bool exists = stat(path, &status) == 0 && status.st_size > 0;

    if (exists && counted)
        counted->references++;
    free(path);
    return exists;
}

void blob_release(struct store *store, const struct content *content)
{
    struct counted_blob *counted = map_get(&store->counted, key_of(content));

    store->has_garbage |= !store->removes;
    if (!counted || --counted->references)
        return;

    char *path = blob_path(store, counted->sha256);

    unlink(path);
    free(path);
    store->bytes -= counted->bytes;
    map_set(&store->counted, key_of(content), NULL);
    free(counted);
}

static void stream(struct store *store, struct blob_writer *writer, ZSTD_EndDirective directive)
{
    ZSTD_inBuffer in = {writer->held.data, writer->held.length, 0};

    store->packed.length = 0;
    text_extend(&store->packed, 4 * STREAM_STEP_BYTES);
    for (size_t left = 1; !writer->failed && (directive == ZSTD_e_end ? left : in.pos < in.size);) {
        ZSTD_outBuffer out = {store->packed.data, store->packed.length, 0};

        left = ZSTD_compressStream2(writer->compressor, &out, &in, directive);
        errno = ENOMEM;
        writer->failed = ZSTD_isError(left) ? !note_problem(store) : !charge(store, out.pos);
        writer->packed += writer->failed ? 0 : out.pos;
        if (!writer->failed && !write_all(writer->fd, out.dst, out.pos))
            writer->failed = !note_problem(store);
    }
    writer->held.length = 0;
}

/* A thread of zstd's compresses, while this one digests and writes. */
static void start_stream(struct store *store, struct blob_writer *writer)
{
    writer->partial = partial_path(store);
    writer->fd = open(writer->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    writer->failed = writer->fd < 0 && !note_problem(store);
    writer->compressor = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, QUICK_LEVEL);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_nbWorkers, 2);
}

void blob_add(struct store *store, struct blob_writer *writer, struct span data)
{
    if (!writer->started) {
        sha256_init(&writer->digest);
        writer->started = true;
        writer->held = store->spare;
        store->spare = (struct text){0};
    }
    if (writer->failed || !data.size)
        return;
    sha256_update(&writer->digest, data.size, data.data);
    writer->bytes += data.size;
    text_add_bytes(&writer->held, data.data, data.size);
    if (!writer->partial && writer->held.length > HELD_BYTES)
        start_stream(store, writer);
    if (writer->partial && writer->held.length >= STREAM_STEP_BYTES)
        stream(store, writer, ZSTD_e_continue);
}

/* Returns what it takes on the disk; 0 on failure. */
static uint64_t put_blob(struct store *store, struct blob_writer *writer, const char *path)
{
    if (writer->partial) {
        uint64_t bytes;

        stream(store, writer, ZSTD_e_end);
        if (writer->failed || (rename(writer->partial, path) != 0 && !note_problem(store)))
            return 0;
        bytes = writer->packed;
        writer->packed = 0;
        return bytes;
    }

    size_t room = ZSTD_compressBound(writer->held.length);

    store->packed.length = 0;

    size_t size = ZSTD_compressCCtx(store->compressor, text_extend(&store->packed, room), room,
                                    writer->held.data, writer->held.length,
                                    writer->bytes < QUICK_FROM_BYTES ? SMALL_LEVEL : QUICK_LEVEL);

    errno = ENOMEM;
    if (ZSTD_isError(size))
        return note_problem(store);
    return charge(store, on_disk(size)) &&
                   put_file(store, path, (struct span){store->packed.data, size})
               ? on_disk(size)
               : 0;
}

bool blob_end(struct store *store, struct blob_writer *writer, struct content *content)
{
    uint8_t digest[SHA256_DIGEST_SIZE];
    struct content made = {.bytes = writer->bytes};

    blob_add(store, writer, string_span(NULL));
    sha256_digest(&writer->digest, sizeof digest, digest);
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(made.sha256 + 2 * i, 3, "%02x", digest[i]);

    char *path = blob_path(store, made.sha256);
    bool exists = !writer->failed && blob_retain(store, &made);
    uint64_t bytes = exists || writer->failed ? 0 : put_blob(store, writer, path);

    if (bytes && store->removes && !map_get(&store->counted, key_of(&made))) {
        struct counted_blob *counted = xzalloc(sizeof *counted);

        *counted = (struct counted_blob){.references = 1, .bytes = bytes};
        memcpy(counted->sha256, made.sha256, sizeof made.sha256);
        map_set(&store->counted, key_of(&made), counted);
    }
    if (exists || bytes)
        *content = made;
    blob_abandon(store, writer);
    free(path);
    return exists || bytes;
}

void blob_abandon(struct store *store, struct blob_writer *writer)
{
    if (writer->partial) {
        close(writer->fd);
        unlink(writer->partial);
        ZSTD_freeCCtx(writer->compressor);
    }
    /* Its pages are there already, for the next. */
    if (writer->held.capacity > store->spare.capacity) {
        text_free(&store->spare);
        store->spare = (struct text){writer->held.data, 0, writer->held.capacity};
    } else {
        text_free(&writer->held);
    }
    store->bytes -= writer->packed;
    free(writer->partial);
    *writer = (struct blob_writer){0};
}

/* Only now, so that a run without a single case replaces nothing. */
static bool begin_dataset(struct store *store)
{
    char *old = xasprintf("%s" OLD_SUFFIX, store->dataset);

    store->replaced = rmdir(store->dataset) != 0 && is_folder(store->dataset);
    store->has_garbage |= store->replaced && garbage_remove_dataset(old);
    store->begun =
        ((!store->replaced || rename(store->dataset, old) == 0) && make_folder(store->dataset)) ||
        note_problem(store);
    store->replaced &= store->begun;
    free(old);
    return store->begun;
}

bool store_put_case(struct store *store, const char *name, const struct test_case *test,
                    uint64_t *bytes)
{
    char *path = xasprintf("%s/%s", store->dataset, name);
    struct text manifest = {0};

    manifest_write(test, &manifest);

    uint64_t size = max_u64(on_disk(manifest.length), *bytes);
    bool put = charge(store, size - *bytes) && (store->begun || begin_dataset(store)) &&
               put_file(store, path, (struct span){manifest.data, manifest.length});

    *bytes = put ? size : *bytes;
    text_free(&manifest);
    free(path);
    return put;
}

void store_remove_case(struct store *store, const char *name, uint64_t bytes)
{
    char *path = xasprintf("%s/%s", store->dataset, name);

    unlink(path);
    store->bytes -= bytes;
    free(path);
}
