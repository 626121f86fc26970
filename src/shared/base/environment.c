// SPDX-License-Identifier: MIT
#include "shared/base/environment.h"

#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* The loader points this at what the kernel passed: argc, the arguments, NULL, the environment. */
extern char **initial_stack __asm__("__libc_stack_end");

const char *environment_value(const char *name)
{
    char **variables = environ ? environ : initial_stack + (uintptr_t)initial_stack[0] + 2;
    size_t length = strlen(name);

    if (getauxval(AT_SECURE))
        return NULL;
    for (; *variables; variables++)
        if (strncmp(*variables, name, length) == 0 && (*variables)[length] == '=')
            return (*variables)[length + 1] ? *variables + length + 1 : NULL;
    return NULL;
}
