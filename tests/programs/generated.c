// SPDX-License-Identifier: MIT
/*
 * Runs small random programs, one for each seed from `parameter` on, and prints a line for each
 * that sums up every status and value that it saw. PROGRAMS says how many.
 *
 * They have no races, and never wait for what they have not released, so their lines depend on the
 * seeds alone. They do bend the specification where these runtimes let them: they free memory that
 * a pending command names but does not touch, and leave user events unset after a refusal.
 */
#include "dispatch.h"
#include "scenario.h"

#include <inttypes.h>
#include <pthread.h>

#define QUEUES 3
#define BUFFERS 4
#define ITEMS 16
#define BYTES (ITEMS * sizeof(cl_uint))
#define STEPS 40
#define MAX_EVENTS (8 * STEPS)
#define SCRATCH_BYTES (64 << 10)
#define SECONDS_UNTIL_HUNG 100

/* A set of user events, by their index in `gates`. */
typedef uint64_t gate_set;

struct lane {
    cl_command_queue queue;
    bool in_order;
    bool has_unflushed;
    gate_set gates; /* that any of its commands waits for */
};

/* The last command that used a buffer. The next one is made to wait for it. */
struct use {
    struct lane *lane; /* or NULL */
    cl_event event;    /* may be NULL in a queue with order */
    gate_set gates;
};

struct slot {
    cl_mem buffer;
    void *host; /* its memory, under CL_MEM_USE_HOST_PTR */
    struct use use;
};

/* What one thread works with. */
struct world {
    uint64_t random, digest;
    cl_kernel blend, ignore;
    struct lane *lanes; /* QUEUES of them, mostly left by the last program: rusticl's are dear */
    struct slot slots[BUFFERS];
    cl_event gates[STEPS], events[MAX_EVENTS];
    size_t gate_count, event_count;
    gate_set unset;
    cl_uint staged[STEPS][ITEMS]; /* for transfers that do not block */
    size_t step;
    pthread_mutex_t lock; /* which the callbacks take */
    int callbacks_due;
};

/* A command that is about to be queued. */
struct plan {
    struct lane *lane;
    cl_event list[3], *waits;
    cl_uint count;
    gate_set gates;
    cl_event event, *wants_event;
};

static const char source[] = "kernel void blend(global uint *a, global const uint *b, uint c)\n"
                             "{ size_t i = get_global_id(0); a[i] = a[i] * 3 + b[i] + c; }\n"
                             "kernel void ignore(global float *unused) {}\n";

static cl_program program;
static cl_command_queue common_queue; /* of both threads */
static bool bears_early_frees;        /* Intel's does not */
static bool runs_in_caller; /* Oclgrind: a flush waits, and there can be only one thread */

static uint32_t below(struct world *world, uint32_t limit)
{
    world->random = world->random * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(world->random >> 33) % limit;
}

static void see(struct world *world, int64_t value)
{
    world->digest = (world->digest ^ (uint64_t)value) * 1099511628211u;
}

static void see_values(struct world *world, const cl_uint *values)
{
    for (size_t i = 0; i < ITEMS; i++)
        see(world, values[i]);
}

static cl_event keep(struct world *world, cl_event event)
{
    REQUIRE(world->event_count < MAX_EVENTS);
    return event ? world->events[world->event_count++] = event : NULL;
}

static void *map_pages(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static struct lane *any_lane(struct world *world)
{
    return &world->lanes[below(world, QUEUES)];
}

static struct slot *any_slot(struct world *world)
{
    return &world->slots[below(world, BUFFERS)];
}

static void follow(struct world *world, struct plan *plan, struct use *use)
{
    if (!use->lane || (use->lane == plan->lane && use->lane->in_order && !use->event))
        return;
    if (!use->event) {
        CHECK(clEnqueueMarkerWithWaitList(use->lane->queue, 0, NULL, &use->event));
        keep(world, use->event);
        use->gates = use->lane->gates;
    }
    if (use->lane != plan->lane && !runs_in_caller) {
        CHECK(clFlush(use->lane->queue));
        use->lane->has_unflushed = false;
    }
    if (!plan->count || plan->list[0] != use->event)
        plan->list[plan->count++] = use->event;
    plan->gates |= use->gates;
}

static void wait_for_gate(struct world *world, struct plan *plan)
{
    gate_set gate = (gate_set)1 << world->gate_count;

    plan->list[plan->count++] = world->gates[world->gate_count++] =
        keep(world, clCreateUserEvent(context, NULL));
    plan->gates |= gate;
    world->unset |= gate;
}

/* Either slot may be NULL. */
static void plan_command(struct world *world, struct plan *plan, struct slot *a, struct slot *b)
{
    *plan = (struct plan){.lane = any_lane(world)};
    if (a)
        follow(world, plan, &a->use);
    if (b && b != a)
        follow(world, plan, &b->use);
    if (below(world, 6) == 0)
        wait_for_gate(world, plan);
    plan->gates |= plan->lane->gates;
    plan->waits = plan->count ? plan->list : NULL;
    plan->wants_event = !plan->lane->in_order || below(world, 2) ? &plan->event : NULL;
}

static void note_queued(struct world *world, struct plan *plan, struct slot *a, struct slot *b)
{
    struct use use = {.lane = plan->lane, .event = keep(world, plan->event), .gates = plan->gates};

    plan->lane->gates |= plan->gates;
    plan->lane->has_unflushed = true;
    if (a)
        a->use = use;
    if (b)
        b->use = use;
}

static bool is_free(const struct world *world, gate_set gates)
{
    return !(gates & world->unset);
}

static cl_bool may_block(struct world *world, const struct plan *plan)
{
    return is_free(world, plan->gates) && below(world, 2);
}

static cl_int enqueue(struct plan *plan, cl_kernel kernel, size_t global, size_t local)
{
    return clEnqueueNDRangeKernel(plan->lane->queue, kernel, 1, NULL, &global, &local, plan->count,
                                  plan->waits, plan->wants_event);
}

static cl_int enqueue_refused(struct world *world, struct plan *plan, cl_kernel kernel)
{
    return below(world, 2) ? enqueue(plan, kernel, REFUSED_ITEMS, 1) : enqueue(plan, kernel, 3, 2);
}

static void launch_blend(struct world *world, bool refused)
{
    struct slot *a = any_slot(world), *b = any_slot(world);
    cl_uint c = below(world, 100);
    struct plan plan;

    SET(world->blend, 0, a->buffer);
    SET(world->blend, 1, b->buffer);
    SET(world->blend, 2, c);
    plan_command(world, &plan, a, b);

    cl_int status = refused ? enqueue_refused(world, &plan, world->blend)
                            : enqueue(&plan, world->blend, ITEMS, 4);

    see(world, status);
    if (status == CL_SUCCESS)
        note_queued(world, &plan, a, b);
}

static void launch_well(struct world *world)
{
    launch_blend(world, false);
}

static void launch_badly(struct world *world)
{
    launch_blend(world, true);
}

static void transfer(struct world *world)
{
    struct slot *slot = any_slot(world);
    cl_uint *staged = world->staged[world->step];
    bool reads = below(world, 2);
    struct plan plan;

    plan_command(world, &plan, slot, NULL);

    cl_bool blocks = may_block(world, &plan);

    staged[0] = below(world, 1000);
    if (reads)
        CHECK(clEnqueueReadBuffer(plan.lane->queue, slot->buffer, blocks, 0, BYTES, staged,
                                  plan.count, plan.waits, plan.wants_event));
    else
        CHECK(clEnqueueWriteBuffer(plan.lane->queue, slot->buffer, blocks, 0, BYTES, staged,
                                   plan.count, plan.waits, plan.wants_event));
    note_queued(world, &plan, slot, NULL);
    plan.lane->has_unflushed = !blocks;
    if (blocks)
        see_values(world, staged);
}

static void copy_or_fill(struct world *world)
{
    struct slot *a = any_slot(world), *b = any_slot(world);
    cl_uint pattern = below(world, 1000);
    struct plan plan;

    plan_command(world, &plan, a, b);
    if (a == b)
        CHECK(clEnqueueFillBuffer(plan.lane->queue, a->buffer, &pattern, sizeof pattern, 0,
                                  BYTES / 2, plan.count, plan.waits, plan.wants_event));
    else
        CHECK(clEnqueueCopyBuffer(plan.lane->queue, a->buffer, b->buffer, 0, BYTES / 2, BYTES / 2,
                                  plan.count, plan.waits, plan.wants_event));
    note_queued(world, &plan, a, b);
}

static void map_and_unmap(struct world *world)
{
    struct slot *slot = any_slot(world);
    struct plan plan;
    cl_event mapped;
    cl_int status;

    plan_command(world, &plan, slot, NULL);
    if (!is_free(world, plan.gates))
        return;

    cl_bool blocks = below(world, 2);
    cl_uint *values =
        clEnqueueMapBuffer(plan.lane->queue, slot->buffer, blocks, CL_MAP_READ | CL_MAP_WRITE, 0,
                           BYTES, plan.count, plan.waits, &mapped, &status);

    CHECK(status);
    CHECK(clWaitForEvents(1, &mapped));
    keep(world, mapped);
    see_values(world, values);
    values[1] += 7;
    CHECK(
        clEnqueueUnmapMemObject(plan.lane->queue, slot->buffer, values, 0, NULL, plan.wants_event));
    note_queued(world, &plan, slot, NULL);
}

static void barrier(struct world *world)
{
    struct plan plan;

    plan_command(world, &plan, any_slot(world), NULL);
    CHECK(clEnqueueBarrierWithWaitList(plan.lane->queue, plan.count, plan.waits, plan.wants_event));
    note_queued(world, &plan, NULL, NULL);
}

static void set_gate(struct world *world, size_t index)
{
    if (is_free(world, (gate_set)1 << index))
        return;
    CHECK(clSetUserEventStatus(world->gates[index], CL_COMPLETE));
    world->unset &= ~((gate_set)1 << index);
}

static void open_gates(struct world *world)
{
    for (size_t i = 0; i < world->gate_count; i++)
        if (below(world, 3))
            set_gate(world, i);
}

/* rusticl's clFinish waits only if the queue has a command that has not been flushed. */
static void finish_lane(struct lane *lane)
{
    if (!lane->has_unflushed)
        CHECK(clEnqueueMarkerWithWaitList(lane->queue, 0, NULL, NULL));
    CHECK(clFinish(lane->queue));
    lane->has_unflushed = false;
}

static cl_int status_of(cl_event event)
{
    cl_int status;

    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}

static void wait_somehow(struct world *world)
{
    struct use *use = &any_slot(world)->use;
    cl_command_type type;

    if (use->event && is_free(world, use->gates) && below(world, 2)) {
        CHECK(clWaitForEvents(1, &use->event));
        use->lane->has_unflushed = false;
        CHECK(clGetEventInfo(use->event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
        see(world, type);
        see(world, status_of(use->event));
    } else if (use->lane && is_free(world, use->lane->gates)) {
        finish_lane(use->lane);
    }
}

static void count_callback(cl_event event, cl_int status, void *data)
{
    struct world *world = data;

    (void)event;
    (void)status;
    pthread_mutex_lock(&world->lock);
    world->callbacks_due--;
    pthread_mutex_unlock(&world->lock);
}

static int add_callbacks_due(struct world *world, int more)
{
    pthread_mutex_lock(&world->lock);

    int due = world->callbacks_due += more;

    pthread_mutex_unlock(&world->lock);
    return due;
}

static void launch_with_callback(struct world *world)
{
    struct slot *slot = any_slot(world);
    struct plan plan;

    SET(world->ignore, 0, slot->buffer);
    plan_command(world, &plan, slot, NULL);
    plan.wants_event = &plan.event;
    CHECK(enqueue(&plan, world->ignore, 1, 1));
    note_queued(world, &plan, slot, NULL);
    add_callbacks_due(world, 1);
    CHECK(clSetEventCallback(plan.event, CL_COMPLETE, count_callback, world));
}

/* A launch that is refused, or that does not touch its argument. */
static void launch_in_vain(struct world *world, struct plan *plan)
{
    cl_int status = below(world, 2) || !bears_early_frees
                        ? enqueue_refused(world, plan, world->ignore)
                        : enqueue(plan, world->ignore, 1, 1);

    see(world, status);
    if (status == CL_SUCCESS)
        note_queued(world, plan, NULL, NULL);
}

static void free_host_memory_early(struct world *world)
{
    void *host = map_pages(SCRATCH_BYTES);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, SCRATCH_BYTES, host, NULL);
    struct plan plan;

    SET(world->ignore, 0, buffer);
    plan_command(world, &plan, any_slot(world), NULL);
    launch_in_vain(world, &plan);
    CHECK(clReleaseMemObject(buffer));
    /* The pages stay reserved, so that a late read faults and does not find another mapping. */
    REQUIRE(mmap(host, SCRATCH_BYTES, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
            host);
}

static void free_svm_early(struct world *world)
{
    /* So large that a free unmaps it. */
    const size_t size = below(world, 8) ? SCRATCH_BYTES : 33 << 20;
    char *memory = has_svm() ? clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0) : NULL;
    struct lane *other = any_lane(world);
    struct plan plan;

    if (!memory)
        return;
    plan_command(world, &plan, any_slot(world), NULL);
    if (may_block(world, &plan)) {
        CHECK(clEnqueueSVMMap(plan.lane->queue, CL_TRUE, CL_MAP_WRITE, memory, size, plan.count,
                              plan.waits, NULL));
        memory[0] = 1;
        CHECK(clEnqueueSVMUnmap(plan.lane->queue, memory, 0, NULL, plan.wants_event));
        note_queued(world, &plan, NULL, NULL);
        if (!bears_early_frees)
            finish_lane(plan.lane);
    } else {
        CHECK(clSetKernelArgSVMPointer(world->ignore, 0, memory));
        launch_in_vain(world, &plan);
    }
    if (below(world, 3)) {
        clSVMFree(context, memory);
    } else {
        CHECK(clEnqueueSVMFree(other->queue, 1, (void *[]){memory}, NULL, NULL, 0, NULL, NULL));
        other->has_unflushed = true;
    }
}

static void use_common_queue(struct world *world)
{
    cl_mem buffer = buffer_of(0, BYTES, world->staged[world->step]);
    cl_uint c = below(world, 100), values[ITEMS];
    cl_event read;

    SET(world->blend, 0, buffer);
    SET(world->blend, 1, buffer);
    SET(world->blend, 2, c);
    launch_on(common_queue, world->blend, ITEMS, NULL, NULL);
    CHECK(clEnqueueReadBuffer(common_queue, buffer, CL_FALSE, 0, BYTES, values, 0, NULL, &read));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clWaitForEvents(1, &read));
    keep(world, read);
    see_values(world, values);
}

/* In a queue of its own, since runtimes differ in what else a failure takes with it. */
static void cancel_launches(struct world *world)
{
    if (below(world, 8))
        return;

    cl_command_queue doomed = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem buffer = buffer_of(0, BYTES, world->staged[world->step]);
    cl_event gate = keep(world, clCreateUserEvent(context, NULL)), launched;
    cl_uint c = 1 + below(world, 100), values[ITEMS];

    SET(world->blend, 0, buffer);
    SET(world->blend, 1, buffer);
    SET(world->blend, 2, c);
    launched = gate;
    for (uint32_t left = 1 + below(world, 2); left > 0; left--) {
        launch_on(doomed, world->blend, ITEMS, launched, &launched);
        keep(world, launched);
    }
    CHECK(clSetUserEventStatus(gate, -1));
    clFinish(doomed);
    CHECK(clEnqueueReadBuffer(common_queue, buffer, CL_TRUE, 0, BYTES, values, 0, NULL, &launched));
    CHECK(clWaitForEvents(1, &launched));
    keep(world, launched);
    see_values(world, values);
    CHECK(clReleaseMemObject(buffer) || clReleaseCommandQueue(doomed));
}

static void (*const actions[])(struct world *) = {
    launch_well,  launch_well,          launch_well,    launch_badly,     transfer,
    transfer,     copy_or_fill,         map_and_unmap,  barrier,          open_gates,
    wait_somehow, launch_with_callback, free_svm_early, use_common_queue, free_host_memory_early,
    wait_somehow, cancel_launches,
};

static void make_objects(struct world *world)
{
    const cl_mem_flags kinds[] = {0, 0, CL_MEM_ALLOC_HOST_PTR, CL_MEM_USE_HOST_PTR};

    world->blend = clCreateKernel(program, "blend", NULL);
    world->ignore = clCreateKernel(program, "ignore", NULL);
    for (struct lane *lane = world->lanes; lane < world->lanes + QUEUES; lane++) {
        lane->gates = 0;
        if (lane->queue && below(world, 16))
            continue;
        if (lane->queue)
            CHECK(clReleaseCommandQueue(lane->queue));
        lane->in_order = below(world, 3) || !has_unordered_queues();
        lane->queue = clCreateCommandQueue(
            context, device, lane->in_order ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    }
    for (struct slot *slot = world->slots; slot < world->slots + BUFFERS; slot++) {
        cl_mem_flags flags = kinds[below(world, 4)];

        slot->host = flags == CL_MEM_USE_HOST_PTR ? map_pages(BYTES) : NULL;
        slot->buffer = slot->host ? clCreateBuffer(context, flags, BYTES, slot->host, NULL)
                                  : buffer_of(flags, BYTES, world->staged[0]);
    }
}

/* A user event that only refused commands named is never set. */
static void wind_up(struct world *world)
{
    for (struct lane *lane = world->lanes; lane < world->lanes + QUEUES; lane++) {
        for (size_t i = 0; i < world->gate_count; i++)
            if (lane->gates >> i & 1)
                set_gate(world, i);
        finish_lane(lane);
    }
    for (size_t i = 0; i < STEPS; i++)
        see_values(world, world->staged[i]);
    for (struct slot *slot = world->slots; slot < world->slots + BUFFERS; slot++) {
        CHECK(clEnqueueReadBuffer(world->lanes[0].queue, slot->buffer, CL_TRUE, 0, BYTES,
                                  world->staged[0], 0, NULL, NULL));
        see_values(world, world->staged[0]);
        CHECK(clReleaseMemObject(slot->buffer));
        if (slot->host)
            munmap(slot->host, BYTES);
    }
    while (add_callbacks_due(world, 0))
        usleep(100);
    for (size_t i = 0; i < world->event_count; i++)
        CHECK(clReleaseEvent(world->events[i]));
    CHECK(clReleaseKernel(world->blend) || clReleaseKernel(world->ignore));
}

static void *run_world(void *argument)
{
    struct world *world = argument;
    size_t steps = 5 + below(world, STEPS - 5);

    make_objects(world);
    for (; world->step < steps; world->step++)
        actions[below(world, sizeof actions / sizeof *actions)](world);
    wind_up(world);
    return NULL;
}

static void run_seed(uint64_t seed)
{
    static struct lane lanes[2][QUEUES];
    struct world first = {.random = seed * 2, .lanes = lanes[0], .lock = PTHREAD_MUTEX_INITIALIZER};
    struct world second = {
        .random = seed * 2 + 1, .lanes = lanes[1], .lock = PTHREAD_MUTEX_INITIALIZER};
    bool threads = seed % 4 == 0 && !runs_in_caller;
    pthread_t thread;

    alarm(SECONDS_UNTIL_HUNG);
    if (threads)
        CHECK(pthread_create(&thread, NULL, run_world, &second));
    run_world(&first);
    if (threads)
        CHECK(pthread_join(thread, NULL));
    printf("%" PRIu64 ": %016" PRIx64 " %016" PRIx64 "\n", seed, first.digest, second.digest);
}

static void run(void)
{
    const char *programs = getenv("PROGRAMS");
    char name[64];

    set_up();
    CHECK(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL));
    runs_in_caller = strcmp(name, "Oclgrind") == 0;
    bears_early_frees = !strstr(name, "Intel");
    common_queue = queue;
    program = build(source, "");
    refuse_some_launches();
    for (long i = 0, count = programs ? strtol(programs, NULL, 10) : 1; i < count; i++)
        run_seed((uint64_t)(parameter + i));
}

static void run_strictly(void)
{
    become_a_strict_runtime();
    run();
}

const struct scenario scenarios[] = {
    {"run", run},
    {"run_strictly", run_strictly},
    {NULL},
};
