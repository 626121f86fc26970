// SPDX-License-Identifier: MIT
/* What the plug-in's checks share. The process runs one launch, so their state is static. */
#pragma once
#include "tool/cases/checker/defect.h"
#include "tool/cases/plugin/engine.h"
#include "util/map.h"

#include <llvm-c/Core.h>

/* An instruction, as one chain of calls reaches it. */
struct call_step {
    LLVMValueRef instruction;
    struct call_step *caller; /* in the kernel's own function, a step without an instruction */
    struct map callees;       /* of a call: instruction -> step */
    uint32_t number;          /* for step_numbered() */
    LLVMOpcode opcode;
    bool is_real;                    /* its result is floating-point */
    bool enters;                     /* it calls a function of the program */
    bool is_volatile;                /* of a load or a store */
    uint32_t unused_lanes;           /* of a vector's load, such as the last three in a[i].x */
    char builtin[32];                /* the name of the built-in function that it calls, or "" */
    uint32_t last_origin, last_race; /* for taint.c */
    bool can_be_left; /* for loops.c: of a branch, that loops_is_stuck() has no proof */
};

struct call_step *step_in(struct call_step *caller, LLVMValueRef instruction);
struct call_step *step_numbered(uint32_t number);

/* Adds the step's line and those of its callers. `location`, unless NULL, stands for its own. */
void step_add_lines(struct defect_side *side, const struct call_step *step,
                    LLVMMetadataRef location);

struct work_item {
    uint32_t number;        /* from 1, through the whole launch */
    struct call_step *call; /* that it is in */
    struct map tags;        /* for taint.c */
};

extern struct work_item *watched; /* the one that is running */

/* A new defect of the work-item with that number; or NULL if there is one of the kind already. */
struct defect *watch_report(enum defect_kind kind, const struct call_step *step,
                            uint32_t work_item);
void watch_describe_side(struct defect_side *side, const struct call_step *step,
                         uint32_t work_item);
void watch_describe_memory(struct defect_memory *memory, const struct call_step *step,
                           const struct engine_access *access);

/* Shadow memory is a map of blocks, by the address on the host. */
#define SHADOW_BLOCK 16

/* Returns the cell of a byte, which is followed by those of the rest of its block. */
void *shadow_cell(struct map *shadow, const uint8_t *host, size_t cell_size);

/* taint.c follows NaNs, uninitialised values and quotients by zero to where they have an effect. */
void taint_allocation(const uint8_t *host, size_t size, const uint8_t *contents);
void taint_check_address(const struct call_step *step);
void taint_access(struct call_step *step, const struct engine_access *access);
void taint_instruction(struct call_step *step, struct engine_value result);
void taint_group_end(bool allows_infinities);
bool taint_is_unwritten(const uint8_t *host);

/* The running load races with that write. It is reported only if the value has an effect. */
void taint_racing_read(const struct call_step *write, uint32_t writer);

/* races.c finds accesses that no barrier orders. */
void races_group_begin(uint32_t first_work_item);
void races_barrier(void);
void races_access(const struct call_step *step, const struct engine_access *access);

/* loops.c finds the loop that a work-group does not leave. `now` counts the group's instructions.
 */
void loops_group_begin(void);
void loops_barrier(void);
void loops_access(const struct call_step *step, const struct engine_access *access);
bool loops_branch(const struct call_step *step, uint64_t now); /* true if it reported one */
/* Reports a loop that this branch enters, if nothing in the loop can change its condition. */
bool loops_is_stuck(struct call_step *step);
/* Reports the likeliest loop, and returns that; or NULL. */
const struct defect *loops_report(uint64_t now, uint64_t least_turns);

/* courses.c tells where a loop is heading. All zero is a loop that has just been entered. */
struct loop_progress {
    const struct loop_slice *slice;
    struct slice_state {
        uint64_t values; /* a hash of the variables, and of what was last read from memory */
        uint64_t changeable, polls, disturbances;
    } earlier;            /* at the last turn whose number was a power of 2 */
    uint64_t repeated_at; /* the last turn that had that state */
    bool polls;           /* on the way there, it read an atomic or something volatile */
    /* Between the two sides of each of the first comparisons: */
    struct loop_gap {
        long double width;
        uint64_t wrapped, step;     /* their difference as integers, and its last change */
        uint64_t narrowed, widened; /* in so many turns */
        uint64_t steady;            /* turns in a row with that step */
    } gaps[8];
};

void courses_group_begin(void);
void courses_barrier(void);
void courses_access(const struct call_step *step, const struct engine_access *access);
/* At the end of turn number `turns`. Returns true if the loop is certain never to end. */
bool courses_turn(struct loop_progress *progress, LLVMBasicBlockRef head, uint64_t turns);
enum loop_course courses_judge(const struct loop_progress *progress, uint64_t turns);

/* sharing.c tells whether a work-group may be waiting for work-items that have not been run. */
void sharing_group_begin(void);
void sharing_access(const struct call_step *step, const struct engine_access *access);
/* Whether the kernel has code that may write to the buffer with that global address. */
bool sharing_may_change(const struct call_step *step, uint64_t address);
/* Whether, since the last call, the group has polled memory, and neither seen nor made a change. */
bool sharing_has_only_waited(void);

/* operation.c writes what an instruction computed in one lane, or from all if that is ALL_LANES. */
#define ALL_LANES UINT32_MAX
char *operation_text(const struct call_step *step, unsigned lane);
bool type_is_real(LLVMTypeRef type);
double lane_real(struct engine_value value, unsigned lane);

/* A call's operands end with the function, which this does not count. */
static inline unsigned step_operands(const struct call_step *step)
{
    return (unsigned)LLVMGetNumOperands(step->instruction) - (step->opcode == LLVMCall);
}
