// SPDX-License-Identifier: MIT
/* kernels.cu, compiled for the host. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#define MAX_HOST_PARAMETERS 64

struct host_kernel;

/* NULL if there is none. */
const struct host_kernel *host_kernel_named(const char *symbol);
void *host_variable_named(const char *symbol);

/* The variable of <flyrec/device.h>, which all modules that have it share. */
#define HOST_SCOPE_BYTES 64
unsigned *host_scope(void);

void host_kernel_run(const struct host_kernel *kernel, const unsigned grid[3],
                     const unsigned block[3], void **arguments);

#ifdef __cplusplus
}
#endif
