// SPDX-License-Identifier: MIT
/* json-c takes up to 800 bytes for a value of three characters, so values are counted first. */
#pragma once

#include "shared/base/basics.h"

#define JSON_MAX_VALUES 262144
#define JSON_TOO_MANY_VALUES "it has more than 262,144 values"

/* Of the object or list at the start of `text`, which need not be sound. */
bool json_has_too_many_values(struct span text);
