// SPDX-License-Identifier: MIT
/* Passes what the interpreter does to the checks, and decides when to stop. */
#include "tool/cases/plugin/watch.h"

#include "shared/base/affix.h"
#include "tool/cases/checker/oclgrind.h"
#include "util/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/*
 * In instructions of one work-group. Oclgrind runs a few million a second, and keeps the result of
 * each in memory until the group has ended.
 */
#define LOOK_EVERY (1u << 18)
#define MOST_LOOKS_AT_A_WAIT 8
#define MOST_AFTER_A_DEFECT (1u << 22)
#define MOST_IN_A_LOOP (1u << 25)
#define MOST_IN_A_GROUP (1u << 26)

/* Before MOST_IN_A_LOOP, a loop with fewer turns is taken for one that is only long. */
#define MANY_TURNS 50000

/* Of one range of global memory. Each takes several of shadow. */
#define MOST_UNWRITTEN (32u << 20)

struct work_item *watched;

static const struct plugin_request *request;
static struct defects *defects;
static struct call_step kernel;
static struct work_item *group;
static size_t group_size;
static uint64_t instructions; /* of this group */
static uint64_t group_start_ns;
static unsigned looks_at_wait; /* in a row */
static uint64_t (*ids)[3];     /* by the work-item's number, less 1 */
static size_t id_count;

__attribute__((visibility("default"))) plugin_attach flyrec_plugin_attach;

const char *flyrec_plugin_attach(const struct plugin_request *given)
{
    request = given;
    defects = given->defects;
    return OCLGRIND_LIBRARY_NAME;
}

static bool seeks_loop(void)
{
    return defects->sought & 1u << DEFECT_LOOP;
}

static _Noreturn void stop(void)
{
    defects->groups_run++;
    _exit(0);
}

static _Noreturn void give_up(const char *why, size_t length)
{
    snprintf(defects->trouble, sizeof defects->trouble, "%.*s", (int)length, why);
    _exit(0);
}

void watch_describe_side(struct defect_side *side, const struct call_step *step, uint32_t work_item)
{
    step_add_lines(side, step, NULL);
    side->has_work_item = work_item;
    if (work_item)
        memcpy(side->work_item, ids[work_item - 1], sizeof side->work_item);
}

struct defect *watch_report(enum defect_kind kind, const struct call_step *step, uint32_t work_item)
{
    struct defect *defect = defects_add(defects, kind);

    if (defect)
        watch_describe_side(&defect->at, step, work_item);
    return defect;
}

/* The private variable that a load or a store names, or NULL. */
static LLVMValueRef variable_of(const struct call_step *step)
{
    if (step->opcode != LLVMLoad && step->opcode != LLVMStore)
        return NULL;

    LLVMValueRef pointer = LLVMGetOperand(step->instruction, step->opcode == LLVMStore);

    while (LLVMIsAGetElementPtrInst(pointer) || LLVMIsABitCastInst(pointer))
        pointer = LLVMGetOperand(pointer, 0);
    return LLVMIsAAllocaInst(pointer);
}

void watch_describe_memory(struct defect_memory *memory, const struct call_step *step,
                           const struct engine_access *access)
{
    static const enum memory_space spaces[] = {[SPIR_PRIVATE] = MEMORY_PRIVATE,
                                               [SPIR_GLOBAL] = MEMORY_GLOBAL,
                                               [SPIR_CONSTANT] = MEMORY_CONSTANT,
                                               [SPIR_LOCAL] = MEMORY_LOCAL};
    struct engine_object object = engine_object_at(access->space, access->address);
    LLVMValueRef value = access->space == SPIR_PRIVATE ? variable_of(step) : object.value;
    size_t length;

    *memory = (struct defect_memory){.space = spaces[access->space],
                                     .offset = object.offset,
                                     .size = access->size,
                                     .bytes = object.bytes};
    if (!value)
        return;

    const char *name = LLVMGetValueName2(value, &length), *dot = strchr(name, '.');

    /* A kernel's local variable is called KERNEL.NAME, and a parameter's copy NAME.addr. */
    name = dot && LLVMIsAGlobalVariable(value) ? dot + 1 : name;
    snprintf(memory->name, sizeof memory->name, "%.*s", (int)strcspn(name, "."), name);
    memory->space = spaces[LLVMGetPointerAddressSpace(LLVMTypeOf(value)) % COUNT_OF(spaces)];
    for (value = LLVMIsAArgument(value); value; value = LLVMGetPreviousParam(value))
        memory->argument++;
}

void *shadow_cell(struct map *shadow, const uint8_t *host, size_t cell_size)
{
    uint64_t key = (uintptr_t)host / SHADOW_BLOCK;
    char *block = map_get(shadow, key);

    if (!block)
        map_set(shadow, key, block = xzalloc(SHADOW_BLOCK * cell_size));
    return block + (uintptr_t)host % SHADOW_BLOCK * cell_size;
}

static void mark_unwritten(void)
{
    for (size_t i = 0; i < request->argument_count; i++) {
        const struct extents *parts = &request->unwritten[i];
        const uint8_t *host = parts->count ? engine_argument_memory((unsigned)i) : NULL;

        for (size_t j = 0; host && j < parts->count; j++)
            taint_allocation(host + parts->list[j].start,
                             min_u64(parts->list[j].end - parts->list[j].start, MOST_UNWRITTEN),
                             NULL);
    }
}

void watch_group_begin(size_t work_items)
{
    for (size_t i = 0; i < group_size; i++)
        map_free(&group[i].tags, free);
    group = xrealloc(group, work_items * sizeof *group);
    group_size = work_items;
    instructions = 0;
    group_start_ns = clock_ns(CLOCK_MONOTONIC);
    if (!id_count)
        mark_unwritten();
    races_group_begin((uint32_t)id_count + 1);
    loops_group_begin();
    sharing_group_begin();
    looks_at_wait = 0;
    for (size_t i = 0; i < work_items; i++) {
        (void)APPEND(ids, id_count);
        group[i] = (struct work_item){.number = (uint32_t)id_count, .call = &kernel};
    }
    watched = group;
}

void watch_group_end(void)
{
    taint_group_end(request->allows_infinities);
    if (defects_suffice(defects))
        stop();
    defects->groups_run++;
}

void watch_barrier(void)
{
    races_barrier();
    loops_barrier();
}

void watch_switch(size_t index, const uint64_t id[3])
{
    watched = &group[index];
    memcpy(ids[watched->number - 1], id, sizeof *ids);
}

void watch_allocation(const uint8_t *host, size_t size, const uint8_t *contents)
{
    taint_allocation(host, size, contents);
}

void watch_access(LLVMValueRef instruction, const struct engine_access *access)
{
    struct call_step *step = step_in(watched->call, instruction);

    taint_check_address(step);
    if (access->host) {
        if (access->space != SPIR_PRIVATE && !access->is_of_group)
            races_access(step, access);
        if (access->space != SPIR_PRIVATE)
            sharing_access(step, access);
        if (seeks_loop())
            loops_access(step, access);
        taint_access(step, access);
        return;
    }

    struct defect *defect =
        access->size ? watch_report(DEFECT_ACCESS, step, access->is_of_group ? 0 : watched->number)
                     : NULL;

    if (!defect)
        return;

    defect->at.is_write = access->is_write;
    watch_describe_memory(&defect->memory, step, access);
    if (defects_suffice(defects))
        stop();
}

/* A group is run to its end after a defect, since a later one may be the cause of the first. */
static void look_at_progress(void)
{
    static const char too_long[] = "a work-group had not ended after 67 million instructions";
    bool is_late = instructions >= MOST_IN_A_LOOP ||
                   clock_ns(CLOCK_MONOTONIC) - group_start_ns > request->patience_ns;

    looks_at_wait = sharing_has_only_waited() ? looks_at_wait + 1 : 0;

    bool is_waiting = looks_at_wait >= MOST_LOOKS_AT_A_WAIT;
    const struct defect *loop =
        seeks_loop() ? loops_report(instructions, is_late || is_waiting ? 0 : MANY_TURNS) : NULL;

    if (is_waiting || (loop && (looks_at_wait || loop->course >= COURSE_WAITS)))
        give_up(OCLGRIND_WAITS, sizeof OCLGRIND_WAITS);
    if (loop)
        stop();
    if (defects_suffice(defects) && (is_late || instructions >= MOST_AFTER_A_DEFECT))
        stop();
    if (instructions >= MOST_IN_A_GROUP)
        give_up(too_long, sizeof too_long);
}

void watch_instruction(LLVMValueRef instruction, struct engine_value result)
{
    struct call_step *step = step_in(watched->call, instruction);

    taint_instruction(step, result);
    if (step->enters)
        watched->call = step;
    else if (step->opcode == LLVMRet && step->caller != &kernel)
        watched->call = step->caller->caller;
    else if (step->opcode == LLVMBr &&
             (loops_is_stuck(step) || (seeks_loop() && loops_branch(step, instructions))))
        stop();
    if (++instructions % LOOK_EVERY == 0)
        look_at_progress();
}

/* The work-item that is at a barrier, for a message that comes when none is running. */
static struct call_step *waiting_at(LLVMValueRef barrier)
{
    for (size_t i = 0; i < group_size; i++)
        if (map_get(&group[i].call->callees, (uintptr_t)barrier))
            return step_in((watched = &group[i])->call, barrier);
    return step_in(watched->call, barrier);
}

void watch_error(LLVMValueRef instruction, const char *message)
{
    size_t length = strcspn(message, "\n");
    bool diverges = starts_with(message, "Work-group divergence");
    const char *some = diverges ? strstr(message, "Only ") : NULL;

    if (starts_with(message, "OCLGRIND FATAL ERROR")) {
        message += length + (message[length] != '\0');
        give_up(message, strcspn(message, "\n"));
    }
    /* watch_access() reports those that are out of bounds. */
    if (!instruction ||
        !(diverges || starts_with(message, "Index (") || starts_with(message, "Invalid memory ")))
        return;

    struct call_step *step = some ? waiting_at(instruction) : step_in(watched->call, instruction);
    struct defect *defect =
        watch_report(diverges ? DEFECT_DIVERGENCE : DEFECT_ACCESS, step, watched->number);
    char *end;

    if (!defect)
        return;
    defect->at.is_write = step->opcode == LLVMStore;
    if (some) {
        snprintf(defect->remark, sizeof defect->remark, "only %.*s reached it",
                 (int)(strstr(some, " executed") - some - 5), some + 5);
    } else if (diverges) {
        snprintf(defect->remark, sizeof defect->remark,
                 "other work-items of the group are at another, or gave other arguments");
    } else if (starts_with(message, "Index (")) {
        long long index = strtoll(message + strlen("Index ("), &end, 10);

        snprintf(defect->remark, sizeof defect->remark, "index %lld is outside an array of %lld",
                 index, strtoll(end + strcspn(end, "0123456789"), NULL, 10));
    } else {
        snprintf(defect->remark, sizeof defect->remark, "the address is not aligned for its type");
    }
}
