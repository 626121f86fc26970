// SPDX-License-Identifier: MIT
/* Removes from a capture folder what no case needs. */
#pragma once
#include <stdbool.h>

#define PARTIAL_PREFIX ".partial-"

/* The manifests in a dataset's folder, and that folder; it is renamed if other files are in it. */
bool garbage_remove_dataset(const char *path);

/* For these two, the caller has the folder to itself. */

/* Files that a killed capture was writing. Returns whether there were any. */
bool garbage_remove_partials(const char *root);

/*
 * The blobs that no file under the cases names, whatever its version; none if one cannot be read.
 */
void garbage_remove_blobs(const char *root);
