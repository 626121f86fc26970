// SPDX-License-Identifier: MIT
#include "shared/code/kernels/flow.h"

struct flow_edge {
    struct flow_node *source;
    struct use_order call; /* its `first` is 0 unless the edge is a call's */
    struct flow_edge *next;
};

static void enqueue(struct flow_graph *flow, struct flow_node *node)
{
    if (node->is_queued)
        return;
    node->is_queued = true;
    node->next_queued = flow->queue;
    flow->queue = node;
}

struct flow_node *flow_new_node(struct flow_graph *flow)
{
    struct flow_node *node = SCAN_NEW(flow->scan, struct flow_node);

    enqueue(flow, node);
    return node;
}

struct flow_node *flow_member_of(struct flow_graph *flow, struct flow_node *node)
{
    struct flow_node *member = flow_new_node(flow);

    member->is_member = true;
    flow_link(flow, member, node);
    return member;
}

/* The number of lanes does not matter, nor does the sign of a byte. */
static bool are_alike(const struct c_type *a, const struct c_type *b)
{
    return a == b || (a->kind == C_ELEMENT && b->kind == C_ELEMENT &&
                      (a->element.scalar == b->element.scalar ||
                       (a->element.scalar <= SCALAR_U8 && b->element.scalar <= SCALAR_U8)));
}

void flow_use(struct flow_node *node, unsigned uses, const struct c_type *used_as)
{
    if (!node)
        return;
    node->uses |= uses;
    if (!used_as)
        return;
    used_as = type_innermost(used_as);
    if (!node->used_as)
        node->used_as = used_as;
    else if (!are_alike(node->used_as, used_as))
        node->used_as = &unknown_c_type;
}

static struct use_order next_use(struct flow_graph *flow)
{
    return (struct use_order){.first = ++flow->guards.clock,
                              .guard = flow->guards.innermost,
                              .doubts = guards_doubts(&flow->guards)};
}

static enum read_chance chance_under(unsigned doubts)
{
    return doubts & (GUARD_DATA | GUARD_OBSCURE) ? CHANCE_BY_DATA
           : doubts                              ? CHANCE_BY_ARGUMENT
                                                 : CHANCE_SURE;
}

static bool surely_runs(unsigned doubts)
{
    return !(doubts & ~(unsigned)GUARD_COUNT);
}

/* Returns whether `to` has changed. A call's entry is renewed as more is learnt of the callee. */
static bool merge_order(struct use_order *to, struct use_order from)
{
    struct use_order old = *to;

    if (from.first && (!old.first || from.first <= old.first))
        *to = from;
    to->last_store = max_u64(old.last_store, from.last_store);
    to->likeliest_read = (enum read_chance)max_u64(old.likeliest_read, from.likeliest_read);
    to->surely_writes = old.surely_writes || from.surely_writes;
    return to->first != old.first || to->doubts != old.doubts ||
           to->first_reads != old.first_reads || to->last_store != old.last_store ||
           to->surely_writes != old.surely_writes || to->likeliest_read != old.likeliest_read;
}

void flow_touch(struct flow_graph *flow, struct flow_node *node, unsigned uses,
                const struct c_type *used_as)
{
    flow_use(node, uses & USE_ATOMIC ? USE_ATOMIC : uses, used_as);
    if (!node || !uses)
        return;

    struct use_order use = next_use(flow);

    use.first_reads = uses & USE_READ;
    use.last_store = use.first_reads ? 0 : use.first;
    use.surely_writes = (uses & (USE_WRITE | USE_ATOMIC)) && surely_runs(use.doubts);
    use.likeliest_read = use.first_reads ? chance_under(use.doubts) : CHANCE_NO_READ;
    merge_order(&node->order, use);
}

unsigned use_order_doubts(const struct use_order *order)
{
    return order->doubts |
           (order->guard && order->last_store > order->guard->end ? GUARD_OBSCURE : 0);
}

/* What a callee does with a pointer happens, for its caller, at the call. */
static struct use_order order_through(const struct flow_edge *edge, struct use_order order)
{
    struct use_order call = edge->call;

    if (!call.first || !order.first)
        return order;
    call.surely_writes = order.surely_writes && surely_runs(call.doubts);
    call.likeliest_read =
        (enum read_chance)min_u64(order.likeliest_read, chance_under(call.doubts));
    call.doubts |= use_order_doubts(&order);
    call.first_reads = order.first_reads;
    call.last_store = order.last_store ? call.first : 0;
    return call;
}

void flow_link(struct flow_graph *flow, struct flow_node *node, struct flow_node *source)
{
    if (!node || !source || node == source)
        return;

    struct flow_edge *edge = SCAN_NEW(flow->scan, struct flow_edge);

    *edge = (struct flow_edge){.source = source, .next = node->sources};
    node->sources = edge;
    number_link(&flow->numbers, &source->stored, &node->stored);
    number_link(&flow->numbers, &node->loaded, &source->loaded);
}

struct number *flow_load(struct flow_graph *flow, struct flow_node *node, const struct c_type *type)
{
    return number_input(&flow->numbers, type, STORES_LOADED | NUMBER_VARIES, &node->loaded);
}

struct number *flow_store(struct flow_graph *flow, struct flow_node *node,
                          const struct c_type *type, struct number *number)
{
    number = number_convert(&flow->numbers, number, type);
    number_link(&flow->numbers, &node->stored, number);
    /* The next round of a loop may read it again. */
    if (flow->numbers.loops)
        number_link(&flow->numbers, &node->loaded, number);
    return number;
}

void flow_pass(struct flow_graph *flow, struct flow_node *slot, struct flow_node *argument)
{
    flow_link(flow, slot, argument);
    if (argument && argument != slot)
        slot->sources->call = next_use(flow);
}

void flow_assign(struct flow_graph *flow, struct flow_node *variable, struct flow_node *source)
{
    if (!variable || !source || variable == source)
        return;
    if (!variable->first_held)
        variable->first_held = source;
    variable->holds_several |= variable->first_held != source;
    flow_link(flow, variable, source);
}

struct callee *flow_callee(struct flow_graph *flow, struct token_text *name)
{
    if (!name->now.callee) {
        name->now.callee = SCAN_NEW(flow->scan, struct callee);
        name->now.callee->next = flow->callees;
        flow->callees = name->now.callee;
    }
    return name->now.callee;
}

struct callee_slot *flow_next_slot(struct flow_graph *flow, struct callee_slot ***cursor)
{
    struct callee_slot **link = *cursor;

    if (!*link) {
        *link = SCAN_NEW(flow->scan, struct callee_slot);
        (*link)->node = flow_new_node(flow);
    }
    *cursor = &(*link)->next;
    return *link;
}

void flow_solve(struct flow_graph *flow, bool is_whole)
{
    for (struct callee *callee = flow->callees; callee; callee = callee->next) {
        if (!callee->is_followed)
            number_mark(&flow->numbers, &callee->result, NUMBER_UNKNOWN);
        for (const struct callee_slot *slot = callee->slots; slot; slot = slot->next)
            if (!slot->is_defined || callee->has_unseen_overload ||
                (callee->is_overloaded && !is_whole))
                flow_escape(slot->node);
    }
    number_solve(&flow->numbers);
    for (struct flow_node *node; (node = flow->queue);) {
        flow->queue = node->next_queued;
        node->is_queued = false;
        if (node->holds_several && (node->uses & (node->uses - 1)))
            node->uses |= USE_MUDDLED;
        for (const struct flow_edge *edge = node->sources; edge; edge = edge->next) {
            struct flow_node *source = edge->source, before = *source;

            flow_use(source, node->uses, node->is_member ? NULL : node->used_as);
            scan_spend(flow->scan, 1);
            if (merge_order(&source->order, order_through(edge, node->order)) ||
                source->uses != before.uses || source->used_as != before.used_as)
                enqueue(flow, source);
        }
    }
}
