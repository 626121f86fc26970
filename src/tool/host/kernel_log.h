// SPDX-License-Identifier: MIT
/* What the kernel's log says of GPUs. */
#pragma once

#include "util/text.h"

#define KERNEL_LOG "/dev/kmsg"
#define KERNEL_LOG_LINES 100

/* Adds the newest such lines, as "[seconds] words", each with a NUL. Returns 0 or an errno. */
int kernel_log_read(const char *path, struct text *lines);
