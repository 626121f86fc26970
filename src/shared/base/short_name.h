// SPDX-License-Identifier: MIT
/*
 * The short form of a kernel's C++ name, such as
 * "elementwise_kernel<128,2,MulFunctor<float>>#k3f9a". It has the words that tell the most, and a
 * tag: a hash of the whole name, which stands for all that was left out. So it means the same
 * kernel in any run, and the tracer can select by it without knowing the other kernels.
 */
#pragma once

#include "shared/base/basics.h"

/* Both are without the tag. Only the words that tell the most can make a name longer than the
 * first. */
#define SHORT_NAME_LENGTH 56
#define SHORT_NAME_MAX 96
#define TAG_LENGTH 5

/* Whether the kernel may have another name than this. It is quick. */
bool name_may_shorten(const char *whole);

struct short_name {
    char *readable;                /* a SYCL kernel's demangled name, on the heap; else NULL */
    char text[SHORT_NAME_MAX + 1]; /* without the tag; "" if the whole name is to be shown */
    bool needs_tag;
    struct span head; /* the function or class itself, in the whole name or in `readable` */
};

/*
 * `rival` is NULL, or the whole name of a kernel that has come to the same text. The first word in
 * which the two differ is then kept. Free `readable` afterwards.
 */
struct short_name short_name_of(const char *whole, const char *rival);

/* A character of the tag. It has as many as are needed to tell two kernels apart. */
char name_tag_at(const char *whole, size_t index);

/*
 * Whether the glob selects the kernel by its demangled or short name. A tag is compared only if the
 * glob has a '#'. With the right tag, the start of the function's name is enough.
 */
bool short_name_matches(const char *glob, const char *whole);
