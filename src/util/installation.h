// SPDX-License-Identifier: MIT
/* Finds flyrec's files in lib/, which is next to the command's bin/. */
#pragma once

#include "shared/base/basics.h"

#include <limits.h>

/* Gives the absolute path of lib/NAME, without links. */
bool installation_find(const char *name, char path[static PATH_MAX], struct error *error);
