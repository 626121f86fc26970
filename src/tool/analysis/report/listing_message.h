// SPDX-License-Identifier: MIT
/* The record that a listing has for an event of a trace point. */
#pragma once

#include "tool/analysis/report/listing.h"

void list_message(struct listing *listing, const struct event *event);
