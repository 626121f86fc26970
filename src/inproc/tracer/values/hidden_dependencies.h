// SPDX-License-Identifier: MIT
/*
 * Work under way that may be waiting for the program in a way that no event shows: a callback that
 * wants a lock, a native kernel, or a launch that can spin on memory that the host writes. To wait
 * for the device behind one could be to wait for ever. They are counted only where the session
 * copies.
 */
#pragma once
#include <stdbool.h>

void hidden_dependency_begin(void);
void hidden_dependency_end(void);

bool hidden_dependencies_pending(void);

/* Gives them three seconds to end; see inproc/tracer/bounded_wait.h. Flush first. */
bool hidden_dependencies_await(void);
