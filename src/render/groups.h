// SPDX-License-Identifier: MIT
/* The table of `flyrec stat --by`. */
#pragma once

#include "model/groups.h"
#include "model/sites.h"
#include "render/printer.h"

void groups_print(struct printer *printer, const struct groups *groups);

/* The member "groups" of a JSON object. */
void groups_add_json(struct text *out, const struct groups *groups);
