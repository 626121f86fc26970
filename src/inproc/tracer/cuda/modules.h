// SPDX-License-Identifier: MIT
/* CUmodules and CUlibraries, which are treated alike. */
#pragma once

#include "inproc/tracer/cuda/api.h"

struct cuda_module {
    const struct object *object;
    struct cuda_module *library; /* the library behind cuLibraryGetModule, or else itself */
    const void *undescribed;     /* the image, until module_describe() has read it */
    const void *unsearched;      /* the image, until its trace points are known */
    uint64_t hash;
    struct definition *definition; /* of its image; held until the handle is another module's */
    uint32_t build;                /* under capture; 0 if the image is not known */
    char *declarations;            /* see shared/code/image/image.h; or NULL */
    /* The global variables that the program has looked up; under the session lock: */
    CUdeviceptr *variables;
    size_t variable_count;
};

/* Guards the descriptions of modules and functions. The driver is called under it. */
void modules_lock(void);
void modules_unlock(void);

/* The handle's module, or the library that it came from. NULL unless it is loaded. */
struct cuda_module *module_find(const void *handle);

/* Sets `hash`, `build` and `declarations`, if that is still to do. It takes the lock. */
void module_describe(struct cuda_module *module);

/* Stores the formats of its trace points, if that is still to do. It takes the lock. */
void module_define_points(struct cuda_module *module);
