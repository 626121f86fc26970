// SPDX-License-Identifier: MIT
/* What a checker finds in a kernel. It is written in shared memory, so it holds no pointers. */
#pragma once
#include "shared/events/extents.h"

#define DEFECT_MAX_LINES 8

enum defect_kind {
    DEFECT_ACCESS,
    DEFECT_DIVERGENCE,
    DEFECT_RACE,
    DEFECT_UNINITIALIZED,
    DEFECT_DIVISION,
    DEFECT_NAN,
    DEFECT_LOOP,
    DEFECT_KINDS,
};

struct source_line {
    char file[512], text[256];
    uint32_t line, column; /* from 1; or 0 if not known */
};

/* What one work-item did, and where. */
struct defect_side {
    struct source_line lines[DEFECT_MAX_LINES]; /* the line itself, and then its callers */
    uint32_t line_count;
    uint64_t work_item[3]; /* its global id */
    bool has_work_item, is_write;
};

enum memory_space {
    MEMORY_NONE,
    MEMORY_PRIVATE,
    MEMORY_GLOBAL,
    MEMORY_CONSTANT,
    MEMORY_LOCAL,
    MEMORY_SPACES,
};

struct defect_memory {
    enum memory_space space;
    char name[128];    /* of the argument or the variable, or "" */
    uint32_t argument; /* from 1; or 0 if it is none */
    int64_t offset;    /* from where that points */
    uint64_t size;     /* of the access, or 0 if not known */
    uint64_t bytes;    /* from where it points to its end, or 0 if not known */
};

/* Where a loop was heading when the checker stopped it. */
enum loop_course {
    COURSE_UNKNOWN,
    COURSE_NEARS,   /* the two sides of a comparison draw closer, as a counter and its bound do */
    COURSE_MISSES,  /* its counter cannot meet the bound, or only by overflowing */
    COURSE_REPEATS, /* its branches depend on a state that repeats, and that others could change */
    COURSE_WAITS,   /* likewise, and it polls an atomic or something volatile */
    COURSE_MEETS,   /* likewise, at what may be a barrier across work-groups */
    COURSES,
};

struct defect {
    enum defect_kind kind;
    struct defect_side at, other; /* a race has both */
    struct defect_memory memory;
    char operation[192]; /* such as "0 / 0", or "" */
    char remark[192];    /* what else the checker says of it, or "" */
    bool is_endless;     /* of a loop: the work-group came back to a state that it had been in */
    enum loop_course course; /* of a loop that is not known to be endless */
    bool is_decisive;        /* the undefined value decides a branch or an address */
};

/* All zero is empty. */
struct defects {
    struct defect list[DEFECT_KINDS]; /* the first of each kind, in the order of their finding */
    uint32_t count;
    uint32_t sought;     /* bits of the kinds that would explain the symptom; 0 if there is none */
    uint64_t groups;     /* that the case has */
    uint64_t groups_run; /* to their end, or to a defect */
    char trouble[256];   /* why the checker gave up, or "" */
};

/* The bits of the kinds that were found. */
static inline uint32_t defects_kinds(const struct defects *defects)
{
    uint32_t kinds = 0;

    for (uint32_t i = 0; i < defects->count; i++)
        kinds |= 1u << defects->list[i].kind;
    return kinds;
}

/* Whether there is no reason to look further. */
static inline bool defects_suffice(const struct defects *defects)
{
    return defects_kinds(defects) & (defects->sought ? defects->sought : ~0u);
}

/* A new entry; or NULL if there is one of that kind already. */
static inline struct defect *defects_add(struct defects *defects, enum defect_kind kind)
{
    if (defects_kinds(defects) & 1u << kind)
        return NULL;
    defects->list[defects->count].kind = kind;
    return &defects->list[defects->count++];
}

struct plugin_request {
    struct defects *defects;
    const struct extents *unwritten; /* for each argument, the bytes that nothing has written */
    size_t argument_count;
    bool allows_infinities;
    uint64_t patience_ns; /* with one work-group, before the likeliest loop is reported */
};

/*
 * The plug-in's entry, to be called before Oclgrind has a context. The plug-in ends the process
 * once the defects suffice, or when it gives up. It returns the name of the library of Oclgrind
 * that it was built for.
 */
#define PLUGIN_NAME "libflyrec-oclgrind.so"
#define PLUGIN_ATTACH "flyrec_plugin_attach"
typedef const char *plugin_attach(const struct plugin_request *request);
