// SPDX-License-Identifier: MIT
/*
 * A route is one way from the program to the driver. Each has its own wrappers, so that a call
 * reaches the very function that it would have reached without flyrec. Odd routes are for the _ptsz
 * and _ptds entry points, which use the per-thread default stream.
 */
#pragma once

#include "inproc/tracer/cuda/api.h"

enum {
    CUDA_ROUTES_LINKED = 2, /* the first two are the exported symbols */
    CUDA_ROUTE_COUNT = 8,   /* the rest are given out by dlsym and cuGetProcAddress */
};

extern void *cuda_real[CUDA_FUNCTION_COUNT][CUDA_ROUTE_COUNT];
extern void *const cuda_wrappers[CUDA_FUNCTION_COUNT][CUDA_ROUTE_COUNT];

/* Finds the real function behind an exported symbol; NULL if there is none. */
void *cuda_route_link(enum cuda_index function, unsigned route);

/*
 * Links every exported function that the driver has. No later call then needs the dynamic loader's
 * lock, which a library's constructor holds even while it waits for its own threads.
 */
void cuda_routes_link_all(void *driver);
