// SPDX-License-Identifier: MIT
/*
 * Keeps two running commands from writing under one name. A claim is a lock on one byte of the
 * folder, so it ends with its process and leaves no file. Other hosts may not see it.
 */
#pragma once

/* NAME.2.EXTENSION for 2, on the heap. */
char *name_with_number(const char *path, unsigned number);

/*
 * Claims `path` or, if that is taken, the first of its numbered names that is neither taken nor
 * there. `*number` is then that number, and otherwise 0. Returns a descriptor that holds the claim
 * until it is closed; -1 where the folder cannot be locked.
 */
int name_claim(const char *path, unsigned *number);

/* The same, but it goes straight to the numbered names above `*number`. */
int name_claim_another(const char *path, unsigned *number);
