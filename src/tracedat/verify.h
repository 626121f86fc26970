// SPDX-License-Identifier: MIT
/*
 * Compares a file with its checksums, if it has any. Damage becomes the file's `problem`, and does
 * not stop the reading.
 */
#pragma once

#include "tracedat/file.h"

/* For file_open(), once the options are read: finds the checksums, and checks all of the head. */
void verify_head(struct dat_file *file);

/*
 * Checks the blocks that hold these bytes of a stream, which were read from `offset`. False if one
 * does not match. A block that is cut short, or whose checksum is damaged, passes.
 */
bool verify_bytes(struct dat_file *file, uint64_t offset, struct span bytes);

/* Checks all that follows the head, including what no reader needs. */
void verify_rest(struct dat_file *file);
