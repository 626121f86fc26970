// SPDX-License-Identifier: MIT
/* The values of options that stay in this process. An absent one, NULL, changes nothing. */
#pragma once

#include "shared/settings/quantities.h"

/* `option` names it in the error. */
bool parse_duration(const char *option, const char *text, uint64_t *ns, struct error *error);
bool parse_count(const char *option, const char *text, uint64_t least, uint64_t *count,
                 struct error *error);
