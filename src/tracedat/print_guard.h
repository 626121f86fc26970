// SPDX-License-Identifier: MIT
/*
 * Makes a parsed `print fmt` safe for libtraceevent to evaluate. That library trusts every offset,
 * length and divisor. What can be judged from the format is checked once. An operand that depends
 * on the record is wrapped in a call to a function that checks the value while it is being printed.
 */
#pragma once

#include "util/map.h"

#include <traceevent/event-parse.h>

/* Reads can go this far past a record, so libtraceevent must get a copy with zeros after it. */
#define RECORD_PADDING_BYTES (1u << 20)

/* One for each tep_handle. */
struct print_guard {
    struct tep_function_handler *check_divisor, *check_length;
    const struct tep_format_field *bprint_format, *bprint_arguments;
    struct map risky_strings; /* by address: trace_printk() formats that some records break */
};

struct guarded_event {
    struct tep_event *event;
    uint32_t min_record_size;
    const struct tep_format_field *instruction_length; /* in kvm_emulate_insn; otherwise NULL */
};

enum print_outcome {
    PRINT_DONE,
    PRINT_SKIPPED, /* the record cannot be printed, perhaps because a divisor is 0 */
    PRINT_DAMAGED, /* the format gives a length or an index that no record can have */
};

bool print_guard_start(struct print_guard *guard, struct tep_handle *tep);
void print_guard_free(struct print_guard *guard);

/* Call it for each entry of the kernel's string table, with the text that libtraceevent keeps. */
void print_guard_add_string(struct print_guard *guard, uint64_t address, const char *string);

/* Checks an event that was just parsed from `text`, and wraps its operands. False if it must never
 * be printed. */
bool print_guard_add_event(struct print_guard *guard, struct tep_event *event, struct span text,
                           struct guarded_event *guarded);

/* `out` holds the record's text only if the result is PRINT_DONE. */
enum print_outcome print_guarded(const struct print_guard *guard,
                                 const struct guarded_event *guarded, struct tep_record *record,
                                 struct trace_seq *out);
