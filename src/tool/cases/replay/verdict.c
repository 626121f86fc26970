// SPDX-License-Identifier: MIT
#include "tool/cases/replay/verdict.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void verdict_enter(struct verdict *verdict, const char *stage)
{
    snprintf(verdict->stage, sizeof verdict->stage, "%s", stage);
    /* Relaxed, like the load in wait_for_child(): it only has to be seen in time. */
    __atomic_fetch_add(&verdict->progress, 1, __ATOMIC_RELAXED);
}

/* Exits without cleaning up, since a runtime that has just failed may crash in its clean-up. */
void verdict_conclude(struct verdict *verdict, enum result result, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(verdict->detail, sizeof verdict->detail, format, arguments);
    va_end(arguments);
    verdict->result = result;
    verdict->concluded = true;
    fflush(stdout);
    _exit(0);
}
