// SPDX-License-Identifier: MIT
/*
 * Where a loop is heading. Most loops that never end also count their turns or add something up, so
 * memory as a whole does not repeat. This follows only a loop's slice: the instructions, the
 * variables and the branches on which its end depends.
 */
#include "tool/cases/plugin/watch.h"

#include "util/alloc.h"

#include <math.h>
#include <stdlib.h>

#define MOST_PLACES 0x10000 /* that slices have read, and that are remembered */
#define STEADY_TURNS 1000   /* after which a counter's step is taken to be constant */

/* A slice's load, or call of a built-in function, that reads other memory than a variable. */
struct slice_read {
    LLVMValueRef instruction;
    uint64_t changeable, polls; /* how often it has read what may change, and done so as a poll */
    bool is_exchange;
};

struct loop_slice {
    struct map blocks, members;
    struct map landmarks; /* the blocks of which it matters whether and how often they run */
    LLVMValueRef *variables, *comparisons;
    struct slice_read **reads;
    size_t variable_count, comparison_count, read_count, branch_count;
    bool is_opaque;      /* its end depends on something that is not followed */
    bool lends_pointers; /* to a function, which may write through them on a condition of its own */
};

static struct map slices;      /* by the loop's first block */
static struct map slice_reads; /* by the instruction */
static struct map places;      /* by the address on the host */

/* Barriers, and writes to those places: each may let a loop end although its slice repeats. */
static uint64_t disturbances;

/* The instructions by which the work-group may have told others of itself. */
static struct map signals;

static bool is_in_loop(const struct loop_slice *slice, LLVMValueRef instruction)
{
    return map_get(&slice->blocks, (uintptr_t)LLVMGetInstructionParent(instruction));
}

/* Whether it is private memory that is only loaded and stored as a whole. */
static bool is_variable(LLVMValueRef pointer)
{
    if (!LLVMIsAAllocaInst(pointer))
        return false;
    for (LLVMUseRef use = LLVMGetFirstUse(pointer); use; use = LLVMGetNextUse(use)) {
        LLVMValueRef user = LLVMGetUser(use);

        if (!LLVMIsALoadInst(user) &&
            (!LLVMIsAStoreInst(user) || LLVMGetOperand(user, 0) == pointer))
            return false;
    }
    return true;
}

static bool passes_pointer(LLVMValueRef instruction)
{
    for (unsigned i = 0; LLVMIsACallInst(instruction) && i < LLVMGetNumArgOperands(instruction);
         i++)
        if (LLVMGetTypeKind(LLVMTypeOf(LLVMGetOperand(instruction, i))) == LLVMPointerTypeKind)
            return true;
    return false;
}

static bool lends_pointer(LLVMValueRef instruction)
{
    if (!passes_pointer(instruction))
        return false;

    LLVMValueRef function = LLVMIsAFunction(LLVMGetCalledValue(instruction));

    return !function || !LLVMIsDeclaration(function);
}

static bool is_new_member(struct loop_slice *slice, LLVMValueRef value)
{
    if (map_get(&slice->members, (uintptr_t)value))
        return false;
    map_set(&slice->members, (uintptr_t)value, value);
    return true;
}

static void add_read(struct loop_slice *slice, LLVMValueRef instruction)
{
    struct slice_read *read = map_get(&slice_reads, (uintptr_t)instruction);

    if (!read)
        map_set(&slice_reads, (uintptr_t)instruction, read = xzalloc(sizeof *read));
    read->instruction = instruction;
    *APPEND(slice->reads, slice->read_count) = read;
}

static void add_landmark(struct loop_slice *slice, LLVMBasicBlockRef block)
{
    map_set(&slice->landmarks, (uintptr_t)block, block);
}

/* Adds the value, and all in the loop that it is computed from. */
static void follow(struct loop_slice *slice, LLVMValueRef value)
{
    if (!LLVMIsAInstruction(value) || !is_in_loop(slice, value) || !is_new_member(slice, value))
        return;

    LLVMValueRef pointer = LLVMIsALoadInst(value) ? LLVMGetOperand(value, 0) : NULL;

    add_landmark(slice, LLVMGetInstructionParent(value));
    for (unsigned i = 0; LLVMIsAPHINode(value) && i < LLVMCountIncoming(value); i++)
        add_landmark(slice, LLVMGetIncomingBlock(value, i));
    if (pointer && is_variable(pointer)) {
        if (!is_new_member(slice, pointer))
            return;
        *APPEND(slice->variables, slice->variable_count) = pointer;
        for (LLVMUseRef use = LLVMGetFirstUse(pointer); use; use = LLVMGetNextUse(use))
            if (LLVMIsAStoreInst(LLVMGetUser(use)))
                follow(slice, LLVMGetUser(use));
        return;
    }
    if (pointer || passes_pointer(value))
        add_read(slice, value);
    if (LLVMIsACmpInst(value))
        *APPEND(slice->comparisons, slice->comparison_count) = value;
    slice->is_opaque |= lends_pointer(value);
    for (int i = 0; i < LLVMGetNumOperands(value); i++)
        follow(slice, LLVMGetOperand(value, (unsigned)i));
}

/* A loop reaches from its first block to the last that branches back, and has no other way in. */
static void find_blocks(struct loop_slice *slice, LLVMBasicBlockRef head)
{
    LLVMBasicBlockRef last = head;

    for (LLVMBasicBlockRef block = head; block; block = LLVMGetNextBasicBlock(block))
        for (unsigned i = 0; i < LLVMGetNumSuccessors(LLVMGetBasicBlockTerminator(block)); i++)
            last = LLVMGetSuccessor(LLVMGetBasicBlockTerminator(block), i) == head ? block : last;
    for (LLVMBasicBlockRef block = head; block != LLVMGetNextBasicBlock(last);
         block = LLVMGetNextBasicBlock(block))
        map_set(&slice->blocks, (uintptr_t)block, block);
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(LLVMGetBasicBlockParent(head)); block;
         block = LLVMGetNextBasicBlock(block)) {
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);

        for (unsigned i = 0; !is_in_loop(slice, branch) && i < LLVMGetNumSuccessors(branch); i++)
            slice->is_opaque |= LLVMGetSuccessor(branch, i) != head &&
                                map_get(&slice->blocks, (uintptr_t)LLVMGetSuccessor(branch, i));
    }
}

/* Whether the paths from a block differ in the next landmark, or in whether they leave the loop. */
static bool decides(const struct loop_slice *slice, LLVMBasicBlockRef start)
{
    LLVMBasicBlockRef *open = NULL;
    size_t open_count = 0, landmarks = 0;
    struct map seen = {0};
    bool leaves = false;

    for (*APPEND(open, open_count) = start; open_count;) {
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(open[--open_count]);

        for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++) {
            LLVMBasicBlockRef next = LLVMGetSuccessor(branch, i);

            if (map_get(&seen, (uintptr_t)next))
                continue;
            map_set(&seen, (uintptr_t)next, next);
            if (!map_get(&slice->blocks, (uintptr_t)next))
                leaves = true;
            else if (map_get(&slice->landmarks, (uintptr_t)next) ||
                     !LLVMGetNumSuccessors(LLVMGetBasicBlockTerminator(next)))
                landmarks++;
            else
                *APPEND(open, open_count) = next;
        }
    }
    map_free(&seen, NULL);
    free(open);
    return landmarks + leaves > 1;
}

static bool may_write_memory(LLVMValueRef instruction)
{
    return LLVMIsAStoreInst(instruction) ? !is_variable(LLVMGetOperand(instruction, 1))
                                         : passes_pointer(instruction);
}

/*
 * Backwards, so that a branch is not added for paths that part only at a later one. Returns whether
 * the slice has grown, after which branches that were passed over may decide something.
 */
static bool follow_branches(struct loop_slice *slice, LLVMBasicBlockRef head)
{
    size_t known = slice->landmarks.count + slice->members.count;
    LLVMBasicBlockRef block = head;

    while (map_get(&slice->blocks, (uintptr_t)LLVMGetNextBasicBlock(block)))
        block = LLVMGetNextBasicBlock(block);
    for (; map_get(&slice->blocks, (uintptr_t)block); block = LLVMGetPreviousBasicBlock(block)) {
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);

        for (LLVMValueRef each = LLVMGetFirstInstruction(block); each;
             each = LLVMGetNextInstruction(each)) {
            slice->lends_pointers |= lends_pointer(each);
            /* It may write what the slice reads. */
            if (slice->read_count && may_write_memory(each))
                add_landmark(slice, block);
        }
        if (LLVMGetNumSuccessors(branch) > 1 && !map_get(&slice->members, (uintptr_t)branch) &&
            decides(slice, block)) {
            slice->branch_count++;
            follow(slice, branch);
        }
    }
    return slice->landmarks.count + slice->members.count > known;
}

static const struct loop_slice *slice_of(LLVMBasicBlockRef head)
{
    struct loop_slice *slice = map_get(&slices, (uintptr_t)head);

    if (slice)
        return slice;
    map_set(&slices, (uintptr_t)head, slice = xzalloc(sizeof *slice));
    find_blocks(slice, head);
    /* It would carry a value from turn to turn outside any variable. */
    slice->is_opaque |= LLVMIsAPHINode(LLVMGetFirstInstruction(head)) != NULL;
    add_landmark(slice, head);
    while (follow_branches(slice, head))
        continue;
    return slice;
}

static void forget_places(void)
{
    map_free(&places, NULL);
    places = (struct map){0};
}

void courses_group_begin(void)
{
    forget_places();
    map_free(&signals, NULL);
    signals = (struct map){0};
}

void courses_barrier(void)
{
    disturbances++;
}

void courses_access(const struct call_step *step, const struct engine_access *access)
{
    struct slice_read *read = map_get(&slice_reads, (uintptr_t)step->instruction);
    bool is_poll = access->space != SPIR_PRIVATE && (access->is_atomic || step->is_volatile);

    if (!read) {
        disturbances += access->is_write && map_get(&places, (uintptr_t)access->host);
        if (access->is_write && is_poll && access->space == SPIR_GLOBAL)
            map_set(&signals, (uintptr_t)step->instruction, step->instruction);
        return;
    }
    read->polls += is_poll;
    read->changeable +=
        is_poll || access->space != SPIR_GLOBAL || sharing_may_change(step, access->address);
    read->is_exchange = access->is_exchange;
    if (places.count == MOST_PLACES)
        forget_places();
    map_set(&places, (uintptr_t)access->host, &places);
}

static uint64_t hash_value(uint64_t hash, struct engine_value value)
{
    for (size_t i = 0; value.data && i < (size_t)value.size * value.lanes; i++)
        hash = hash_number(hash, value.data[i]);
    return hash;
}

static struct slice_state state_of(const struct loop_slice *slice)
{
    struct slice_state state = {.values = HASH_START, .disturbances = disturbances};

    for (size_t i = 0; i < slice->variable_count; i++)
        state.values = hash_value(state.values, engine_variable(slice->variables[i]));
    for (size_t i = 0; i < slice->read_count; i++) {
        state.values = hash_value(state.values, engine_operand(slice->reads[i]->instruction));
        state.changeable += slice->reads[i]->changeable;
        state.polls += slice->reads[i]->polls;
    }
    return state;
}

/* The two sides when it was last evaluated. False if it never was, or they are not numbers. */
static bool sides_of(LLVMValueRef comparison, struct engine_value sides[static 2])
{
    for (unsigned i = 0; i < 2; i++) {
        LLVMValueRef side = LLVMGetOperand(comparison, i);

        if (!LLVMIsAInstruction(side) && !LLVMIsAConstantInt(side) && !LLVMIsAConstantFP(side))
            return false;
        sides[i] = engine_operand(side);
        if (!sides[i].data || sides[i].lanes != 1 || !sides[i].size ||
            sides[i].size > sizeof(uint64_t))
            return false;
    }
    return true;
}

static bool is_signed(LLVMValueRef comparison)
{
    return LLVMGetICmpPredicate(comparison) >= LLVMIntSGT;
}

static void follow_gap(struct loop_gap *gap, LLVMValueRef comparison)
{
    struct engine_value sides[2];
    uint64_t difference = 0;
    long double numbers[2];

    if (!sides_of(comparison, sides))
        return;
    for (unsigned i = 0; i < 2; i++) {
        uint64_t bits = load_unsigned(sides[i].data, sides[i].size);

        difference = bits - difference;
        numbers[i] = LLVMIsAFCmpInst(comparison) ? (long double)lane_real(sides[i], 0)
                     : is_signed(comparison)
                         ? (long double)load_signed(sides[i].data, sides[i].size)
                         : (long double)bits;
    }

    /* In the top bits, so that it wraps around as the kernel's own type does. */
    uint64_t wrapped = difference << (64 - 8 * sides[0].size), step = wrapped - gap->wrapped;
    long double width = fabsl(numbers[1] - numbers[0]);

    *gap = (struct loop_gap){.width = width,
                             .wrapped = wrapped,
                             .step = step,
                             .narrowed = gap->narrowed + (width < gap->width),
                             .widened = gap->widened + (width > gap->width),
                             .steady = step && step == gap->step ? gap->steady + 1 : 0};
}

bool courses_turn(struct loop_progress *progress, LLVMBasicBlockRef head, uint64_t turns)
{
    const struct loop_slice *slice = progress->slice = slice_of(head);
    struct slice_state now = state_of(slice), *earlier = &progress->earlier;
    bool repeats = turns > 1 && !slice->is_opaque && now.values == earlier->values;

    if (repeats && now.changeable == earlier->changeable)
        return true;
    if (repeats && now.disturbances == earlier->disturbances && !slice->lends_pointers) {
        progress->repeated_at = turns;
        progress->polls = now.polls != earlier->polls;
    }
    for (size_t i = 0; i < min_u64(slice->comparison_count, COUNT_OF(progress->gaps)); i++)
        follow_gap(&progress->gaps[i], slice->comparisons[i]);
    if (!(turns & (turns - 1)))
        *earlier = now;
    return false;
}

static bool loads_variable(LLVMValueRef value)
{
    return LLVMIsALoadInst(value) && is_variable(LLVMGetOperand(value, 0));
}

/* Whether a value of the slice is the same in every turn. */
static bool is_fixed(const struct loop_slice *slice, LLVMValueRef value)
{
    const struct slice_read *read = map_get(&slice_reads, (uintptr_t)value);

    if (!LLVMIsAInstruction(value) || !is_in_loop(slice, value))
        return true;
    if (loads_variable(value)) {
        for (LLVMUseRef use = LLVMGetFirstUse(LLVMGetOperand(value, 0)); use;
             use = LLVMGetNextUse(use))
            if (LLVMIsAStoreInst(LLVMGetUser(use)) && is_in_loop(slice, LLVMGetUser(use)))
                return false;
        return true;
    }
    if (LLVMIsAPHINode(value) || (read && read->changeable))
        return false;
    for (int i = 0; i < LLVMGetNumOperands(value); i++)
        if (!is_fixed(slice, LLVMGetOperand(value, (unsigned)i)))
            return false;
    return true;
}

/* A float is widened if its bound is a double. */
static bool is_variable_or_fixed(const struct loop_slice *slice, LLVMValueRef value)
{
    return loads_variable(LLVMIsAFPExtInst(value) ? LLVMGetOperand(value, 0) : value) ||
           is_fixed(slice, value);
}

/* Rounding lets a real counter pass a bound that it has to meet exactly. */
static bool has_passed_its_bound(LLVMValueRef comparison, const struct loop_gap *gap)
{
    return LLVMGetFCmpPredicate(comparison) == LLVMRealUNE && gap->widened >= STEADY_TURNS &&
           gap->widened > 8 * gap->narrowed;
}

/* Of a loop whose slice's only branch compares a counter with a bound; else COURSE_UNKNOWN. */
static enum loop_course course_of_counter(const struct loop_progress *progress)
{
    const struct loop_slice *slice = progress->slice;
    const struct loop_gap *gap = progress->gaps;

    if (slice->branch_count != 1 || slice->comparison_count != 1)
        return COURSE_UNKNOWN;
    for (size_t i = 0; i < slice->read_count; i++)
        if (!is_fixed(slice, slice->reads[i]->instruction))
            return COURSE_UNKNOWN;

    LLVMValueRef comparison = *slice->comparisons, bound = LLVMGetOperand(comparison, 1);

    if (!is_variable_or_fixed(slice, LLVMGetOperand(comparison, 0)) ||
        !is_variable_or_fixed(slice, bound))
        return COURSE_UNKNOWN;
    if (LLVMIsAFCmpInst(comparison))
        return is_fixed(slice, bound) && has_passed_its_bound(comparison, gap) ? COURSE_MISSES
                                                                               : COURSE_UNKNOWN;
    if (gap->steady < STEADY_TURNS)
        return COURSE_UNKNOWN;

    LLVMIntPredicate predicate = LLVMGetICmpPredicate(comparison);

    if (predicate == LLVMIntEQ || predicate == LLVMIntNE)
        return gap->wrapped % (gap->step & -gap->step) ? COURSE_MISSES : COURSE_NEARS;
    if (predicate == LLVMIntUGE && LLVMIsNull(bound))
        return COURSE_MISSES;
    /* An unsigned counter may be meant to end the loop by wrapping around. */
    return is_signed(comparison) && gap->widened > gap->narrowed ? COURSE_MISSES : COURSE_NEARS;
}

enum loop_course courses_judge(const struct loop_progress *progress, uint64_t turns)
{
    const struct loop_slice *slice = progress->slice;
    bool is_lock = false, has_signalled = false;

    if (!slice || slice->is_opaque)
        return COURSE_UNKNOWN;
    for (size_t i = 0; i < slice->read_count; i++)
        is_lock |= slice->reads[i]->is_exchange;
    /* A poll's first turn comes before its slice is known. */
    map_for_each (slot, &signals)
        has_signalled |= !map_get(&slice->members, slot->key);
    if (progress->repeated_at > turns / 2)
        return !progress->polls            ? COURSE_REPEATS
               : has_signalled && !is_lock ? COURSE_MEETS
                                           : COURSE_WAITS;

    enum loop_course course = course_of_counter(progress);

    for (size_t i = 0; !course && i < COUNT_OF(progress->gaps); i++)
        if (progress->gaps[i].narrowed > 8 * progress->gaps[i].widened)
            course = COURSE_NEARS;
    return course;
}
