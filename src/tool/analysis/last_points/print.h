// SPDX-License-Identifier: MIT
/* Where each launch that has not ended stands: the last trace point of each work-item. */
#pragma once
#include "tool/analysis/last_points/last_points.h"
#include "tool/output/printer.h"
#include "tool/reader/catalog.h"

void last_points_print(struct printer *printer, const struct last_points *points,
                       const struct catalog *catalog);
