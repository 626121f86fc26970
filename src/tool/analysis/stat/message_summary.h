// SPDX-License-Identifier: MIT
/* The totals of channels' events, spans and counters: as tables, or as members of a JSON object. */
#pragma once

#include "tool/output/printer.h"
#include "tool/reader/messages.h"

void message_summary_print(struct printer *printer, const struct message_statistics *statistics);
void message_summary_add_json(struct text *out, const struct message_statistics *statistics);
