// SPDX-License-Identifier: MIT
/* Checks that load third-party libraries. They run in a child, which may crash or hang. */
#pragma once
#include "util/text.h"

/* If these fail, the error says what became of the child: "has crashed" or the like. */

/* Appends the reason why the library does not load; nothing if it loads. */
bool probe_library(const char *path, struct text *problem, struct error *error);

/* Appends the output of devices_list(). */
bool probe_devices(struct text *lines, struct error *error);
