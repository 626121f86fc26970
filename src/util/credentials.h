// SPDX-License-Identifier: MIT
/* Removes passwords from URLs and addresses before they are stored. */
#pragma once

#include "util/text.h"

/*
 * Adds `value` without each `user:password@` in it, and without a lone `token@` behind a scheme.
 * Where it is unclear how much is the password, it leaves out more.
 */
void text_add_without_credentials(struct text *out, const char *value);
