// SPDX-License-Identifier: MIT
/* Removes from a capture folder what no case needs. */
#pragma once
#include <stdbool.h>

#define PARTIAL_PREFIX ".partial-"

/*
 * Removes a dataset's manifests and its folder. If other files remain, the folder is renamed
 * instead.
 */
bool garbage_remove_dataset(const char *path);

/* The next two functions need an exclusive lock on the folder. */

/* Removes the partial files of a killed capture. Returns whether there were any. */
bool garbage_remove_partials(const char *root);

/*
 * Removes the blobs that no file in the cases folder names, in any version. Removes nothing if a
 * file cannot be read.
 */
void garbage_remove_blobs(const char *root);
