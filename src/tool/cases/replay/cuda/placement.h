// SPDX-License-Identifier: MIT
/* Where a case's allocations are to go, so that they have their captured addresses again. */
#pragma once

#include "tool/cases/capture/case.h"
#include "tool/reader/addresses.h"

#define USUAL_GRANULE (2u << 20)

/* Address ranges, in whole granules and merged, that cover all allocations but module variables. */
struct addresses placement_of(const struct test_case *test, uint64_t granule);
