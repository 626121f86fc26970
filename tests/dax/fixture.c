// SPDX-License-Identifier: MIT
#include "fixture.h"

#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

FLYREC_DECLARE_PROVIDER(dax, dax__);

dax_context_t *context;
dax_queue_t *queue;
uint8_t *input, *other, *output;
struct heard heard;
_Atomic unsigned clock_readings;

/* The linker's --wrap chooses these names. */
// NOLINTBEGIN(bugprone-reserved-identifier)
int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    clock_readings++;
    return __real_clock_gettime(clock, now);
}
// NOLINTEND(bugprone-reserved-identifier)

/* These three take the place of libflyrec-preload.so. */

int flyrec_records_commands_(void)
{
    return 1;
}

void flyrec_record_post_(const struct flyrec_provider *provider, const void *from, const void *to,
                         const void *udata)
{
    assert_string_equal(provider->name, "dax");
    if (heard.posts < MAX_HEARD) {
        heard.post[heard.posts].context = from;
        heard.post[heard.posts].queue = to;
        heard.post[heard.posts].udata = udata;
    }
    heard.posts++;
}

void flyrec_record_end_(const struct flyrec_provider *provider, int was_posted, const void *udata,
                        uint64_t filter, const void *result,
                        const struct flyrec_performance *performance)
{
    assert_in_range(FLYREC_FILTER_COMMAND(filter), 0, provider->command_count - 1);
    heard.last = (struct ending){was_posted, udata, filter, .events = *performance};
    heard.last.command = provider->commands[FLYREC_FILTER_COMMAND(filter)];
    memcpy(&heard.last.result, result, sizeof heard.last.result);
    if (heard.ends < MAX_HEARD)
        heard.end[heard.ends] = heard.last;
    heard.ends++;
}

void set_listening(bool is_listening)
{
    /* Its partners are the relaxed loads in <flyrec/command.h>. */
    __atomic_store_n(&flyrec_dax_.recording, is_listening, __ATOMIC_RELAXED);
}

void reopen(unsigned major, uint64_t options)
{
    if (context)
        assert_ok(dax_thread_fini(context));
    assert_ok(dax_thread_init(major, 1, options, NULL, &context));
    assert_ok(dax_queue_create(context, QUEUE_LENGTH, &queue));
}

void set_limits(uint64_t page_size, uint64_t max_elements, uint64_t slots)
{
    assert_ok(dax_set_limits(context, &(dax_limits_t){page_size, max_elements, slots}));
}

static uint8_t *map(size_t size, int protection)
{
    uint8_t *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    assert_ptr_not_equal(memory, MAP_FAILED);
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

int set_up(__attribute__((unused)) void **state)
{
    if (!input) {
        input = map(4 * REGION_BYTES, PROT_READ | PROT_WRITE);
        input += -(uintptr_t)input % REGION_BYTES;
        other = input + REGION_BYTES;
        output = other + REGION_BYTES;
    }
    memset(input, 0, 3 * REGION_BYTES);
    unsetenv("DAX_DEBUG_OPTIONS");
    unsetenv("DAX_EMULATE");
    reopen(2, 0);
    set_listening(true);
    heard = (struct heard){0};
    return 0;
}

/* The engine is held in the handler of the fault that it takes on reading the gate. */
static uint8_t *gate;
static sem_t has_arrived, may_go;
static bool is_held;

static void wait_at_gate(__attribute__((unused)) int number)
{
    sem_post(&has_arrived);
    sem_wait(&may_go);
}

void hold_engine(void *udata)
{
    static uint8_t copied;
    struct sigaction before;

    if (!gate) {
        gate = map(1, PROT_NONE);
        sem_init(&has_arrived, 0, 0);
        sem_init(&may_go, 0, 0);
    }
    assert_int_equal(mprotect(gate, 1, PROT_NONE), 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = wait_at_gate}, &before);
    assert_ok(dax_copy_post(queue, 0, gate, &copied, 1, udata));
    sem_wait(&has_arrived);
    sigaction(SIGSEGV, &before, NULL);
    is_held = true;
}

void let_engine_go(void)
{
    is_held = false;
    mprotect(gate, 1, PROT_READ);
    sem_post(&may_go);
}

int tear_down(__attribute__((unused)) void **state)
{
    if (is_held)
        let_engine_go();
    assert_ok(dax_thread_fini(context));
    context = NULL;
    return 0;
}
