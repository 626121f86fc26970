// SPDX-License-Identifier: MIT
/*
 * What it takes to run a case on one API. It runs in the child, and any failure concludes the
 * verdict.
 */
#pragma once

#include "tool/cases/replay/program.h"

struct reproducer;

/* They are called in this order, and `session` is what `open` has returned. */
struct backend {
    void *(*open)(struct test_case *test, const struct replay_options *options,
                  struct verdict *verdict);
    void (*build)(void *session, const struct program_text *program);
    void (*allocate)(void *session);
    uint64_t (*address)(void *session, size_t index); /* of the allocation of a CASE_SHARED */
    void (*set_argument)(void *session, size_t index, struct span value); /* of a CASE_VALUE */
    void (*write)(void *session, size_t index, const void *data);         /* all of its memory */
    uint64_t (*launch)(void *session); /* returns the device's time, or 0 */
    void (*read)(void *session, size_t index, void *data);

    /* In the parent: adds a reproducer's code from its start to its last check. */
    bool (*reproduce)(struct reproducer *to, const struct program_text *program);
    /*
     * Where nothing declares what a kernel reaches, a word that looks like a pointer may be none.
     */
    bool moves_only_typed_pointers;
};

extern const struct backend opencl_backend, cuda_backend;

static inline const struct backend *backend_of(const struct test_case *test)
{
    return test->symbol ? &cuda_backend : &opencl_backend;
}
