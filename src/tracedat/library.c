// SPDX-License-Identifier: MIT
#include "tracedat/library.h"

#include <flyrec/tracedat.h>

__thread struct error library_error;

const char *flyrec_dat_error(void)
{
    return library_error.message;
}

/* The library is linked with --wrap=free, which sends its own calls of free() here. */
void wrapped_free(void *block) __asm__("__wrap_free");
void real_free(void *block) __asm__("__real_free");

__attribute__((used)) void wrapped_free(void *block)
{
    alloc_pool_forget(block);
    real_free(block);
}
