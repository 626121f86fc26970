// SPDX-License-Identifier: MIT
/*
 * The memory in a compressed kdump file, as makedumpfile and QEMU write it. libkdumpfile runs in a
 * child, since some damage makes it crash.
 */
#pragma once

#include "shared/base/basics.h"

struct kdump;

/* Whether a file that begins with these 16 bytes is a compressed kdump file. */
bool kdump_is_compressed(const char *start);

/* NULL on failure. `fd` is of a plain file, and stays the caller's. */
struct kdump *kdump_open(int fd, struct error *error);

/* The next pages of the dump that are not blank, until `size` is full or they end. */
size_t kdump_read_pages(struct kdump *dump, char *buffer, size_t size);

/* After the last page: whether any page could not be read. */
bool kdump_is_damaged(const struct kdump *dump);

void kdump_close(struct kdump *dump);
