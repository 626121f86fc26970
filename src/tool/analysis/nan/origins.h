// SPDX-License-Identifier: MIT
/* The origins of abnormal values, grouped by kernel, and their order of importance. */
#pragma once

#include "shared/events/tallies.h"
#include "util/string_map.h"

/* Abnormal values in one argument of one launch. The names point into the catalog. */
struct sighting {
    const char *kernel;  /* NULL if there is no sighting */
    const char *forward; /* for an operator in a backward pass, the forward operator; or NULL */
    const char *argument;
    size_t index; /* of the argument */
    uint64_t launch;
    int32_t pid;
    uint32_t site;
    bool is_value;  /* the argument is the value itself, and not memory */
    bool is_struct; /* or has no type; a plain array of floats is named before such an argument */
    bool is_in_integers; /* the memory is declared so, and the source shows no floats in it */
    bool is_of_operator; /* `kernel` is a framework's operator, and `argument` a tensor */
    bool is_presumed;    /* the memory was not scanned, and held them earlier */
    bool is_padding;     /* they are NaNs past the elements that the launches say are in use */
    enum integer_bits integer_bits;
    struct tally tally;
    struct value_place place;
};

static inline enum severity sighting_severity(const struct sighting *sighting)
{
    return class_severity(sighting->tally.class);
}

enum origin_kind {
    ORIGIN_LAUNCH,   /* the launch made the value */
    ORIGIN_HOST,     /* the launch was given it, and no launch wrote it */
    ORIGIN_UNSEEN,   /* likewise, but a launch that was not checked may have */
    ORIGIN_OLD_BITS, /* likewise, and nothing is known to have written it as a float */
    ORIGIN_CONSTANT, /* the launch wrote an infinity that is written out in its source */
    ORIGIN_UNCLEAR,  /* it wrote an infinity, which it made or else passed on */
    ORIGIN_INTEGERS, /* it wrote the bits of a NaN, where its source stores integers */
};

/* Whether the origin's `value` is one that its launch wrote, and not one that it was given. */
static inline bool origin_is_write(enum origin_kind kind)
{
    return kind == ORIGIN_LAUNCH || kind >= ORIGIN_CONSTANT;
}

/* Integers that may be floats are followed, but are shown only if a later launch reads them so. */
static inline bool sighting_is_dormant(const struct sighting *sighting)
{
    return sighting->is_in_integers && sighting->tally.is_guess;
}

/* One launch that made a value, or was the first to be given one. */
struct occurrence {
    enum origin_kind kind;
    struct sighting value;
    uint32_t site; /* of the launch; for ORIGIN_HOST, of the transfer if that is known */
    uint64_t order;
    bool is_selected;
    bool is_masked;        /* operators replaced all that came of the value */
    bool is_caught;        /* by a loss scaler, which skips the step; then it is also masked */
    bool is_returned;      /* an infinity from the host came back as a computed number */
    struct sighting doubt; /* an input of the same severity, which no launch made */
    struct sighting cause; /* an input of a lower severity */
    struct sighting cause_maker; /* the launch that made `cause`, if one did */
};

#define ORIGIN_MAX_MAKERS 1000

struct value_maker {
    uint64_t launch;
    int32_t pid;
};

struct nan_origin {
    struct occurrence first;    /* the earliest of the worst */
    uint64_t launches;          /* that made a value */
    uint64_t last_order;        /* of the newest of those */
    struct value_maker *makers; /* the first of those, up to ORIGIN_MAX_MAKERS */
    size_t maker_count;
    uint64_t probes;  /* those of them whose buffers were all released at once */
    bool at_start_up; /* one of them was the first launch of its process */
    struct origin_spread {
        uint64_t launches;            /* selected launches that passed the value on */
        uint64_t last_order;          /* of the newest of those */
        struct sighting given, wrote; /* the first of those */
        bool reached_host;
    } spread[SEVERITY_COUNT];
};

/* All zero is empty. */
struct nan_origins {
    struct string_map by_kernel;
};

/* Counts the occurrence in its kernel's origin. `program` tells apart kernels of one name. */
struct nan_origin *nan_origins_add(struct nan_origins *origins, uint64_t program,
                                   const struct occurrence *occurrence);

/* The origin of the values that this kernel has made, or NULL. */
struct nan_origin *nan_origins_find(const struct nan_origins *origins, uint64_t program,
                                    const char *kernel);

/* Those that are selected, or whose value a selected launch passed on, the likeliest first. */
const struct nan_origin **nan_origins_ranked(const struct nan_origins *origins, size_t *count);

void nan_origins_free(struct nan_origins *origins);

static inline const struct origin_spread *origin_spread(const struct nan_origin *origin)
{
    return &origin->spread[sighting_severity(&origin->first.value)];
}

/* Why an origin is no finding. Those up to HINT_UNSEEN leave the verdict open. */
enum origin_hint {
    HINT_NONE,
    HINT_GUESS,     /* the memory may not hold floats */
    HINT_UNCLEAR,   /* an infinity that the launch may have made, or passed on */
    HINT_PACKED,    /* a NaN that may be an integer among floats */
    HINT_MAY_PROBE, /* a first launch that overflows, in a test of the device or by a fault */
    HINT_RETURNED,  /* the host's infinity came back as a number, such as a loss */
    HINT_UNSEEN,    /* an infinity or a large value that may be the host's, or a launch's */
    HINT_PROBE,     /* a library's known test of the device */
    HINT_INTEGERS,  /* integers behind a pointer to floats */
    HINT_SUPPLIED,  /* an infinity or a large value from the host, such as a mask or a bound */
    HINT_CONSTANT,  /* an infinity from the kernel's source */
    HINT_MASKED,    /* operators replaced all that came of it */
    HINT_CAUGHT,    /* an overflow of scaled gradients, which the scaler caught */
    HINT_UNUSED,    /* old bits that were copied, and that the host never read */
};

enum origin_hint origin_hint(const struct nan_origin *origin);
