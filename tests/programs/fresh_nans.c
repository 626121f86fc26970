// SPDX-License-Identifier: MIT
/* Preloaded, it gives PoCL's new buffers the bits of NaNs, which MALLOC_PERTURB_ cannot. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

__attribute__((visibility("default"))) int posix_memalign(void **memory, size_t alignment,
                                                          size_t size)
{
    *memory = memalign(alignment, size);
    if (*memory)
        memset(*memory, 0xff, size);
    return *memory ? 0 : ENOMEM;
}
