// SPDX-License-Identifier: MIT
/* A context and a queue for each test, memory to work on, and a listener to the probes. */
#pragma once

#include <flyrec/command.h>

#include "dax.h"
#include "unit.h"

#include <stdbool.h>

#define QUEUE_LENGTH 8
#define REGION_BYTES (1 << 20)
#define MAX_HEARD 32

#define DAX_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define assert_ok(status) assert_int_equal(status, DAX_SUCCESS)

/* Version 2.1, with the default limits. */
extern dax_context_t *context;
extern dax_queue_t *queue;

/* Each is REGION_BYTES of resident zeros, and is aligned to that. */
extern uint8_t *input, *other, *output;

struct ending {
    bool was_posted;
    const void *udata;
    uint64_t filter;
    struct flyrec_result result;
    struct flyrec_performance events;
    const char *command;
};

/* What the probes got during this test. The arrays keep the first MAX_HEARD. */
extern struct heard {
    unsigned posts, ends;
    struct {
        const void *context, *queue, *udata;
    } post[MAX_HEARD];
    struct ending end[MAX_HEARD], last;
} heard;

/* The library's calls to clock_gettime(). Read it while the engine is idle. */
extern _Atomic unsigned clock_readings;

int set_up(void **state);
int tear_down(void **state);

/* Replaces the context and the queue. */
void reopen(unsigned major, uint64_t options);
void set_limits(uint64_t page_size, uint64_t max_elements, uint64_t slots);

/* As if a tool attached or left; the engine must be idle or held. A test begins with one there. */
void set_listening(bool is_listening);

/* Posts a copy, and returns once the engine is in the middle of it, where it stays till let go. */
void hold_engine(void *udata);
void let_engine_go(void);

/* They last until the end of the enclosing block. */
#define BYTES(data, elements, width) (&(dax_vec_t){DAX_BYTES, elements, data, width})
#define BITS(data, elements, width) (&(dax_vec_t){DAX_BITS, elements, data, width})
#define VALUE(number) (&(dax_int_t){DAX_BYTES, 8, {0, 0, number}})
#define UDATA(number) ((void *)(uintptr_t)(number))
