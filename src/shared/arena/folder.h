// SPDX-License-Identifier: MIT
/* The folder that holds a user's arenas. Nothing here allocates. */
#pragma once

#include "shared/base/basics.h"

#include <limits.h>

/*
 * Finds $FLYREC_DIR or a private folder in /dev/shm, and creates it if need be. A folder or link
 * that another user could have planted is refused.
 */
bool folder_find(char path[static PATH_MAX], struct error *error);

/* For libflyrec, which runs unattended: FLYREC_DIR may not be a link, even the user's own. */
bool folder_find_strictly(char path[static PATH_MAX], struct error *error);
