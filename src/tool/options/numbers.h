// SPDX-License-Identifier: MIT
/* The values of options that stay in this process. An absent one, NULL, changes nothing. */
#pragma once

#include "tool/options/command.h"
#include "tool/reader/compare.h"

/* `option` names it in the error. */
bool parse_duration(const char *option, const char *text, uint64_t *ns, struct error *error);
bool parse_count(const char *option, const char *text, uint64_t least, uint64_t *count,
                 struct error *error);

/* --rtol, --atol and --ulp. */
bool parse_tolerance(const struct request *request, struct tolerance *tolerance,
                     struct error *error);
