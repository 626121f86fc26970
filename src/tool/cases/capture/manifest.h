// SPDX-License-Identifier: MIT
/* A case as JSON; docs/format.md describes it. Keys may be added without a new version. */
#pragma once
#include "tool/cases/capture/case.h"

#define MANIFEST_FORMAT "flyrec-case"
#define MANIFEST_VERSION 1
#define MANIFEST_MAX_BYTES (16u << 20)
#define MANIFEST_MAX_ARGUMENTS 4096

extern const struct named_value manifest_kinds[], manifest_origins[], manifest_outcomes[];

void manifest_write(const struct test_case *test, struct text *out);

enum manifest_status {
    MANIFEST_SOUND,
    MANIFEST_BAD,
    MANIFEST_NEWER,
};

/* Trusts nothing in `text`. The case must be freed whatever the result. */
enum manifest_status manifest_read(struct span text, struct test_case *test, struct error *error);
