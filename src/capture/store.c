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
#define SMALL_BYTES (1u << 20)
#define SMALL_LEVEL 3
#define MEDIUM_LEVEL 1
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

static char *partial_path(struct store *store)
{
    return xasprintf("%s/" PARTIAL_PREFIX "%" PRIx64 "-%d-%" PRIu64, store->root,
                     clock_ns(CLOCK_REALTIME), getpid(), store->partials++);
}

/* A blob is never replaced: with another capture's patches, the two could come to need each other.
 */
static int place_blob(const char *partial, const char *path)
{
    return link(partial, path) == 0 || errno == EEXIST ? unlink(partial) : rename(partial, path);
}

static bool put_file(struct store *store, const char *path, struct span data,
                     int (*place)(const char *, const char *))
{
    char *partial = partial_path(store);
    bool put = (write_file(partial, string_span(NULL), data) && place(partial, path) == 0) ||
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
    patches_free(&store->patches);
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
    char *path = blob_path(store->root, content->sha256);
    struct stat status;
    /* A machine that went down may have left the name and not the contents. */
    bool exists = stat(path, &status) == 0 && (status.st_size > 0 || unlink(path) != 0);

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

    char *path = blob_path(store->root, counted->sha256);

    unlink(path);
    free(path);
    store->bytes -= counted->bytes;
    map_set(&store->counted, key_of(content), NULL);
    free(counted);
}

static void charge_stream(struct store *store, struct blob_writer *writer, uint64_t written)
{
    if (written > writer->charged && !writer->failed) {
        writer->failed = !charge(store, written - writer->charged);
        writer->charged = writer->failed ? writer->charged : written;
    }
}

static void start_stream(struct store *store, struct blob_writer *writer)
{
    writer->partial = partial_path(store);

    int fd = open(writer->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

    writer->stream = fd >= 0 ? stream_start(fd) : NULL;
    if (writer->stream)
        stream_add(writer->stream, (struct span){writer->held.data, writer->held.length});
    else
        writer->failed = !note_problem(store);
}

void blob_add(struct store *store, struct blob_writer *writer, struct span data)
{
    if (writer->failed)
        return;
    if (!writer->held.capacity) {
        writer->held = store->spare;
        store->spare = (struct text){0};
    }
    writer->bytes += data.size;
    if (!writer->stream && writer->bytes > HELD_BYTES)
        start_stream(store, writer);
    if (writer->stream)
        charge_stream(store, writer, stream_add(writer->stream, data));
    else
        text_add_bytes(&writer->held, data.data, data.size);
}

static void finish_digest(struct store *store, struct blob_writer *writer, struct content *content)
{
    struct sha256_ctx digest;
    uint64_t packed;

    if (!writer->stream) {
        sha256_init(&digest);
        sha256_update(&digest, writer->held.length, (const uint8_t *)text_string(&writer->held));
        finish_sha256(&digest, content->sha256);
        return;
    }
    errno = stream_end(writer->stream, content->sha256, &packed);
    writer->stream = NULL;
    if (errno)
        writer->failed = !note_problem(store);
    charge_stream(store, writer, on_disk(packed));
}

/* Returns what it takes on the disk; 0 on failure. */
static uint64_t put_blob(struct store *store, struct blob_writer *writer, const char *path)
{
    if (writer->partial) {
        uint64_t bytes =
            place_blob(writer->partial, path) == 0 ? writer->charged : note_problem(store);

        writer->charged -= bytes;
        return bytes;
    }

    int level = writer->bytes < SMALL_BYTES        ? SMALL_LEVEL
                : writer->bytes <= PATCH_MAX_BYTES ? MEDIUM_LEVEL
                                                   : QUICK_LEVEL;
    size_t room = ZSTD_compressBound(writer->held.length);

    store->packed.length = 0;

    size_t size = ZSTD_compressCCtx(store->compressor, text_extend(&store->packed, room), room,
                                    writer->held.data, writer->held.length, level);

    errno = ENOMEM;
    if (ZSTD_isError(size))
        return note_problem(store);
    store->packed.length = size;
    patches_improve(&store->patches, store->compressor, store->root, writer->argument,
                    (struct span){writer->held.data, writer->held.length}, &store->packed);
    size = store->packed.length;
    return charge(store, on_disk(size)) &&
                   put_file(store, path, (struct span){store->packed.data, size}, place_blob)
               ? on_disk(size)
               : 0;
}

bool blob_end(struct store *store, struct blob_writer *writer, struct content *content)
{
    struct content made = {.bytes = writer->bytes};

    finish_digest(store, writer, &made);

    char *path = blob_path(store->root, made.sha256);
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
    if ((exists || bytes) && writer->is_input && !writer->partial && !store->removes)
        patches_keep(&store->patches, writer->argument, &made,
                     (struct span){writer->held.data, writer->held.length});
    blob_abandon(store, writer);
    free(path);
    return exists || bytes;
}

void blob_abandon(struct store *store, struct blob_writer *writer)
{
    char ignored[SHA256_DIGITS + 1];
    uint64_t packed;

    if (writer->stream)
        stream_end(writer->stream, ignored, &packed);
    if (writer->partial)
        unlink(writer->partial);
    /* Its pages are there already, for the next. */
    if (writer->held.capacity > store->spare.capacity) {
        text_free(&store->spare);
        store->spare = (struct text){writer->held.data, 0, writer->held.capacity};
    } else {
        text_free(&writer->held);
    }
    store->bytes -= writer->charged;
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
               put_file(store, path, (struct span){manifest.data, manifest.length}, rename);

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
