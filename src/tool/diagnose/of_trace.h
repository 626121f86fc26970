// SPDX-License-Identifier: MIT
/* What a run's own events and facts say of each layer. */
#pragma once
#include "tool/diagnose/findings.h"
#include "tool/reader/elf_formats.h"

/* All layers but decoding, which only a reader can tell. The catalog has seen all events. */
void examine_run(struct findings *findings, const struct catalog *catalog,
                 const struct metadata *metadata);

/* Whether no call, message or device's record was kept. */
bool catalog_is_empty(const struct catalog *catalog);

#define UNDETACHED_WORDS \
    "the program died with a region attached, so the device's last records may be missing"

/* Reads the file, and looks at all layers. `image` may be NULL. Returns whether it has events. */
bool examine_file(struct findings *findings, const char *path, const struct elf_formats *image);
