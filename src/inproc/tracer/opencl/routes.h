// SPDX-License-Identifier: MIT
/*
 * A route is one way from the program to OpenCL, with the real functions at its end. Each route has
 * its own wrappers, so a call always reaches the very function that it would have reached without
 * flyrec, even in a process with several loaders or platforms.
 */
#pragma once

#include "inproc/tracer/opencl/api.h"

enum {
    ROUTE_LINKED,          /* through the exported symbols */
    ROUTE_LAYER,           /* from a loader that has flyrec as a layer */
    ROUTE_FIRST_LOOKED_UP, /* through dlsym or clGetExtensionFunctionAddress */
    ROUTE_COUNT = 6,
};

struct route {
    void *real[FUNCTION_COUNT]; /* the library's core functions, for flyrec's own calls */
    /* What each wrapper calls. A function looked up for a platform may be that driver's own. */
    void *wrapped[FUNCTION_COUNT];
    bool linked; /* ROUTE_LINKED only: the arrays are filled in. Other routes always are. */
};

extern struct route routes[ROUTE_COUNT];
extern void *const wrappers[FUNCTION_COUNT][ROUTE_COUNT];

/* For flyrec's own calls. It is NULL if the library lacks the function. */
#define REAL(route, name) ((name##_real *)(route)->real[FN_##name])

/* The event's execution status, or `fallback` if the runtime refuses the query. */
static inline cl_int event_status(const struct route *route, cl_event event, cl_int fallback)
{
    (void)REAL(route, clGetEventInfo)(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof fallback,
                                      &fallback, NULL);
    return fallback;
}

/* Finds the real functions behind the exported symbols. Returns the one asked for, or NULL. */
void *route_link(enum function_index function);

/* The first row of functions.def with that name, from `start` on; or FUNCTION_COUNT. */
enum function_index function_named(const char *name, enum function_index start);

bool function_is_core(enum function_index function);

/* Sets `real` to the core functions that dlsym finds with that handle, apart from flyrec's own. */
void route_look_up(struct route *route, void *library);

/* route_look_up() for the library that holds `address`, which then stays loaded. */
void route_look_up_beside(struct route *route, const void *address);

/* The wrapper that calls `real` already, or NULL. */
void *route_find_wrapper(enum function_index function, const void *real);

/* Puts `real` on a route that ends in the same library as `like`. NULL if no route is left. */
void *route_add_wrapper(enum function_index function, void *real, const struct route *like);
