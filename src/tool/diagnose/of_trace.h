// SPDX-License-Identifier: MIT
/* Finds the layer at fault (findings.h) from a run's own events and metadata. */
#pragma once
#include "tool/diagnose/findings.h"
#include "tool/reader/elf_formats.h"

/* Examines all layers except LAYER_DECODE. The catalog must have seen all events. */
void examine_run(struct findings *findings, const struct catalog *catalog,
                 const struct metadata *metadata);

/* Whether no call, message or device's record was kept. */
bool catalog_is_empty(const struct catalog *catalog);

/* Completes "3 event" or "1 event" with the plural and the verb. */
static inline const char *plural_was(uint64_t count)
{
    return count == 1 ? " was" : "s were";
}

#define UNDETACHED_WORDS \
    "the program died with a region attached, so the device's last records may be missing"

/* Examines all layers. `image` may be NULL. Returns false if the file opens and has no events. */
bool examine_file(struct findings *findings, const char *path, const struct elf_formats *image);
