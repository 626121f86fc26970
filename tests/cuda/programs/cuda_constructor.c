// SPDX-License-Identifier: MIT
/* A library whose constructor runs a function of the program's, under the dynamic loader's lock. */
extern void (*in_constructor)(void);

__attribute__((constructor)) static void construct(void)
{
    in_constructor();
}
