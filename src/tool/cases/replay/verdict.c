// SPDX-License-Identifier: MIT
#include "tool/cases/replay/verdict.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void verdict_enter(struct verdict *verdict, const char *stage)
{
    snprintf(verdict->stage, sizeof verdict->stage, "%s", stage);
    /* Relaxed, like the load in outlast(): it only has to be seen in time. */
    __atomic_fetch_add(&verdict->progress, 1, __ATOMIC_RELAXED);
}

/*
 * It leaves everything as it is: a runtime that has just failed may not survive its own clean-up.
 */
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
