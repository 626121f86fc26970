// SPDX-License-Identifier: MIT
#include "shared/arena/loan.h"

#include "shared/arena/futex.h"
#include "shared/arena/presence.h"

/* Relaxed, where nothing else is said: a level or a policy guards no data. */

/* The header's `visit` has a number, and here the program's own policy plus 1 until it is back. */
#define OWN_ON_FULL_BITS 2
#define OWN_ON_FULL_MASK ((1u << OWN_ON_FULL_BITS) - 1)

static uint32_t read_visit(const struct arena *arena)
{
    /* Pairs with the release in loans_begin(). */
    return __atomic_load_n(&arena->header->visit, __ATOMIC_ACQUIRE);
}

static bool has_visitor(const struct arena *arena)
{
    return __atomic_load_n(&arena->header->visitor, __ATOMIC_RELAXED) & FUTEX_TID_MASK;
}

static uint32_t visit_in_loans(const struct arena *arena)
{
    return read_visit(arena) >> OWN_ON_FULL_BITS << LOAN_VISIT_SHIFT;
}

static bool is_over(const struct arena *arena, uint32_t loan)
{
    return visit_in_loans(arena) != loan >> LOAN_VISIT_SHIFT << LOAN_VISIT_SHIFT ||
           !has_visitor(arena);
}

static bool replace(struct arena_channel *channel, struct channel_level *old,
                    struct channel_level new)
{
    return __atomic_compare_exchange(channel_level_of(channel), old, &new, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED);
}

static void give_back(struct arena *arena, struct arena_channel *channel, struct channel_level now)
{
    /* The library of 0.1.0 sets a level without ending the loan. */
    bool stands = now.limit == LIMIT_ASKS || now.limit == loan_lent_limit(now.loan);
    struct channel_level own = {stands ? loan_own_limit(now.loan) : now.limit};

    if (now.loan && replace(channel, &now, own) && stands && (now.loan & LOAN_WAS_FROZEN))
        arena_channel_freeze(arena, channel);
}

void loan_lend_level(struct arena *arena, struct arena_channel *channel, int level)
{
    struct channel_level own = arena_channel_read(channel), lent;

    do {
        lent.limit = channel->knows_loans ? LIMIT_ASKS : (uint32_t)(level + 1);
        lent.loan = visit_in_loans(arena) | LOAN_IS_MADE |
                    (arena_channel_is_frozen(channel) ? LOAN_WAS_FROZEN : 0) |
                    channel_own_limit(own) << LOAN_LIMIT_BITS | (uint32_t)(level + 1);
    } while (!replace(channel, &own, lent));
    if (lent.loan & LOAN_WAS_FROZEN)
        arena_channel_thaw(arena, channel);
}

void loan_return_level(struct arena *arena, struct arena_channel *channel)
{
    give_back(arena, channel, arena_channel_read(channel));
}

void loan_settle_level(struct arena *arena, struct arena_channel *channel)
{
    struct channel_level now = arena_channel_read(channel);

    if (now.loan && is_over(arena, now.loan))
        give_back(arena, channel, now);
}

bool loan_settle_on_full(struct arena *arena)
{
    uint32_t visit = read_visit(arena), own = (visit & OWN_ON_FULL_MASK) - 1;

    if (!(visit & OWN_ON_FULL_MASK) || has_visitor(arena))
        return false;

    uint32_t lent = __atomic_exchange_n(&arena->header->on_full, own, __ATOMIC_RELAXED);

    /* So that each ring grows again before it overwrites. */
    for (uint32_t i = 0, count = arena_rings_used(arena); own == ON_FULL_OVERWRITE && i < count;
         i++)
        __atomic_store_n(&arena->rings[i].consumed, 0, __ATOMIC_RELAXED);
    __atomic_compare_exchange_n(&arena->header->visit, &visit, visit & ~OWN_ON_FULL_MASK, false,
                                __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return lent == ON_FULL_WAIT;
}

/* A private view must not show a level that its program has no means to return to. */
static void settle_all(struct arena *arena)
{
    loan_settle_on_full(arena);
    for (uint32_t i = 0, count = arena_channels_used(arena); i < count; i++)
        if (arena->is_shared || arena->channels[i].knows_loans)
            loan_settle_level(arena, &arena->channels[i]);
}

void loans_settle(struct arena *arena)
{
    uint32_t visitor = __atomic_load_n(&arena->header->visitor, __ATOMIC_RELAXED);

    /* An emulator may have no robust futexes, and a file may have outlived its kernel. */
    if ((visitor & FUTEX_TID_MASK) && !arena_has_collector(arena))
        __atomic_compare_exchange_n(&arena->header->visitor, &visitor, 0, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
    settle_all(arena);
}

/*
 * This takes the place of libc's list, which flyrec has no use for. A robust pthread_mutex_t would
 * put pointers of ours into memory that the program can write to.
 */
static void clear_at_death(uint32_t *futex)
{
    static struct robust_list_head head;
    static struct robust_list entry;

    entry.next = &head.list;
    head.list.next = futex ? &entry : &head.list;
    head.futex_offset = (long)((uintptr_t)futex - (uintptr_t)&entry);
    syscall(SYS_set_robust_list, &head, sizeof head);
}

void loans_end(struct arena *arena)
{
    __atomic_store_n(&arena->header->visitor, 0, __ATOMIC_RELAXED);
    clear_at_death(NULL);
    settle_all(arena);
}

void loans_begin(struct arena *arena)
{
    loans_end(arena);

    /* Without a collector, to wait means to overwrite. */
    enum on_full own = arena_on_full(arena) == ON_FULL_DROP ? ON_FULL_DROP : ON_FULL_OVERWRITE;

    clear_at_death(&arena->header->visitor);
    __atomic_store_n(&arena->header->visitor, (uint32_t)gettid(), __ATOMIC_RELAXED);
    /* Pairs with the acquire in read_visit(): whoever sees this visit sees its visitor. */
    __atomic_store_n(&arena->header->visit, (read_visit(arena) | OWN_ON_FULL_MASK) + 1 + own + 1,
                     __ATOMIC_RELEASE);
}
