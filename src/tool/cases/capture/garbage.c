// SPDX-License-Identifier: MIT
#include "tool/cases/capture/garbage.h"

#include "shared/base/affix.h"
#include "tool/cases/capture/blob.h"
#include "tool/cases/capture/folder.h"
#include "util/alloc.h"
#include "util/folders.h"
#include "util/io.h"
#include "util/string_map.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEX_DIGITS "0123456789abcdef"
#define MAX_DEPTH 8

bool garbage_remove_partials(const char *root)
{
    DIR *folder = opendir(root);
    bool found = false;

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (starts_with(entry->d_name, PARTIAL_PREFIX))
            found |= unlinkat(dirfd(folder), entry->d_name, 0) == 0;
    if (folder)
        closedir(folder);
    return found;
}

static void remove_in(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);

    unlink(path);
    free(path);
}

bool garbage_remove_dataset(const char *path)
{
    char **names = list_folder(path);
    char *aside = xasprintf("%s-%" PRIx64 OLD_SUFFIX, path, clock_ns(CLOCK_REALTIME));

    for (char **name = names; *name; name++)
        if ((isdigit((unsigned char)**name) && strchr(*name, '@') &&
             ends_with(*name, MANIFEST_SUFFIX)) ||
            strcmp(*name, INCOMPLETE_FILE) == 0)
            remove_in(path, *name);

    bool gone = rmdir(path) == 0 || errno == ENOENT || rename(path, aside) == 0;

    free_names(names);
    free(aside);
    return gone;
}

static struct span key_of(const char *sha256)
{
    return (struct span){.data = sha256, .size = SHA256_DIGITS};
}

static void note_blob(const char *root, const char *sha256, struct string_map *needed,
                      unsigned depth)
{
    struct patch_header header;

    if (string_map_get_bytes(needed, key_of(sha256)))
        return;

    char *path = blob_path(root, sha256);

    string_map_set_bytes(needed, key_of(sha256), needed);
    if (depth < PATCH_MAX_DEPTH && blob_patch_header(path, &header))
        note_blob(root, header.base, needed, depth + 1);
    free(path);
}

/* NULs are dropped, so that the digests in a manifest saved as UTF-16 are found too. */
static bool note_file(const char *root, const char *path, struct string_map *needed)
{
    struct text text = {0};
    bool read = read_file(path, MANIFEST_MAX_BYTES, &text);
    size_t kept = 0;

    for (size_t i = 0; i < text.length; i++)
        if (text.data[i])
            text.data[kept++] = (char)tolower((unsigned char)text.data[i]);
    text.length = kept;
    for (const char *at = text_string(&text); *(at += strcspn(at, HEX_DIGITS));
         at += strspn(at, HEX_DIGITS))
        if (strspn(at, HEX_DIGITS) == SHA256_DIGITS)
            note_blob(root, at, needed, 0);
    text_free(&text);
    return read;
}

/* False if something could not be read, or is a link, since that may need any blob. */
static bool note_digests(const char *root, const char *path, struct string_map *needed,
                         unsigned depth)
{
    struct stat status;

    if (lstat(path, &status) != 0 || S_ISLNK(status.st_mode))
        return false;
    if (!S_ISDIR(status.st_mode))
        return !S_ISREG(status.st_mode) || note_file(root, path, needed);

    char **names = list_folder(path);
    bool whole = depth < MAX_DEPTH && access(path, R_OK | X_OK) == 0;

    for (char **name = names; whole && *name; name++) {
        char *inner = xasprintf("%s/%s", path, *name);

        whole = note_digests(root, inner, needed, depth + 1);
        free(inner);
    }
    free_names(names);
    return whole;
}

void garbage_remove_blobs(const char *root)
{
    char *cases = xasprintf("%s/" CASES_FOLDER, root), *blobs = xasprintf("%s/" BLOBS_FOLDER, root);
    struct string_map needed = {0};
    bool known = note_digests(root, cases, &needed, 0);
    char **names = list_folder(blobs);

    for (char **name = names; known && *name; name++)
        if (strspn(*name, HEX_DIGITS) == SHA256_DIGITS &&
            strcmp(*name + SHA256_DIGITS, BLOB_SUFFIX) == 0 &&
            !string_map_get_bytes(&needed, key_of(*name)))
            remove_in(blobs, *name);
    free_names(names);
    string_map_free(&needed, NULL);
    free(cases);
    free(blobs);
}
