// SPDX-License-Identifier: MIT
/*
 * A loop that does not end was entered long ago, and has turned lately. A loop inside it was
 * entered lately, and one around it has not turned for long.
 *
 * That is only likely. It is certain when a turn leaves all memory as an earlier turn did, since
 * without optimisation every variable is in memory, and if the turns between read nothing that a
 * work-item which is not running could change. Brent's method finds such a cycle. It is also
 * certain, from the code alone, when the only way out is a condition that the loop does not change.
 * courses.c has a third proof, and says what can be said without one.
 */
#include "tool/cases/plugin/watch.h"

#include "shared/base/affix.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <llvm-c/DebugInfo.h>
#include <stdio.h>
#include <stdlib.h>

struct loop_state {
    uint64_t memory;   /* a hash of all that has changed in memory */
    uint64_t unknowns; /* accesses whose outcome the hash does not settle */
    uint64_t local_reads, barriers;
};

/* A block that a branch has led to. */
struct loop_head {
    uint64_t entered, turned, turns;
    struct loop_state earlier_state; /* at the last turn whose number was a power of 2 */
    const struct call_step *latch;   /* the branch that last led back to it */
    uint32_t work_item;
    struct loop_progress progress;
};

static struct map heads;     /* by the number of the block's first step */
static struct map positions; /* block -> its place in its function, from 1 */

static struct loop_state state;

static bool is_unknown(const struct call_step *step, const struct engine_access *access)
{
    if (access->is_atomic || (step->is_volatile && access->space != SPIR_PRIVATE))
        return true;
    if (access->is_write)
        return !access->stored;
    return access->space == SPIR_GLOBAL && sharing_may_change(step, access->address);
}

/* Past a barrier, all who share the local memory have had their turn. */
static bool is_cycle(const struct loop_state *earlier)
{
    return state.memory == earlier->memory && state.unknowns == earlier->unknowns &&
           (state.local_reads == earlier->local_reads || state.barriers != earlier->barriers);
}

void loops_barrier(void)
{
    state.barriers++;
    courses_barrier();
}

void loops_access(const struct call_step *step, const struct engine_access *access)
{
    courses_access(step, access);
    state.unknowns += is_unknown(step, access);
    state.local_reads += access->space == SPIR_LOCAL && !access->is_write;
    for (size_t i = 0; access->stored && i < access->size; i++) {
        uint64_t owner = access->space == SPIR_PRIVATE ? watched->number : 0;

        if (access->stored[i] == access->host[i])
            continue;

        uint64_t place =
            hash_number(hash_number(HASH_START, owner << 2 | access->space), access->address + i);

        state.memory ^= hash_number(place, access->host[i]) ^ hash_number(place, access->stored[i]);
    }
}

void loops_group_begin(void)
{
    map_free(&heads, free);
    heads = (struct map){0};
    courses_group_begin();
}

/* Without optimisation, blocks are in the order of the source. */
static uintptr_t position_of(LLVMBasicBlockRef block)
{
    uintptr_t position = 0;

    if (!map_get(&positions, (uintptr_t)block))
        for (LLVMBasicBlockRef each = LLVMGetFirstBasicBlock(LLVMGetBasicBlockParent(block)); each;
             each = LLVMGetNextBasicBlock(each))
            map_set(&positions, (uintptr_t)each, (void *)++position);
    return (uintptr_t)map_get(&positions, (uintptr_t)block);
}

/* Where the condition is: `for` and `while` begin with it, and `do` ends with it. */
static LLVMMetadataRef location_of(LLVMValueRef latch)
{
    static const char kind[] = "llvm.loop";
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(latch));
    LLVMValueRef loop =
        LLVMGetMetadata(latch, LLVMGetMDKindIDInContext(context, kind, sizeof kind - 1));
    LLVMValueRef parts[16]; /* the node itself, the loop's start and end, and its attributes */
    unsigned count = loop ? LLVMGetMDNodeNumOperands(loop) : 0;

    if (count < 3 || count > COUNT_OF(parts))
        return NULL;
    LLVMGetMDNodeOperands(loop, parts);

    LLVMMetadataRef location = LLVMValueAsMetadata(parts[LLVMIsConditional(latch) ? 2 : 1]);

    return LLVMGetMetadataKind(location) == LLVMDILocationMetadataKind ? location : NULL;
}

/* `repeated` is what has come back to an earlier state, if that is a proof; else NULL. */
static const struct defect *report(const struct loop_head *head, const char *repeated)
{
    struct defect *defect = watch_report(DEFECT_LOOP, NULL, head->work_item);

    if (!defect)
        return NULL;
    step_add_lines(&defect->at, head->latch, location_of(head->latch->instruction));
    defect->is_endless = repeated;
    if (repeated) {
        snprintf(defect->remark, sizeof defect->remark,
                 "turn %" PRIu64 " left %s as an earlier one had", head->turns, repeated);
        return defect;
    }
    defect->course = courses_judge(&head->progress, head->turns);
    snprintf(defect->remark, sizeof defect->remark, "it was stopped after %" PRIu64 " turns",
             head->turns);
    return defect;
}

bool loops_branch(const struct call_step *step, uint64_t now)
{
    LLVMValueRef branch = step->instruction;
    LLVMBasicBlockRef target = LLVMGetSuccessor(
        branch, LLVMIsConditional(branch) && !*engine_operand(LLVMGetCondition(branch)).data);
    uint32_t key = step_in(step->caller, LLVMGetFirstInstruction(target))->number;
    struct loop_head *head = map_get(&heads, key);

    if (!head)
        map_set(&heads, key, head = xzalloc(sizeof *head));
    if (position_of(target) > position_of(LLVMGetInstructionParent(branch))) {
        *head = (struct loop_head){.entered = now, .work_item = watched->number};
        return false;
    }
    head->turned = now;
    head->latch = step;
    /* Around a barrier, the whole group turns together. */
    if (head->work_item != watched->number)
        return false;
    if (head->turns++ && is_cycle(&head->earlier_state))
        return report(head, "every variable");
    if (courses_turn(&head->progress, target, head->turns))
        return report(head, "all that its end depends on");
    if (!(head->turns & (head->turns - 1)))
        head->earlier_state = state;
    return false;
}

/* The blocks from a loop's condition up to the one that follows the loop. */
struct loop_blocks {
    LLVMBasicBlockRef head, after;
};

static bool is_inside(const struct loop_blocks *loop, LLVMBasicBlockRef block)
{
    return position_of(block) >= position_of(loop->head) &&
           position_of(block) < position_of(loop->after);
}

/* Whether the variable's address goes nowhere, and only code outside the loop assigns to it. */
static bool is_left_alone(const struct loop_blocks *loop, LLVMValueRef variable)
{
    for (LLVMUseRef use = LLVMGetFirstUse(variable); use; use = LLVMGetNextUse(use)) {
        LLVMValueRef user = LLVMGetUser(use);

        if (!LLVMIsALoadInst(user) &&
            (!LLVMIsAStoreInst(user) || LLVMGetOperand(user, 0) == variable ||
             is_inside(loop, LLVMGetInstructionParent(user))))
            return false;
    }
    return true;
}

/* Whether the loop's first block computes the same in every turn. */
static bool has_fixed_condition(const struct loop_blocks *loop, struct call_step *call)
{
    for (LLVMValueRef each = LLVMGetFirstInstruction(loop->head); !LLVMIsATerminatorInst(each);
         each = LLVMGetNextInstruction(each)) {
        LLVMValueRef variable = LLVMIsALoadInst(each) ? LLVMGetOperand(each, 0) : NULL;
        bool is_fixed = variable ? LLVMIsAAllocaInst(variable) && is_left_alone(loop, variable)
                        : LLVMIsACallInst(each) ? starts_with(step_in(call, each)->builtin, "get_")
                                                : LLVMIsABinaryOperator(each) ||
                                                      LLVMIsACastInst(each) || LLVMIsACmpInst(each);

        for (int i = 0; is_fixed && !variable && i < LLVMGetNumOperands(each); i++) {
            LLVMValueRef operand = LLVMIsAInstruction(LLVMGetOperand(each, (unsigned)i));

            is_fixed = !operand || LLVMGetInstructionParent(operand) == loop->head;
        }
        if (!is_fixed)
            return false;
    }
    return true;
}

/* The branch back to the condition; or NULL if there is none, or another way out. */
static LLVMValueRef latch_of_closed(const struct loop_blocks *loop)
{
    LLVMValueRef latch = NULL;

    for (LLVMBasicBlockRef block = LLVMGetNextBasicBlock(loop->head); block != loop->after;
         block = LLVMGetNextBasicBlock(block)) {
        LLVMValueRef last = LLVMGetBasicBlockTerminator(block);

        if (!LLVMGetNumSuccessors(last))
            return NULL;
        for (unsigned i = 0; i < LLVMGetNumSuccessors(last); i++) {
            if (!is_inside(loop, LLVMGetSuccessor(last, i)))
                return NULL;
            latch = LLVMGetSuccessor(last, i) == loop->head ? last : latch;
        }
    }
    return latch;
}

bool loops_is_stuck(struct call_step *step)
{
    LLVMValueRef branch = step->instruction;

    if (step->can_be_left || !LLVMIsConditional(branch) ||
        !*engine_operand(LLVMGetCondition(branch)).data)
        return false;

    struct loop_blocks loop = {.head = LLVMGetInstructionParent(branch),
                               .after = LLVMGetSuccessor(branch, 1)};
    LLVMValueRef condition = LLVMIsAInstruction(LLVMGetCondition(branch));
    bool is_fixed = condition && LLVMGetInstructionParent(condition) == loop.head &&
                    is_inside(&loop, LLVMGetSuccessor(branch, 0)) &&
                    has_fixed_condition(&loop, step->caller);
    LLVMValueRef latch = is_fixed ? latch_of_closed(&loop) : NULL;
    struct defect *defect = latch ? watch_report(DEFECT_LOOP, NULL, watched->number) : NULL;

    step->can_be_left = !defect;
    if (!defect)
        return false;
    step_add_lines(&defect->at, step, location_of(latch));
    defect->is_endless = true;
    snprintf(defect->remark, sizeof defect->remark, "nothing in it changes its condition");
    return true;
}

const struct defect *loops_report(uint64_t now, uint64_t least_turns)
{
    const struct loop_head *endless = NULL;

    map_for_each (slot, &heads) {
        const struct loop_head *head = slot->value;

        if (head->entered < now / 2 && head->turned > now / 2 && head->turns >= least_turns &&
            (!endless || head->turned > endless->turned))
            endless = head;
    }
    return endless ? report(endless, NULL) : NULL;
}
