// SPDX-License-Identifier: MIT
/* Gives the search for hangs what only the launcher can know: who runs, and what was dropped. */
#pragma once

#include "collect/drain.h"
#include "collect/launch.h"
#include "model/hang_watch.h"

/* `drain` is the one whose events are watched. */
struct hang_evidence hangs_evidence(const struct launch *launch, struct drain *drain);
