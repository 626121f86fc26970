// SPDX-License-Identifier: MIT
/*
 * Reads trace point formats from a freestanding device's ELF image, and checks that it is the one
 * that ran.
 */
#pragma once
#include "tool/reader/catalog.h"

#include <nettle/sha2.h>

#define ELF_FILE_MAX_BYTES (1u << 30)

struct elf_formats {
    const char *path;
    uint8_t sha256[SHA256_DIGEST_SIZE];
    struct metadata metadata; /* see tool/reader/device_decoder.h */
};

/* On success, the caller frees `image->metadata`. */
bool elf_formats_load(struct elf_formats *image, const char *path, struct error *error);

/* Whether the event is the definition of that very image. */
bool elf_formats_match(const struct elf_formats *image, const struct event *event);

/* Whether the trace ran this image. If not, the error gives its hash and the recorded ones. */
bool elf_formats_check(const struct elf_formats *image, const struct catalog *catalog,
                       struct error *error);
