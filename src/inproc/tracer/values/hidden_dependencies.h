// SPDX-License-Identifier: MIT
/*
 * A hidden dependency is unfinished work that may be waiting for the program in a way that no event
 * shows: a callback that wants a lock, a native kernel, or a launch that can spin on memory that
 * the host writes. If flyrec waited for the device behind such work, it could deadlock. They are
 * counted only if `session_reads_back`; callbacks also where a visit may come.
 */
#pragma once
#include <stdbool.h>

void hidden_dependency_begin(void);
void hidden_dependency_end(void);

bool hidden_dependencies_pending(void);

/* Waits up to three seconds for all to end, and returns whether they did. Flush queues first. */
bool hidden_dependencies_await(void);
