// SPDX-License-Identifier: MIT
/* Where each launch that has not ended stands: the last trace point of each work-item. */
#pragma once
#include "model/catalog.h"
#include "model/last_points.h"
#include "render/printer.h"

void last_points_print(struct printer *printer, const struct last_points *points,
                       const struct catalog *catalog);
