// SPDX-License-Identifier: MIT
/* The formats in the image of a freestanding device, which only the image that ran may give. */
#pragma once
#include "tool/reader/catalog.h"

#include <nettle/sha2.h>

#define ELF_FILE_MAX_BYTES (1u << 30)

struct elf_formats {
    const char *path;
    uint8_t sha256[SHA256_DIGEST_SIZE];
    struct metadata metadata; /* see tool/reader/device_decoder.h */
};

/* Unless it fails, free `facts`. */
bool elf_formats_load(struct elf_formats *image, const char *path, struct error *error);

/* Whether the event is the definition of that very image. */
bool elf_formats_match(const struct elf_formats *image, const struct event *event);

/* Whether the catalog has it. If not, the error gives its hash, and those that were recorded. */
bool elf_formats_check(const struct elf_formats *image, const struct catalog *catalog,
                       struct error *error);
