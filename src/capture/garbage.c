// SPDX-License-Identifier: MIT
#include "capture/garbage.h"

#include "capture/blob.h"
#include "capture/folder.h"
#include "util/alloc.h"
#include "util/io.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#define HEX_DIGITS "0123456789abcdef"
#define MAX_DEPTH 8

bool garbage_remove_partials(const char *root)
{
    DIR *folder = opendir(root);
    bool found = false;

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strncmp(entry->d_name, PARTIAL_PREFIX, strlen(PARTIAL_PREFIX)) == 0)
            found |= unlinkat(dirfd(folder), entry->d_name, 0) == 0;
    if (folder)
        closedir(folder);
    return found;
}

static bool remove_in(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    bool removed = unlink(path) == 0;

    free(path);
    return removed;
}

bool garbage_remove_dataset(const char *path)
{
    char **names = list_folder(path);
    bool found = false;

    for (char **name = names; *name; name++)
        found |= has_suffix(*name, MANIFEST_SUFFIX) && remove_in(path, *name);
    rmdir(path);
    free_names(names);
    return found;
}

static void note_blob(const char *root, const char *sha256, struct map *needed)
{
    uint64_t key = hash_bytes(HASH_START, sha256, SHA256_DIGITS);
    struct patch_header header;

    for (; !map_get(needed, key); key = hash_bytes(HASH_START, sha256, SHA256_DIGITS)) {
        char *path = blob_path(root, sha256);

        map_set(needed, key, needed);
        sha256 = blob_patch_header(path, &header) ? header.base : NULL;
        free(path);
        if (!sha256)
            return;
    }
}

/* False if something could not be read, since that may need any blob. */
static bool note_digests(const char *root, const char *path, struct map *needed, unsigned depth)
{
    char **names = list_folder(path);
    struct text text = {0};
    bool whole = is_folder(path) ? depth < MAX_DEPTH && access(path, R_OK | X_OK) == 0
                                 : read_file(path, MANIFEST_MAX_BYTES, &text);

    for (char **name = names; whole && *name; name++) {
        char *inner = xasprintf("%s/%s", path, *name);

        whole = note_digests(root, inner, needed, depth + 1);
        free(inner);
    }
    for (const char *at = text_string(&text); *(at += strcspn(at, HEX_DIGITS));
         at += strspn(at, HEX_DIGITS))
        if (strspn(at, HEX_DIGITS) == SHA256_DIGITS)
            note_blob(root, at, needed);
    text_free(&text);
    free_names(names);
    return whole;
}

void garbage_remove_blobs(const char *root)
{
    char *cases = xasprintf("%s/" CASES_FOLDER, root), *blobs = xasprintf("%s/" BLOBS_FOLDER, root);
    struct map needed = {0};
    bool known = note_digests(root, cases, &needed, 0);
    char **names = list_folder(blobs);

    for (char **name = names; known && *name; name++)
        if (strspn(*name, HEX_DIGITS) == SHA256_DIGITS &&
            strcmp(*name + SHA256_DIGITS, BLOB_SUFFIX) == 0 &&
            !map_get(&needed, hash_bytes(HASH_START, *name, SHA256_DIGITS)))
            remove_in(blobs, *name);
    free_names(names);
    map_free(&needed, NULL);
    free(cases);
    free(blobs);
}
