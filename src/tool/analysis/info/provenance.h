// SPDX-License-Identifier: MIT
/* Where, when and how a trace was recorded, as text or as JSON. */
#pragma once

#include "tool/output/printer.h"
#include "tool/reader/catalog.h"
#include "tracedat/reader.h"

/* The catalog has been fed the whole trace. */
void provenance_print(struct printer *printer, const struct trace *trace,
                      const struct catalog *catalog);
void provenance_print_json(struct printer *printer, const struct trace *trace,
                           const struct catalog *catalog);
