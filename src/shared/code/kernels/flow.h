// SPDX-License-Identifier: MIT
/*
 * Follows pointers through variables and calls. Each pointer variable is a node of a graph, with an
 * edge to every pointer that its value may come from. What is done through a pointer counts for all
 * its sources. Edges ignore the order of statements, so loops and jumps need no care.
 */
#pragma once

#include "shared/code/kernels/guards.h"
#include "shared/code/kernels/numbers.h"

enum pointer_use {
    USE_READ = 1,
    USE_WRITE = 2,
    USE_ATOMIC = 4,
    USE_MUDDLED = 8,  /* a variable held several pointers, and it is unclear which was written */
    USE_ESCAPED = 16, /* it went where it cannot be followed */
};

/* How likely it is that a read runs, from least to most. */
enum read_chance {
    CHANCE_NO_READ,
    CHANCE_BY_DATA,
    CHANCE_BY_ARGUMENT,
    CHANCE_SURE,
};

/* Where in its function memory is used through a pointer. Times are those of `struct guards`. */
struct use_order {
    uint64_t first;            /* the time of the first use, or 0 if there is none */
    const struct guard *guard; /* of that use, or NULL */
    unsigned doubts;           /* of that use */
    bool first_reads;
    enum read_chance likeliest_read;
    uint64_t last_store; /* of a write that needs no read, unlike `+=`; or 0 */
    bool surely_writes;  /* there is a write without doubts */
};

struct flow_node {
    unsigned uses;
    struct use_order order;
    const struct c_type *used_as; /* NULL if it is never used; `unknown_c_type` if as several */
    struct number stored;         /* all that is stored through it */
    struct number loaded;         /* what the launch itself may have left in its memory */
    /* Private: */
    bool is_member; /* its type says nothing of the memory around it */
    bool holds_several, is_queued;
    const struct flow_node *first_held;
    struct flow_edge *sources;
    struct flow_node *next_queued;
};

/* What is known of the functions of one name. */
struct callee {
    bool is_overloaded;
    bool is_own; /* the program declares it, and not as an overload of a built-in function */
    bool has_unseen_overload;
    bool is_followed; /* its body was parsed to the end */
    struct number result;
    struct callee_slot *slots;
    struct callee *next;
};

/* Stands between one argument of all calls and that parameter of all definitions. */
struct callee_slot {
    struct flow_node *node;
    struct number number;
    bool is_defined; /* by the program, or by the language */
    struct callee_slot *next;
};

/* Starts zeroed, with `scan` and `numbers.scan` set. */
struct flow_graph {
    struct source_scan *scan;
    struct guards guards;
    struct flow_node *queue;
    struct callee *callees;
    struct number_graph numbers;
};

struct flow_node *flow_new_node(struct flow_graph *flow);

/* A node for a pointer to a member of the struct that `node` points to. */
struct flow_node *flow_member_of(struct flow_graph *flow, struct flow_node *node);

/* These three do nothing if a node is NULL, which is what is not a followed pointer. */
void flow_use(struct flow_node *node, unsigned uses, const struct c_type *used_as);
void flow_link(struct flow_graph *flow, struct flow_node *node, struct flow_node *source);
void flow_assign(struct flow_graph *flow, struct flow_node *variable, struct flow_node *source);

/* flow_use() by the current statement. With both USE_READ and a write, the read comes first. */
void flow_touch(struct flow_graph *flow, struct flow_node *node, unsigned uses,
                const struct c_type *used_as);

/* flow_link() for an argument of the current call. */
void flow_pass(struct flow_graph *flow, struct flow_node *slot, struct flow_node *argument);

/* Why the first use may not precede every store: a set of `enum guard_doubt`. */
unsigned use_order_doubts(const struct use_order *order);

static inline void flow_escape(struct flow_node *node)
{
    flow_use(node, USE_ESCAPED, NULL);
}

/* The value that is read, as that type, from what `node` points to; and one that is written there.
 */
struct number *flow_load(struct flow_graph *flow, struct flow_node *node,
                         const struct c_type *type);
struct number *flow_store(struct flow_graph *flow, struct flow_node *node,
                          const struct c_type *type, struct number *number);

struct callee *flow_callee(struct flow_graph *flow, struct token_text *name);

/* Returns the slot at `*cursor`, which starts at `&callee->slots`, and moves on to the next. */
struct callee_slot *flow_next_slot(struct flow_graph *flow, struct callee_slot ***cursor);

/* Gives each node the uses of all that come from it. `is_whole`: no declaration was skipped. */
void flow_solve(struct flow_graph *flow, bool is_whole);
