// SPDX-License-Identifier: MIT
/* The lines for what a library reports through <flyrec/command.h>. */
#pragma once

#include "tool/analysis/report/listing.h"

void list_offload_post(struct listing *listing, const struct event *event);
void list_offload_end(struct listing *listing, const struct event *event);
