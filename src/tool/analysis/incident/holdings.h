// SPDX-License-Identifier: MIT
/* The memory that is allocated at one moment, and by whom. */
#pragma once

#include "shared/arena/scoreboard.h"
#include "tool/reader/sites.h"

/*
 * The rows that are in use, on the heap and with the most bytes first. Those of sites that read the
 * same are one.
 */
struct scoreboard_holding *
holdings_listed(const struct scoreboard_holding rows[static SCOREBOARD_HOLDINGS],
                struct sites *sites, size_t *count);
