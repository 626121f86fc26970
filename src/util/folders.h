// SPDX-License-Identifier: MIT
/* Making folders, and looking into them. */
#pragma once

#include <stdbool.h>

bool is_folder(const char *path);
bool is_link(const char *path);

/* A read-only descriptor of the folder, or of the folder that contains `path`; or -1. */
int open_directory(const char *path);
int open_directory_of(const char *path);

/* With those above it, for the owner alone; one that is there will do. It sets errno when it fails.
 */
bool make_folder(const char *path);

/* The names in a folder that are not hidden, sorted; on the heap, and ended by NULL. */
char **list_folder(const char *path);
void free_names(char **names);
