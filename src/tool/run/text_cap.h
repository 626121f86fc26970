// SPDX-License-Identifier: MIT
/* Cuts a file of text down to a size, between two records, and says so in a line of its own. */
#pragma once
#include "shared/base/basics.h"

/* Leaves the descriptor at the new end. It sets errno if it fails. Only a regular file is cut. */
bool text_cap_cut(int fd, uint64_t cap, bool keeps_newest);
