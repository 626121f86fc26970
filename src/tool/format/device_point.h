// SPDX-License-Identifier: MIT
/* The pieces of a device's trace point as text. */
#pragma once

#include "tool/output/printer.h"
#include "tool/reader/catalog.h"
#include "tracedat/device_format.h"

/* The launch that wrote the point: "3@step"; or "graph" or "device" if it has no single launch. */
void render_device_launch(struct text *out, const struct catalog *catalog,
                          const struct device_origin *origin);

/* The id of a work-item: "5", or "5,2" with more axes. */
void render_item(struct text *out, const uint32_t item[static 3]);

/* The message, after its kind ("CRIT: ") unless the kind is TRACE. `scratch` is overwritten. */
void render_device_message(struct printer *printer, const struct event *event, bool with_source,
                           struct text *scratch);
