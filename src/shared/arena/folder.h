// SPDX-License-Identifier: MIT
/* The folder that holds a user's arenas. Nothing here allocates. */
#pragma once

#include "shared/base/basics.h"

#include <limits.h>

/*
 * $FLYREC_DIR or a private folder in /dev/shm, made if need be. One that another user could have
 * planted is refused.
 */
bool folder_find(char path[static PATH_MAX], struct error *error);

/* For a library, which nobody is watching: it does not follow even the user's own link. */
bool folder_find_strictly(char path[static PATH_MAX], struct error *error);
