// SPDX-License-Identifier: MIT
#include "tool/cases/capture/blob_writer.h"

#include "util/alloc.h"
#include "util/io.h"
#include "util/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define HELD_BYTES (32u << 20)
#define SMALL_BYTES (1u << 20)
#define SMALL_LEVEL 3
#define MEDIUM_LEVEL 1

struct counted_blob {
    uint64_t references, bytes;
};

enum presence {
    ABSENT,
    DOUBTFUL,
    SOUND
};

/*
 * A blob from an earlier capture may be damaged, so it is verified; a large one is just rewritten.
 */
static enum presence presence_of(struct store *store, const struct content *content,
                                 const char *path)
{
    struct stat status;
    struct error ignored;

    if (lstat(path, &status) != 0)
        return ABSENT;
    if (ns_of(status.st_ctim) > store->opened_at ||
        string_map_get(&store->counted, content->sha256) ||
        string_map_get(&store->verified, content->sha256))
        return SOUND;

    struct case_folder folder = {.root = content->bytes <= HELD_BYTES ? realpath(store->root, NULL)
                                                                      : NULL};
    uint8_t *data = folder.root ? folder_load(&folder, content, &ignored) : NULL;

    string_map_set(&store->verified, content->sha256, data ? store : NULL);
    free(folder.root);
    free(data);
    return string_map_get(&store->verified, content->sha256) ? SOUND : DOUBTFUL;
}

static enum presence retain(struct store *store, const struct content *content, const char *path)
{
    struct counted_blob *counted = string_map_get(&store->counted, content->sha256);
    enum presence presence = presence_of(store, content, path);

    if (presence == SOUND && counted)
        counted->references++;
    return presence;
}

bool blob_retain(struct store *store, const struct content *content)
{
    char *path = blob_path(store->root, content->sha256);
    enum presence presence = retain(store, content, path);

    free(path);
    return presence == SOUND;
}

void blob_keep(struct store *store, const struct content *content)
{
    free(string_map_get(&store->counted, content->sha256));
    string_map_set(&store->counted, content->sha256, NULL);
}

/* In a shared folder the file is not deleted, since another capture may be about to use it. */
void blob_release(struct store *store, const struct content *content)
{
    struct counted_blob *counted = string_map_get(&store->counted, content->sha256);

    store->has_garbage |= !store->removes;
    if (!counted || --counted->references)
        return;

    char *path = blob_path(store->root, content->sha256);

    if (store->removes)
        unlink(path);
    free(path);
    store->bytes -= counted->bytes;
    blob_keep(store, content);
}

static void start_stream(struct store *store, struct blob_writer *writer)
{
    writer->partial = store_partial_path(store);

    int fd = open(writer->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_FILE);

    writer->stream = fd >= 0 ? stream_start(fd) : NULL;
    writer->failed = !store_check(store, writer->stream != NULL);
    if (writer->stream)
        stream_add(writer->stream, (struct span){writer->held.data, writer->held.length});
}

/* A streamed blob counts against the budget only once it is known to be new. */
void blob_add(struct store *store, struct blob_writer *writer, struct span data)
{
    if (!writer->held.capacity) {
        writer->held = store->spare;
        store->spare = (struct text){0};
    }
    writer->bytes += data.size;
    if (!writer->partial && writer->bytes > HELD_BYTES)
        start_stream(store, writer);
    if (writer->failed)
        return;
    if (writer->stream)
        writer->failed = stream_add(writer->stream, data) > store->budget;
    else
        text_add_bytes(&writer->held, data.data, data.size);
}

/* put_streamed() and put_held() return the blob's size on the disk; 0 on failure. */
static uint64_t put_streamed(struct store *store, const struct blob_writer *writer, uint64_t packed,
                             const char *path)
{
    uint64_t bytes = store_disk_bytes(packed);

    return store_charge(store, bytes) &&
                   store_check(store, output_commit(writer->partial, -1, true, path, 0))
               ? bytes
               : 0;
}

static uint64_t put_held(struct store *store, const struct blob_writer *writer, const char *path,
                         bool replaces)
{
    int level = writer->bytes < SMALL_BYTES        ? SMALL_LEVEL
                : writer->bytes <= PATCH_MAX_BYTES ? MEDIUM_LEVEL
                                                   : QUICK_LEVEL;
    struct span data = {writer->held.data, writer->held.length};
    size_t room = ZSTD_compressBound(data.size);
    struct text *packed = &store->packed;

    packed->length = 0;

    size_t size = ZSTD_compressCCtx(store->compressor, text_extend(packed, room), room, data.data,
                                    data.size, level);

    errno = ENOMEM;
    if (!store_check(store, !ZSTD_isError(size)))
        return 0;
    packed->length = size;
    if (!replaces)
        patches_improve(&store->patches, store->compressor, store->root, writer->argument, data,
                        packed);

    uint64_t bytes = store_disk_bytes(packed->length);

    /* A sound blob is never replaced: two captures' patches could then come to need each other. */
    return store_charge(store, bytes) &&
                   store_put_file(store, path, (struct span){packed->data, packed->length},
                                  replaces ? 0 : COMMIT_KEEP_EXISTING)
               ? bytes
               : 0;
}

/* Returns the size of a stream's file. */
static uint64_t finish_digest(struct store *store, struct blob_writer *writer,
                              struct content *content)
{
    struct sha256_ctx digest;
    uint64_t packed = 0;

    if (writer->stream) {
        errno = stream_end(writer->stream, content->sha256, &packed);
        writer->stream = NULL;
        writer->failed |= !store_check(store, errno == 0);
    } else {
        sha256_init(&digest);
        sha256_update(&digest, writer->held.length, (const uint8_t *)text_string(&writer->held));
        finish_sha256(&digest, content->sha256);
    }
    return packed;
}

static bool put_blob(struct store *store, const struct blob_writer *writer, uint64_t packed,
                     const struct content *content)
{
    char *path = blob_path(store->root, content->sha256);
    enum presence presence = retain(store, content, path);
    uint64_t bytes = presence == SOUND ? 0
                     : writer->partial ? put_streamed(store, writer, packed, path)
                                       : put_held(store, writer, path, presence == DOUBTFUL);

    /* A replaced blob also belongs to earlier cases, so it is not counted. */
    if (bytes && presence == ABSENT && !string_map_get(&store->counted, content->sha256)) {
        struct counted_blob *counted = xzalloc(sizeof *counted);

        *counted = (struct counted_blob){1, bytes};
        string_map_set(&store->counted, content->sha256, counted);
    }
    free(path);
    return presence == SOUND || bytes;
}

bool blob_end(struct store *store, struct blob_writer *writer, struct content *content)
{
    struct content made = {.bytes = writer->bytes};
    uint64_t packed = finish_digest(store, writer, &made);
    bool stored = !writer->failed && put_blob(store, writer, packed, &made);

    if (stored)
        *content = made;
    if (stored && writer->is_input && !writer->partial && !store->removes)
        patches_keep(&store->patches, writer->argument, &made,
                     (struct span){writer->held.data, writer->held.length});
    blob_abandon(store, writer);
    return stored;
}

void blob_abandon(struct store *store, struct blob_writer *writer)
{
    char ignored[SHA256_DIGITS + 1];
    uint64_t packed;

    if (writer->stream)
        stream_end(writer->stream, ignored, &packed);
    if (writer->partial)
        unlink(writer->partial);
    /* Keep the larger buffer for the next blob, since its pages are already mapped. */
    if (writer->held.capacity > store->spare.capacity) {
        text_free(&store->spare);
        store->spare = (struct text){writer->held.data, 0, writer->held.capacity};
    } else {
        text_free(&writer->held);
    }
    free(writer->partial);
    *writer = (struct blob_writer){0};
}
