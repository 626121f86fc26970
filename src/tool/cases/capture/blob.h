// SPDX-License-Identifier: MIT
/*
 * A blob is a zstd frame. A blob that resembles another, its base, may be stored as a patch: it is
 * compressed with the base as its prefix, and a skippable frame before it names the base.
 */
#pragma once
#include "tool/cases/capture/case.h"

#include <nettle/sha2.h>

#define PATCH_MAGIC 0x184d2a5f
#define PATCH_MAX_BYTES (4u << 20) /* for a patch's contents, and for its base */
#define PATCH_MAX_DEPTH 8

struct patch_header {
    uint32_t magic;
    uint32_t size; /* of the rest of this header */
    char base[SHA256_DIGITS];
    uint32_t base_bytes;
    uint32_t depth; /* 1 if the base is no patch */
};

/* On the heap. */
char *blob_path(const char *root, const char *sha256);

/* False unless the file is a patch. */
bool blob_patch_header(const char *path, struct patch_header *header);

void finish_sha256(struct sha256_ctx *context, char hex[static SHA256_DIGITS + 1]);
