// SPDX-License-Identifier: MIT
/* Reads environment variables safely from inside someone else's program. */
#pragma once

/*
 * Like secure_getenv(), but NULL for an empty value. It also works before the C library has set up
 * `environ`, and after clearenv().
 */
const char *environment_value(const char *name);
