// SPDX-License-Identifier: MIT
/* SHA-256 (FIPS 180-4), for code inside the traced program, which can have no library for it. */
#pragma once
#include "shared/base/basics.h"

#define SHA256_BYTES 32

void sha256_of(struct span data, uint8_t digest[static SHA256_BYTES]);

/* Hashes a regular file, and gives its size. Sets errno on failure. */
bool sha256_of_file(const char *path, uint8_t digest[static SHA256_BYTES], uint64_t *bytes);
