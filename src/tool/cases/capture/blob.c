// SPDX-License-Identifier: MIT
#include "tool/cases/capture/blob.h"

#include "shared/base/packing.h"
#include "tool/cases/capture/folder.h"
#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

char *blob_path(const char *root, const char *sha256)
{
    return xasprintf("%s%s" BLOBS_FOLDER "/%.64s" BLOB_SUFFIX, root, *root ? "/" : "", sha256);
}

bool blob_patch_header(const char *path, struct patch_header *header)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_patch =
        fd >= 0 && read_all_at(fd, header, sizeof *header, 0) && header->magic == PATCH_MAGIC;

    close_quietly(fd);
    for (size_t i = 0; is_patch && i < SHA256_DIGITS; i++)
        is_patch = header->base[i] && strchr("0123456789abcdef", header->base[i]);
    return is_patch;
}

void finish_sha256(struct sha256_ctx *context, char hex[static SHA256_DIGITS + 1])
{
    uint8_t digest[SHA256_DIGEST_SIZE];

    sha256_digest(context, sizeof digest, digest);
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(hex + 2 * i, 3, "%02x", digest[i]);
}

/* `out` has one spare byte, which detects a blob that is too long. */
static bool unpack(int fd, struct span base, ZSTD_outBuffer *out)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    static char packed[1 << 17];
    size_t more = 1;

    if (base.data) {
        lseek(fd, sizeof(struct patch_header), SEEK_SET);
        ZSTD_DCtx_refPrefix(context, base.data, base.size);
    }
    for (ssize_t got; !ZSTD_isError(more) && out->pos < out->size &&
                      (got = read(fd, packed, sizeof packed)) > 0;)
        for (ZSTD_inBuffer in = {packed, (size_t)got, 0};
             in.pos < in.size && !ZSTD_isError(more) && out->pos < out->size;)
            more = ZSTD_decompressStream(context, out, &in);
    ZSTD_freeDCtx(context);
    return more == 0 && out->pos == out->size - 1;
}

static bool has_digest(const uint8_t *data, const struct content *content)
{
    char hex[SHA256_DIGITS + 1];
    struct sha256_ctx context;

    sha256_init(&context);
    sha256_update(&context, content->bytes, data);
    finish_sha256(&context, hex);
    return strcmp(hex, content->sha256) == 0;
}

static bool refuse_size(const char *name, const struct content *content, struct error *error)
{
    return fail(error,
                "%s is damaged or altered: it does not unpack to the %" PRIu64
                " bytes that the manifest says",
                name, content->bytes);
}

static bool is_too_short(const char *path, const struct content *content)
{
    struct stat status;

    return stat(path, &status) == 0 && content->bytes / ZSTD_MAX_RATIO > (uint64_t)status.st_size;
}

static bool read_content(const char *path, const char *name, const struct content *content,
                         struct span base, uint8_t *data, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool whole;

    if (fd < 0 || content->file)
        whole = (fd >= 0 && read_all_at(fd, data, content->bytes, 0)) ||
                fail(error, "%s cannot be read: %s", name, strerror(errno));
    else if (!unpack(fd, base, &(ZSTD_outBuffer){data, content->bytes + 1, 0}))
        whole = refuse_size(name, content, error);
    else
        whole = has_digest(data, content) ||
                fail(error, "%s is altered: its SHA-256 is not its name", name);
    close_quietly(fd);
    return whole;
}

static uint8_t *load(const struct case_folder *folder, const struct content *content,
                     unsigned depth, struct error *error)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    char *name = content->file ? xstrdup(content->file) : blob_path("", content->sha256);
    char *path = folder_resolve(folder, name, error);
    bool fits = path && content->bytes < memory, is_short = fits && is_too_short(path, content);
    uint8_t *data = fits && !is_short ? malloc(content->bytes + 1) : NULL, *base = NULL;
    bool whole = data != NULL;
    struct patch_header patch = {0};

    if (is_short)
        refuse_size(name, content, error);
    else if (path && !data)
        error_set(error,
                  "%s is to have %" PRIu64 " bytes, a size too large for this machine's memory",
                  name, content->bytes);
    if (whole && !content->file && blob_patch_header(path, &patch)) {
        struct content named = {.bytes = patch.base_bytes};

        memcpy(named.sha256, patch.base, SHA256_DIGITS);
        whole = depth < PATCH_MAX_DEPTH && named.bytes <= PATCH_MAX_BYTES
                    ? (base = load(folder, &named, depth + 1, error)) != NULL
                    : fail(error, "%s is damaged: it is a patch of too much", name);
    }
    if (whole &&
        read_content(path, name, content, (struct span){base, patch.base_bytes}, data, error)) {
        data[content->bytes] = '\0';
    } else {
        free(data);
        data = NULL;
    }
    free(base);
    free(name);
    free(path);
    return data;
}

uint8_t *folder_load(const struct case_folder *folder, const struct content *content,
                     struct error *error)
{
    return load(folder, content, 0, error);
}
