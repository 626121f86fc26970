// SPDX-License-Identifier: MIT
/* What is said of trace points as a whole: their statistics, and where a hung launch stands. */
#pragma once
#include "model/device_statistics.h"
#include "model/last_points.h"
#include "render/printer.h"

void device_summary_print(struct printer *printer, const struct device_statistics *statistics);

/* The member "device" of a JSON object. */
void device_summary_add_json(struct text *out, const struct device_statistics *statistics,
                             const struct catalog *catalog);

void last_points_print(struct printer *printer, const struct last_points *points,
                       const struct catalog *catalog);
