// SPDX-License-Identifier: MIT
#pragma once

/*
 * Registers the fork handlers, once. The constructor does that; but the tracer's runs after those
 * of the program's libraries, and one of these may record and then fork.
 */
void lifecycle_watch_forks(void);
