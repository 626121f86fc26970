// SPDX-License-Identifier: MIT
#include "tracedat/tasks.h"

#include "util/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

/* The names must fit one section, even when each is stored twice. */
#define MAX_NAME_BYTES (8u << 20)

struct named_thread {
    uint32_t scope;
    int32_t tid;
    size_t order;
    struct task *tasks; /* by time */
    size_t count;
};

static uint64_t key_of(uint32_t scope, int32_t tid)
{
    return (uint64_t)scope << 32 | (uint32_t)tid;
}

bool tasks_name(struct tasks *tasks, uint32_t scope, int32_t tid, int32_t pid, uint64_t from,
                const char *name)
{
    struct named_thread *thread = map_get(&tasks->threads, key_of(scope, tid));
    const struct task *last = thread ? &thread->tasks[thread->count - 1] : NULL;

    if (last && last->pid == pid && strcmp(last->name, name) == 0)
        return true;
    if (tasks->count == MAX_TASK_NAMES || tasks->name_bytes + strlen(name) > MAX_NAME_BYTES)
        return false;

    struct task task = {last ? max_u64(from, last->from) : 0, pid, xstrdup(name)};

    if (!thread) {
        thread = xzalloc(sizeof *thread);
        *thread = (struct named_thread){.scope = scope, .tid = tid, .order = tasks->count};
        map_set(&tasks->threads, key_of(scope, tid), thread);
    }
    *APPEND(thread->tasks, thread->count) = task;
    tasks->count++;
    tasks->name_bytes += strlen(name);
    tasks->has_scopes |= scope != ANY_INSTANCE;
    return true;
}

const struct task *tasks_find(const struct tasks *tasks, uint32_t scope, int32_t tid, uint64_t time)
{
    const struct named_thread *thread =
        tasks->has_scopes ? map_get(&tasks->threads, key_of(scope, tid)) : NULL;
    size_t low = 0;

    if (!thread && !(thread = map_get(&tasks->threads, key_of(ANY_INSTANCE, tid))))
        return NULL;
    for (size_t high = thread->count; high - low > 1;) {
        size_t middle = (low + high) / 2;

        *(thread->tasks[middle].from <= time ? &low : &high) = middle;
    }
    return &thread->tasks[low];
}

/* "SCOPE TID PID FROM NAME" */
static void read_task_entry(struct tasks *tasks, const char *entry)
{
    char *at = (char *)entry;
    uint64_t numbers[4];

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = strtoull(at, &at, 10);
    if (*at == ' ')
        tasks_name(tasks, (uint32_t)numbers[0], (int32_t)numbers[1], (int32_t)numbers[2],
                   numbers[3], at + 1);
}

void tasks_read(struct tasks *tasks, struct span lines, const struct metadata *metadata)
{
    char *copy = xasprintf("%.*s", (int)lines.size, (const char *)lines.data), *rest = copy;

    metadata_for_each (entry, metadata, META_TASK)
        read_task_entry(tasks, entry);
    for (char *line, *name; (line = strsep(&rest, "\n"));) {
        int32_t tid = (int32_t)strtol(line, &name, 10);

        if (name != line && *(name += strspn(name, " \t")) &&
            !tasks_find(tasks, ANY_INSTANCE, tid, 0))
            tasks_name(tasks, ANY_INSTANCE, tid, tid, 0, name);
    }
    free(copy);
}

static int by_order(const void *first, const void *second)
{
    const struct named_thread *a = *(void *const *)first, *b = *(void *const *)second;

    return (a->order > b->order) - (a->order < b->order);
}

/* An empty name would make other readers lose the lines after it. */
bool tasks_write_line(struct text *lines, int32_t tid, const char *name)
{
    const char *shown = name + strspn(name, " ");

    text_printf(lines, "%d ", tid);

    size_t start = lines->length;

    text_add_name(lines, *shown ? shown : "?");

    bool is_exact = strcmp(text_string(lines) + start, name) == 0;

    text_add_char(lines, '\n');
    return is_exact;
}

void tasks_write(const struct tasks *tasks, struct text *lines, struct metadata *metadata)
{
    struct named_thread **threads = map_sorted_values(&tasks->threads, by_order);
    struct map listed = {0};

    for (size_t i = 0; i < tasks->threads.count; i++) {
        const struct named_thread *thread = threads[i];
        const struct task *last = &thread->tasks[thread->count - 1];
        bool line_will_do = false;

        if (thread->tid > 0 && !map_get(&listed, (uint32_t)thread->tid) &&
            strcmp(last->name, UNKNOWN_TASK_NAME) != 0) {
            map_set(&listed, (uint32_t)thread->tid, threads[i]);
            line_will_do = tasks_write_line(lines, thread->tid, last->name) && thread->count == 1 &&
                           last->pid == thread->tid;
        }
        for (const struct task *task = thread->tasks; !line_will_do && task <= last; task++)
            metadata_add(metadata, META_TASK, "%u %d %d %" PRIu64 " %s", thread->scope, thread->tid,
                         task->pid, task->from, task->name);
    }
    map_free(&listed, NULL);
    free(threads);
}

static void free_thread(void *data)
{
    struct named_thread *thread = data;

    for (size_t i = 0; i < thread->count; i++)
        free(thread->tasks[i].name);
    free(thread->tasks);
    free(thread);
}

void tasks_free(struct tasks *tasks)
{
    map_free(&tasks->threads, free_thread);
}
