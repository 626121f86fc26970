// SPDX-License-Identifier: MIT
/* The memory in a compressed kdump file, as makedumpfile and QEMU write it. */
#pragma once

#include "base/basics.h"

struct kdump;

/* Whether a file that begins with these 16 bytes is one. */
bool kdump_is_compressed(const char *start);

/* Or is in makedumpfile's form for pipes, which may hold an ELF dump instead. */
bool kdump_is_flattened(const char *start);

/* Like read(), but it fills the buffer unless the input ends. */
typedef size_t kdump_source(void *context, char *buffer, size_t size);

/*
 * Copies a dump to an unnamed file in TMPDIR or /var/tmp, since the library must seek in it, and
 * undoes any flattening. Returns its descriptor, or -1.
 */
int kdump_make_file(kdump_source *source, void *context, bool *is_cut, struct error *error);

/* NULL on failure. `fd` stays the caller's, and must outlive it. */
struct kdump *kdump_open(int fd, struct error *error);

/* The next pages that the dump has, until `size` is full or they end. */
size_t kdump_read_pages(struct kdump *dump, char *buffer, size_t size);

/* Whether some that it should have could not be read. */
bool kdump_is_damaged(const struct kdump *dump);

void kdump_close(struct kdump *dump);
