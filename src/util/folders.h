// SPDX-License-Identifier: MIT
/* Creating and listing folders. */
#pragma once

#include <stdbool.h>

bool is_folder(const char *path);
bool is_link(const char *path);

/* A read-only descriptor of the folder, or of the folder that contains `path`; or -1. */
int open_directory(const char *path);
int open_directory_of(const char *path);

/* Like mkdir -p, with mode 0700. Sets errno if it fails. */
bool make_folder(const char *path);

/* The names in a folder that are not hidden, sorted; on the heap, and ended by NULL. */
char **list_folder(const char *path);
void free_names(char **names);
