// SPDX-License-Identifier: MIT
/* Random graphs of commands: the order and the races, against a search of the graph's edges. */
#include "tool/analysis/check/conflicts.h"
#include "tool/reader/sites.h"
#include "unit.h"

#include "util/alloc.h"

#include <stdlib.h>

#define NODES 128
#define QUEUES 5
#define BUFFER_BYTES 48

enum node_kind {
    NODE_COMMAND,
    NODE_HOST,
    NODE_USER_EVENT,
};

static struct graph {
    struct node {
        enum node_kind kind;
        enum command_kind command;
        size_t queue;
        bool is_unset, is_ready;
        struct access access;
        struct stamp stamp;
        bool precedes[NODES]; /* as the order says, of those that were ready before it */
        bool was_ready[NODES];
    } nodes[NODES];
    size_t count, host;
    bool edges[NODES][NODES]; /* [later][earlier] */
    uint16_t flags[QUEUES];
    struct order order;
    struct buffers buffers;
    struct flaws flaws;
    struct sites sites;
} graph;

static void mark_ancestors(size_t node, bool reached[static NODES])
{
    for (size_t i = 0; i < graph.count; i++) {
        if (graph.edges[node][i] && !reached[i]) {
            reached[i] = true;
            mark_ancestors(i, reached);
        }
    }
}

static bool would_hang(size_t node)
{
    bool reached[NODES] = {0}, hangs = false;

    mark_ancestors(node, reached);
    for (size_t i = 0; i < graph.count; i++)
        hangs |= reached[i] && graph.nodes[i].is_unset;
    return hangs;
}

static void on_ready(void *buffers, const void *work, struct stamp stamp, bool gated)
{
    struct node *node = &graph.nodes[((const struct work *)work)->by.site];

    for (size_t i = 0; i < graph.count; i++) {
        node->was_ready[i] = graph.nodes[i].is_ready;
        node->precedes[i] =
            node->was_ready[i] && order_precedes(&graph.order, graph.nodes[i].stamp);
    }
    node->stamp = stamp;
    node->is_ready = true;
    assert_false(gated);
    conflicts_apply(buffers, work, stamp, gated);
}

static size_t add_node(enum node_kind kind)
{
    graph.nodes[graph.count].kind = kind;
    graph.edges[graph.count][graph.host] = kind != NODE_USER_EVENT && graph.count;
    order_advance(&graph.order, graph.count);
    return graph.count++;
}

static bool is_blocking_stream(uint16_t flags)
{
    return (flags & COMMAND_STREAM_KINDS) && !(flags & COMMAND_NON_BLOCKING_STREAM);
}

/* The specifications' rules, pair by pair. */
static bool follows_by_rule(const struct node *earlier, const struct order_step *step)
{
    uint16_t flags = graph.flags[earlier->queue];

    if (step->queue == OBJECT_NONE)
        return !step->waits.size;
    if ((int64_t)earlier->queue != step->queue)
        return is_blocking_stream(flags) && is_blocking_stream(step->flags) &&
               ((flags | step->flags) & COMMAND_LEGACY_STREAM);
    return !(flags & COMMAND_OUT_OF_ORDER) || earlier->command == COMMAND_BARRIER ||
           (step->kind != COMMAND_OTHER && !step->waits.size);
}

static struct work *random_work(size_t index)
{
    struct work *work = xzalloc(sizeof *work + sizeof(struct access));
    uint64_t start = random_below(BUFFER_BYTES / 4) * 4;

    *work = (struct work){{"command", .site = (uint32_t)index, .time = index}, .count = 1};
    work->accesses[0] = graph.nodes[index].access = (struct access){
        .bytes = {start, start + 4 * (1 + random_below(3))}, .writes = random_below(2)};
    return work;
}

static void add_step(enum command_kind kind, bool is_cuda)
{
    size_t index = add_node(kind == COMMAND_HOST_WAIT ? NODE_HOST : NODE_COMMAND), count = 0;
    size_t queue = random_below(QUEUES);
    int64_t waits[3];
    struct order_step step = {kind, (int64_t)queue, graph.flags[queue], .event = (int64_t)index,
                              .known_at = NEVER};

    for (size_t tries = random_below(COUNT_OF(waits) + 1); tries > 0; tries--) {
        size_t wait = index - 1 - random_below(min_u64(index, 12));

        if (graph.nodes[wait].kind != NODE_HOST)
            graph.edges[index][waits[count++] = (int64_t)wait] = true;
    }
    step.waits = (struct span){waits, count * sizeof *waits};
    if (kind == COMMAND_HOST_WAIT && (count || (is_cuda && !random_below(3))))
        step.queue = OBJECT_NONE;
    for (size_t i = 0; i < index; i++)
        graph.edges[index][i] |=
            graph.nodes[i].kind == NODE_COMMAND && follows_by_rule(&graph.nodes[i], &step);
    graph.nodes[index].command = kind;
    graph.nodes[index].queue = queue;
    if (kind == COMMAND_HOST_WAIT && would_hang(index)) {
        memset(graph.edges[--graph.count], 0, NODES);
        return;
    }
    if (kind == COMMAND_HOST_WAIT)
        step.known_at = graph.host = index;
    if (kind == COMMAND_OTHER)
        step.work = random_work(index);
    order_add(&graph.order, &step);
}

static void set_user_event(size_t index)
{
    if (!graph.nodes[index].is_unset)
        return;
    graph.nodes[index].is_unset = false;
    graph.edges[index][graph.host] = true;
    order_advance(&graph.order, graph.count);
    order_set_user_event(&graph.order, (int64_t)index);
}

static void make_graph(bool is_cuda)
{
    static const uint16_t streams[] = {COMMAND_CREATED_STREAM, COMMAND_PER_THREAD_STREAM,
                                       COMMAND_CREATED_STREAM | COMMAND_NON_BLOCKING_STREAM};
    static const enum command_kind others[] = {COMMAND_MARKER, COMMAND_BARRIER, COMMAND_HOST_WAIT};
    uint64_t rarity = 2 + random_below(12);

    memset(&graph, 0, sizeof graph);
    graph.order = (struct order){on_ready, &graph.buffers};
    graph.flaws.sites = &graph.sites;
    graph.buffers = (struct buffers){&graph.order, &graph.flaws};
    buffers_get(&graph.buffers, 0);
    for (size_t i = 0; i < QUEUES; i++)
        graph.flags[i] = !is_cuda ? (random_below(2) ? COMMAND_OUT_OF_ORDER : 0)
                         : i      ? streams[random_below(COUNT_OF(streams))]
                                  : COMMAND_LEGACY_STREAM;
    add_node(NODE_HOST);
    while (graph.count < NODES) {
        if (!is_cuda && !random_below(30)) {
            graph.nodes[graph.count].is_unset = true;
            order_add_user_event(&graph.order, (int64_t)add_node(NODE_USER_EVENT));
        } else {
            add_step(random_below(rarity) ? COMMAND_OTHER : others[random_below(3)], is_cuda);
        }
        for (int i = 0; i < 4; i++)
            set_user_event(random_below(graph.count));
    }
    for (size_t i = 0; i < NODES; i++)
        set_user_event(i);
}

static bool conflict(const struct access *a, const struct access *b)
{
    return (a->writes || b->writes) && a->bytes.start < b->bytes.end &&
           b->bytes.start < a->bytes.end;
}

/* Returns how many commands race with one that was ready before them. */
static size_t compare_with_search(void)
{
    static bool races[NODES][NODES];
    bool is_racing[NODES] = {0}, is_reported[NODES] = {0};
    size_t racing = 0;

    memset(races, 0, sizeof races);
    for (size_t later = 0; later < NODES; later++) {
        const struct node *node = &graph.nodes[later];
        bool reached[NODES] = {0};

        assert_int_equal(node->is_ready, node->access.bytes.end != 0);
        mark_ancestors(later, reached);
        for (size_t i = 0; node->is_ready && i < NODES; i++) {
            assert_int_equal(node->precedes[i], reached[i] && graph.nodes[i].is_ready);
            is_racing[later] |= races[later][i] = node->was_ready[i] && !reached[i] &&
                                                  conflict(&node->access, &graph.nodes[i].access);
        }
        racing += is_racing[later];
    }
    map_for_each (slot, &graph.flaws.groups) {
        const struct mention *commands = ((const struct flaw *)slot->value)->commands;

        assert_true(races[commands[1].site][commands[0].site]);
        is_reported[commands[1].site] = true;
    }
    assert_memory_equal(is_racing, is_reported, sizeof is_racing);
    return racing;
}

static void free_graph(void)
{
    order_free(&graph.order);
    buffers_free(&graph.buffers);
    flaws_free(&graph.flaws);
}

TEST(random_graphs_agree_with_a_search)
{
    size_t racing = 0;

    for (int round = 0; round < 400; round++) {
        make_graph(round % 2);
        racing += compare_with_search();
        free_graph();
    }
    assert_in_range(racing, 400 * 10, 400 * (NODES - 30));
}

static void add_write(int64_t queue, uint16_t flags, uint64_t byte, int64_t event, int64_t wait)
{
    struct work *work = xzalloc(sizeof *work + sizeof(struct access));

    *work = (struct work){{"command"}, .count = 1};
    work->accesses[0] = (struct access){.bytes = {byte, byte + 1}, .writes = true};
    order_add(&graph.order, &(struct order_step){COMMAND_OTHER,
                                                 queue,
                                                 flags,
                                                 {&wait, sizeof wait},
                                                 event,
                                                 .known_at = NEVER,
                                                 .work = work});
}

/* Each command of one queue waits for another of many that have no order among them. */
TEST(a_clock_that_is_too_wide_invents_no_race)
{
    memset(&graph, 0, sizeof graph);
    graph.order = (struct order){conflicts_apply, &graph.buffers};
    graph.flaws.sites = &graph.sites;
    graph.buffers = (struct buffers){&graph.order, &graph.flaws};
    buffers_get(&graph.buffers, 0);
    for (int64_t i = 0; i < 4 * ORDER_MAX_WIDTH; i++) {
        add_write(0, COMMAND_OUT_OF_ORDER, (uint64_t)i, i, OBJECT_NONE);
        add_write(1, 0, (uint64_t)i / 2, OBJECT_NONE, i);
    }
    assert_true(graph.order.was_too_wide);
    assert_int_equal(graph.flaws.groups.count, 0);
    add_write(2, 0, 0, OBJECT_NONE, OBJECT_NONE);
    assert_int_equal(graph.flaws.groups.count, 1);
    free_graph();
}

RUN(cmocka_unit_test(random_graphs_agree_with_a_search),
    cmocka_unit_test(a_clock_that_is_too_wide_invents_no_race))
