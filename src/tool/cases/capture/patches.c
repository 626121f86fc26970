// SPDX-License-Identifier: MIT
#include "tool/cases/capture/patches.h"

#include "util/alloc.h"

#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#define KEPT_BYTES (32u << 20)
#define LEAST_BYTES 8192 /* no patch is tried for a smaller blob */
#define LEVEL 3
#define WINDOW_LOG 23
#define TRIES 4 /* after this many misses, only every RETRY-th blob is tried */
#define RETRY 16

struct patch_base {
    struct content content;
    struct text data;
    uint64_t misses;
};

static void free_base(void *data)
{
    text_free(&((struct patch_base *)data)->data);
    free(data);
}

void patches_keep(struct patches *patches, uint64_t argument, const struct content *content,
                  struct span data)
{
    if (data.size < LEAST_BYTES || data.size > PATCH_MAX_BYTES)
        return;
    if (patches->bytes > KEPT_BYTES) {
        map_free(&patches->bases, free_base);
        patches->bases = (struct map){0};
        patches->bytes = 0;
    }
    if (!map_get(&patches->bases, argument))
        map_set(&patches->bases, argument, xzalloc(sizeof(struct patch_base)));

    struct patch_base *base = map_get(&patches->bases, argument);

    /* A prefix of the current base would make no better base. */
    if (data.size <= base->data.length && memcmp(data.data, base->data.data, data.size) == 0)
        return;
    patches->bytes -= base->data.capacity;
    base->content = *content;
    base->data.length = 0;
    text_add_bytes(&base->data, data.data, data.size);
    patches->bytes += base->data.capacity;
}

/* Fills the header. False if the base is gone, or its chain of patches is too long. */
static bool describe(const struct patch_base *base, const char *root, struct patch_header *header)
{
    char *path = blob_path(root, base->content.sha256);
    uint32_t depth = blob_patch_header(path, header) ? header->depth : 0;
    bool exists = access(path, R_OK) == 0;

    *header = (struct patch_header){.magic = PATCH_MAGIC,
                                    .size = sizeof *header - 2 * sizeof(uint32_t),
                                    .base_bytes = (uint32_t)base->data.length,
                                    .depth = depth + 1};
    memcpy(header->base, base->content.sha256, SHA256_DIGITS);
    free(path);
    return exists && depth < PATCH_MAX_DEPTH;
}

void patches_improve(struct patches *patches, void *compressor, const char *root, uint64_t argument,
                     struct span data, struct text *packed)
{
    struct patch_base *base = map_get(&patches->bases, argument);
    struct patch_header header;

    if (!base || packed->length < LEAST_BYTES || data.size > PATCH_MAX_BYTES ||
        !describe(base, root, &header))
        return;
    base->misses++;
    if (base->misses > TRIES && base->misses % RETRY)
        return;

    /* The output is limited to a size worth having, so that zstd gives up early. */
    size_t room = packed->length * 7 / 8;

    patches->packed.length = 0;
    text_add_bytes(&patches->packed, &header, sizeof header);
    ZSTD_CCtx_reset(compressor, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_refPrefix(compressor, base->data.data, base->data.length);

    size_t size =
        ZSTD_compress2(compressor, text_extend(&patches->packed, room), room, data.data, data.size);

    if (ZSTD_isError(size))
        return;
    base->misses = 0;
    packed->length = 0;
    text_add_bytes(packed, patches->packed.data, sizeof header + size);
}

void patches_free(struct patches *patches)
{
    map_free(&patches->bases, free_base);
    text_free(&patches->packed);
}
