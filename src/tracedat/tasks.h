// SPDX-License-Identifier: MIT
/*
 * The names and the processes of threads. trace.dat has one name for each id. What that cannot say,
 * such as a change of name or one id on two hosts, is stored as the metadata `task`.
 */
#pragma once

#include "tracedat/container.h"
#include "util/map.h"

#define ANY_INSTANCE 0 /* as a scope; any other is an instance's index plus 1 */
#define UNKNOWN_TASK_NAME "<...>"
#define MAX_TASK_NAMES (1u << 20)

struct task {
    uint64_t from; /* when this name takes effect; a thread's first name has no start */
    int32_t pid;
    char *name;
};

/* A zeroed struct is empty. */
struct tasks {
    struct map threads; /* by scope and id */
    size_t count, name_bytes;
    bool has_scopes;
};

/*
 * Names a thread from time `from`, which is raised to that of its last name. False past the limits.
 */
bool tasks_name(struct tasks *tasks, uint32_t scope, int32_t tid, int32_t pid, uint64_t from,
                const char *name);

/*
 * NULL if the thread has no name. The result is valid until tasks_name(), and its name until
 * tasks_free().
 */
const struct task *tasks_find(const struct tasks *tasks, uint32_t scope, int32_t tid,
                              uint64_t time);

/* Reads the lines of a `cmdlines` section and the metadata, which takes precedence. */
void tasks_read(struct tasks *tasks, struct span lines, const struct metadata *metadata);
void tasks_write(const struct tasks *tasks, struct text *lines, struct metadata *metadata);

/* Writes one line of a `cmdlines` section. Returns false if the name had to be altered. */
bool tasks_write_line(struct text *lines, int32_t tid, const char *name);

void tasks_free(struct tasks *tasks);
