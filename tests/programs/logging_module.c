// SPDX-License-Identifier: MIT
/* A library that logs as it is loaded and unloaded. */
#include <flyrec/flyrec.h>

static FLYREC_DEFINE_CHANNEL(module, "module", 3, 0, 0);

static __attribute__((constructor(101))) void at_load(void)
{
    flyrec_log(module, 1, "module %s", "loaded");
}

static __attribute__((destructor(101))) void at_unload(void)
{
    flyrec_log(module, 1, "module %s", "unloaded");
}
