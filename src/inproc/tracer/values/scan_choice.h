// SPDX-License-Identifier: MIT
/* Decides as what type --nan scans each region of a launch. docs/nan.md has the order of evidence.
 */
#pragma once

#include "inproc/tracer/values/footprint.h"
#include "inproc/tracer/values/scan.h"

struct scan_choice {
    enum scan_mode mode;
    struct element element;
    bool has_type; /* a scan that finds nothing shows that there is nothing */
};

/* Whether the launch may keep floats, or copy them, in memory that is declared as integers. */
bool footprint_may_pun(const struct footprint *footprint);

/* Also notes the region's type in its memory, for later launches. */
struct scan_choice scan_choose(const struct footprint_region *region, bool may_pun);
