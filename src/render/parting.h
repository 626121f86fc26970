// SPDX-License-Identifier: MIT
/* Where the ranks of a job part, and which is the odd one. */
#pragma once

#include "model/ranks.h"
#include "render/printer.h"

void parting_print(struct printer *printer, const struct ranks *job, const struct parting *parting);
void parting_print_json(struct printer *printer, const struct ranks *job,
                        const struct parting *parting);
