// SPDX-License-Identifier: MIT
/*
 * A route is one way from the program to OpenCL, with the real functions at its end. Each route has
 * its own wrappers, so a call always reaches the very function that it would have reached without
 * flyrec, even in a process with several loaders or platforms.
 */
#pragma once

#include "intercept/opencl/api.h"

enum {
    ROUTE_LINKED,          /* through the exported symbols */
    ROUTE_LAYER,           /* from a loader that has flyrec as a layer */
    ROUTE_FIRST_LOOKED_UP, /* through dlsym or clGetExtensionFunctionAddress */
    ROUTE_COUNT = 6,
};

struct route {
    void *real[FUNCTION_COUNT];
    bool linked; /* ROUTE_LINKED has been filled in; the others are before they can be reached */
};

extern struct route routes[ROUTE_COUNT];
extern void *const wrappers[FUNCTION_COUNT][ROUTE_COUNT];

/* For flyrec's own calls. It is NULL if the library lacks the function. */
#define REAL(route, name) ((name##_real *)(route)->real[FN_##name])

/* Finds the real functions behind the exported symbols. Returns the one asked for, or NULL. */
void *route_link(enum function_index function);

/* Which form of an extension's function the platform has; FUNCTION_COUNT if none is known. */
enum function_index route_choose_form(const struct route *route, cl_platform_id platform,
                                      const char *name);

/* The dlsym hook's part for OpenCL. */
bool opencl_hooks_symbol(const char *name);
void *opencl_dlsym(void *handle, const char *name);
