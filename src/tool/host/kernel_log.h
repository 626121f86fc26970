// SPDX-License-Identifier: MIT
/* Reads the kernel log's lines about GPUs and the OOM killer. */
#pragma once

#include "util/text.h"

#define KERNEL_LOG "/dev/kmsg"
#define KERNEL_LOG_LINES 100

/* Adds the newest of those lines, as "[seconds] words", each with a NUL. Returns 0 or an errno. */
int kernel_log_read(const char *path, struct text *lines);
