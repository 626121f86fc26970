// SPDX-License-Identifier: MIT
/*
 * Keeps two running commands from writing under one name. A claim is a lock on one byte of the
 * folder, so it ends with its process and leaves no file. Other hosts may not see it.
 */
#pragma once

/* Inserts the number before the extension, as in NAME.2.dat. The result is on the heap. */
char *name_with_number(const char *path, unsigned number);

/*
 * Claims `path` or, if another process has, the first numbered name that is unclaimed and does not
 * exist. `*number` gets that number, or 0. Returns a descriptor that holds the claim until it is
 * closed; -1 if the folder cannot be locked.
 */
int name_claim(const char *path, unsigned *number);

/* Like name_claim(), but it tries only the numbered names above `*number`. */
int name_claim_another(const char *path, unsigned *number);
