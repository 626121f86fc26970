// SPDX-License-Identifier: MIT
/* A device's trace points in a listing. */
#pragma once
#include "tool/analysis/report/listing.h"

/* Keeps it for under its launch, which has yet to be listed. */
void listing_hold_device_point(struct listing *listing, const struct event *event);

/* By itself, with the name of its launch. */
void list_device_point(struct listing *listing, const struct event *event);
