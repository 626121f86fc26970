// SPDX-License-Identifier: MIT
/* The pieces of a device's trace point as text. */
#pragma once
#include "tool/output/printer.h"
#include "tool/reader/catalog.h"
#include "tracedat/device_format.h"

/* "3@step"; "graph" or "device" where there is no one launch. */
void render_device_launch(struct text *out, const struct catalog *catalog,
                          const struct device_origin *origin);

/* "5", or "5,2" with more axes. */
void render_item(struct text *out, const uint32_t item[static 3]);

/* The message, behind its kind unless that is FLYREC_TRACE. `scratch` is overwritten. */
void render_device_message(struct printer *printer, const struct event *event, bool with_source,
                           struct text *scratch);
