// SPDX-License-Identifier: MIT
/* Removes from a capture folder what no case needs. The caller has the folder to itself. */
#pragma once
#include <stdbool.h>

#define PARTIAL_PREFIX ".partial-"

/* Files that a killed capture was writing. Returns whether there were any, as does the next. */
bool garbage_remove_partials(const char *root);

/* The manifests in a dataset's folder, and then the folder if nothing else is in it. */
bool garbage_remove_dataset(const char *path);

/* The blobs that no file under the cases names, whatever its version. */
void garbage_remove_blobs(const char *root);
