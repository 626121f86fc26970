// SPDX-License-Identifier: MIT
#include "inproc/tracer/values/hazards.h"

#include "inproc/tracer/patience.h"

static int64_t pending; /* relaxed: it guards no data */
static struct patience patience = {.limit_ns = 3 * NS_PER_SECOND};

void hazard_begin(void)
{
    __atomic_add_fetch(&pending, 1, __ATOMIC_RELAXED);
}

void hazard_end(void)
{
    if (__atomic_sub_fetch(&pending, 1, __ATOMIC_RELAXED) == 0)
        patience_renew(&patience);
}

bool hazards_pending(void)
{
    return __atomic_load_n(&pending, __ATOMIC_RELAXED) > 0;
}

static bool none_is_pending(const void *unused)
{
    (void)unused;
    return !hazards_pending();
}

bool hazards_outlast(void)
{
    return patience_wait(&patience, none_is_pending, NULL);
}
