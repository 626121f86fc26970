// SPDX-License-Identifier: MIT
#include "tool/cases/capture/blob_store.h"

#include "tool/cases/capture/blob_writer.h"
#include "tool/cases/capture/garbage.h"
#include "util/alloc.h"
#include "util/folders.h"
#include "util/io.h"
#include "util/name_claim.h"
#include "util/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>
#include <zstd.h>

#define DISK_BLOCK_BYTES 4096
#define LOCK_TRIES 100 /* a capture that is ending has the folder to itself for a moment */
#define LOCK_PAUSE_US 10000

uint64_t store_disk_bytes(uint64_t bytes)
{
    return (bytes + DISK_BLOCK_BYTES - 1) / DISK_BLOCK_BYTES * DISK_BLOCK_BYTES;
}

bool store_charge(struct store *store, uint64_t bytes)
{
    while (bytes > store->budget - store->bytes)
        if (bytes > store->budget || !store->make_room(store->context))
            return false;
    store->bytes += bytes;
    return true;
}

bool store_check(struct store *store, bool succeeded)
{
    if (!succeeded && !store->problem)
        store->problem = errno;
    return succeeded;
}

char *store_partial_path(struct store *store)
{
    return xasprintf("%s/" PARTIAL_PREFIX "%" PRIx64 "-%d-%" PRIu64, store->root, store->opened_at,
                     getpid(), store->partials++);
}

bool store_put_file(struct store *store, const char *path, struct span data, unsigned commit_flags)
{
    char *partial = store_partial_path(store);
    bool is_whole = write_file(partial, string_span(NULL), data);
    bool put = store_check(store, output_commit(partial, -1, is_whole, path, commit_flags));

    free(partial);
    return put;
}

/* flyrec deletes files in these folders, so none of them may be a link. */
static bool check_folders(const char *root, const char *dataset, struct error *error)
{
    char *paths[] = {xasprintf("%s/" BLOBS_FOLDER, root), xasprintf("%s/" CASES_FOLDER, root),
                     xstrdup(dataset), xasprintf("%s" OLD_SUFFIX, dataset)};
    bool sound = true;

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (sound && is_link(paths[i]))
            sound =
                fail(error, "cannot write %s: it is a link, and a capture stays inside its folder",
                     paths[i]);
        if (sound && (i < 2 || access(paths[i], F_OK) == 0) &&
            (!make_folder(paths[i]) || access(paths[i], W_OK) != 0))
            sound = fail(error, "cannot write %s: %s", i ? paths[i] : root, strerror(errno));
        free(paths[i]);
    }
    return sound;
}

static bool lock_folder(struct store *store, const char *root, struct error *error)
{
    store->lock = access(root, W_OK) == 0 ? open_directory(root) : -1;
    if (store->lock < 0)
        return fail(error, "cannot write %s: %s", root, strerror(errno));
    for (int i = 0; i < LOCK_TRIES; i++, usleep(LOCK_PAUSE_US))
        if (flock(store->lock, (store->removes ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0 ||
            errno != EWOULDBLOCK)
            return true;
    close(store->lock);
    return fail(error,
                "%s is in use by another capture, and --last needs a folder to itself; -o can have "
                "%%r or %%p",
                root);
}

/* Takes ownership of `path`. */
static void claim_dataset(struct store *store, char *path)
{
    unsigned number;

    store->claim = name_claim(path, &number);
    store->dataset = number ? name_with_number(path, number) : path;
    if (!number)
        return;
    say("%s is being written by another flyrec, so this goes to %s", path, store->dataset);
    free(path);
}

bool store_open(struct store *store, const char *root, const char *dataset, struct error *error)
{
    struct text path = {0};

    if (!*root)
        return fail(error, "-o: the name is empty");
    text_printf(&path, "%s/" CASES_FOLDER "/", root);
    add_safe_name(&path, dataset);
    if (!check_folders(root, text_string(&path), error) || !lock_folder(store, root, error)) {
        text_free(&path);
        return false;
    }
    claim_dataset(store, path.data);
    store->root = xstrdup(root);
    store->compressor = ZSTD_createCCtx();
    store->opened_at = clock_ns(CLOCK_REALTIME);
    return true;
}

void store_close(struct store *store)
{
    /* Collect garbage only when alone: another capture's new blobs have no manifests yet. */
    if (flock(store->lock, LOCK_EX | LOCK_NB) == 0 &&
        (garbage_remove_partials(store->root) || store->has_garbage))
        garbage_remove_blobs(store->root);
    close(store->lock);
    close_quietly(store->claim);
    string_map_free(&store->counted, free);
    string_map_free(&store->verified, NULL);
    patches_free(&store->patches);
    ZSTD_freeCCtx(store->compressor);
    text_free(&store->packed);
    text_free(&store->spare);
    free(store->root);
    free(store->dataset);
}

static bool set_earlier_aside(struct store *store)
{
    char *old = xasprintf("%s" OLD_SUFFIX, store->dataset);

    store->has_garbage |= is_folder(old);
    store->replaced =
        store_check(store, garbage_remove_dataset(old) && rename(store->dataset, old) == 0);
    free(old);
    return store->replaced;
}

/* Called for the first case, so that a run without cases replaces nothing. */
static bool begin_dataset(struct store *store)
{
    static const char note[] =
        "This capture is under way, was killed, or could not keep all of its launches.\n";
    bool has_earlier = rmdir(store->dataset) != 0 && is_folder(store->dataset);

    if (has_earlier && !set_earlier_aside(store))
        return false;

    char *path = xasprintf("%s/" INCOMPLETE_FILE, store->dataset);

    store->begun = store_check(
        store, make_folder(store->dataset) &&
                   write_file(path, string_span(NULL), (struct span){note, strlen(note)}));
    free(path);
    return store->begun;
}

void store_mark_whole(struct store *store)
{
    if (store->begun)
        store_remove_case(store, INCOMPLETE_FILE, 0);
}

static void keep_content(void *store, const struct content *content)
{
    blob_keep(store, content);
}

bool store_put_case(struct store *store, const char *name, const struct test_case *test,
                    uint64_t *bytes)
{
    char *path = xasprintf("%s/%s", store->dataset, name);
    struct text manifest = {0};

    manifest_write(test, &manifest);

    uint64_t size = max_u64(store_disk_bytes(manifest.length), *bytes);
    bool put = store_charge(store, size - *bytes) && (store->begun || begin_dataset(store)) &&
               store_put_file(store, path, (struct span){manifest.data, manifest.length}, 0);

    *bytes = put ? size : *bytes;
    if (put && !store->removes)
        case_each_content(test, keep_content, store);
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
