// SPDX-License-Identifier: MIT
/* The statistics of devices' trace points. */
#pragma once
#include "tool/analysis/stat/device_statistics.h"
#include "tool/output/printer.h"

void device_summary_print(struct printer *printer, const struct device_statistics *statistics);

/* The member "device" of a JSON object. */
void device_summary_add_json(struct text *out, const struct device_statistics *statistics,
                             const struct catalog *catalog);
