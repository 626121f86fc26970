// SPDX-License-Identifier: MIT
/* Questions that load other people's libraries, and are therefore asked in a child. */
#pragma once
#include "util/text.h"

/* If these fail, the error says what became of the child: "has crashed" or the like. */

/* Adds why the library does not load; nothing if it does. */
bool probe_library(const char *path, struct text *problem, struct error *error);

/* Adds what devices_list() gives. */
bool probe_devices(struct text *lines, struct error *error);
