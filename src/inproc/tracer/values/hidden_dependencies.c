// SPDX-License-Identifier: MIT
#include "inproc/tracer/values/hidden_dependencies.h"

#include "inproc/tracer/bounded_wait.h"

static int64_t pending; /* relaxed: it guards no data */
static struct bounded_wait wait = {.limit_ns = 3 * NS_PER_SECOND};

void hidden_dependency_begin(void)
{
    __atomic_add_fetch(&pending, 1, __ATOMIC_RELAXED);
}

void hidden_dependency_end(void)
{
    if (__atomic_sub_fetch(&pending, 1, __ATOMIC_RELAXED) == 0)
        bounded_wait_reset(&wait);
}

bool hidden_dependencies_pending(void)
{
    return __atomic_load_n(&pending, __ATOMIC_RELAXED) > 0;
}

static bool none_is_pending(const void *unused)
{
    (void)unused;
    return !hidden_dependencies_pending();
}

bool hidden_dependencies_await(void)
{
    return bounded_wait_until(&wait, none_is_pending, NULL);
}
