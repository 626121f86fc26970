// SPDX-License-Identifier: MIT
/* Modules and libraries, which are alike here. */
#pragma once

#include "inproc/tracer/cuda/api.h"

struct module {
    const struct object *object;
    struct module *library;  /* that it is a view of, or else itself */
    const void *undescribed; /* an image that the program has promised to keep */
    const void *unsearched;  /* the same, until its trace points are known */
    uint64_t hash;
    struct definition *definition; /* of its image; held until the handle is another module's */
    uint32_t build;                /* under capture; 0 if the image is not known */
    char *declarations;            /* see shared/code/image/image.h; or NULL */
    /* Those that the program has asked for, under the session lock: */
    CUdeviceptr *variables;
    size_t variable_count;
};

/* Guards the descriptions of modules and functions. The driver is called under it. */
void modules_lock(void);
void modules_unlock(void);

/* The library, if it is a view of one. NULL unless it is loaded. */
struct module *module_find(const void *handle);

/* Sets `hash`, `build` and `declarations`, if that is still to do. It takes the lock. */
void module_describe(struct module *module);

/* Stores the formats of its trace points, if that is still to do. It takes the lock. */
void module_define_points(struct module *module);
