// SPDX-License-Identifier: MIT
/* The quick ways to print a kernel's events, against libtraceevent. */
#include "unit.h"

#include "tracedat/kernel_plan.h"
#include "tracedat/text_cache.h"

#include <traceevent/event-parse.h>

#define FIXED_SIZE 44
#define RECORD_SIZE 64
#define ANY(...) any((const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))

static const char heading[] = "name: sample\nID: 7\nformat:\n"
                              "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
                              "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
                              "\tfield:s64 wide;\toffset:8;\tsize:8;\tsigned:1;\n"
                              "\tfield:int word;\toffset:16;\tsize:4;\tsigned:1;\n"
                              "\tfield:short half;\toffset:20;\tsize:2;\tsigned:1;\n"
                              "\tfield:u8 byte;\toffset:22;\tsize:1;\tsigned:0;\n"
                              "\tfield:char comm[8];\toffset:24;\tsize:8;\tsigned:0;\n"
                              "\tfield:u8 odd[3];\toffset:32;\tsize:3;\tsigned:0;\n"
                              "\tfield:__data_loc char[] far;\toffset:36;\tsize:4;\tsigned:0;\n"
                              "\tfield:__rel_loc char[] near;\toffset:40;\tsize:4;\tsigned:0;\n\n";

static const char *any(const char *const *choices, size_t count)
{
    return choices[random_below(count)];
}

static void add_number(struct text *arguments)
{
    while (!random_below(3))
        text_printf(arguments, "(%s)",
                    ANY("unsigned long long", "long long", "unsigned long", "long", "void *", "u64",
                        "s64", "u32", "unsigned int", "int", "u16", "u8", "s8", "short"));
    text_add(arguments, random_below(20) ? ANY("REC->wide", "REC->word", "(REC->half)", "REC->byte")
                                         : ANY("REC->odd", "REC->comm", "REC->word + 1", "5"));
}

/* Most are simple. The rest are what a plan must either refuse or get right. */
static void add_conversion(struct text *format, struct text *arguments)
{
    uint64_t choice = random_below(8);

    text_add(arguments, ", ");
    if (choice == 0) {
        text_add(format, ANY("%s", "%s", "%s", "%s", "%9s", "%.2s"));
        text_add(arguments, ANY("REC->comm", "REC->odd", "__get_str(far)", "__get_rel_str(near)",
                                "REC->wide", "\"fixed\""));
    } else if (choice == 1) {
        text_add(format, "%s");
        text_add(arguments, "__print_symbolic(");
        add_number(arguments);
        for (uint64_t count = 1 + random_below(4); count--;)
            text_printf(arguments, ", { %s, \"name%d\" }",
                        ANY("0", "1", "0xff", "1 << 1", "03", "65535", "-1", "TIMER_SOFTIRQ"),
                        (int)count);
        text_add(arguments, ")");
    } else if (choice == 2) {
        text_add(format, ANY("%p", "%p", "%p", "%ps", "%px", "%#x", "%-4d", "%X", "%c", "%.3d"));
        add_number(arguments);
    } else {
        text_printf(format, "%%%s", ANY("", "", "0", "3", "03", "08", "016", "22", "007"));
        text_add(format, ANY("", "", "h", "hh", "l", "ll", "L", "z"));
        text_add(format, ANY("d", "i", "u", "x"));
        add_number(arguments);
    }
}

static struct tep_event *parse_random_format(struct tep_handle *tep)
{
    struct text format = {0}, arguments = {0};
    struct tep_event *event = NULL;

    text_printf(&format, "%sprint fmt: \"", heading);
    for (uint64_t count = random_below(4); count--;) {
        text_add(&format, random_below(20) ? ANY("", " key=", ", 0x") : ANY("%%", "\\n", "%"));
        add_conversion(&format, &arguments);
    }
    text_printf(&format, "%s\"%s\n", ANY("", " [ns]"), text_string(&arguments));
    tep_parse_format(tep, &event, format.data, format.length, "test");
    text_free(&format);
    text_free(&arguments);
    assert_non_null(event);
    return event;
}

static void store(uint8_t *at, uint64_t number, size_t size, bool big_endian)
{
    for (size_t i = 0; i < size; i++)
        at[big_endian ? size - 1 - i : i] = (uint8_t)(number >> 8 * i);
}

/* Returns its size. Some are cut short, and some have a location that points outside. */
static size_t fill_record(uint8_t *record, bool big_endian)
{
    size_t size = random_below(8) ? RECORD_SIZE : 8 + random_below(RECORD_SIZE - 8);
    uint64_t zeros = random_below(9);

    memset(record, 0, RECORD_SIZE);
    for (size_t i = 0; i < size; i++)
        record[i] = (uint8_t)(random_below(8) < zeros ? 0
                              : random_below(2)       ? random_bits()
                                                      : random_below(5) - 1);
    store(record, 7, 2, big_endian);
    for (size_t at = 36; at < FIXED_SIZE && at + 4 <= size; at += 4)
        store(record + at, random_below(12) << 16 | (random_below(24) + (at == 36) * FIXED_SIZE), 4,
              big_endian);
    return size;
}

TEST(a_plan_prints_what_libtraceevent_does)
{
    static uint8_t bytes[128 << 10];
    struct text own = {0};
    struct trace_seq peer;
    size_t compared = 0;

    tep_set_loglevel(TEP_LOG_NONE);
    trace_seq_init(&peer);
    for (int round = 0; round < 5000; round++) {
        struct tep_handle *tep = tep_alloc();
        bool big_endian = round & 1;

        tep_set_file_bigendian(tep, big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
        tep_set_long_size(tep, round & 2 ? 4 : 8);

        struct kernel_plan *plan = kernel_plan_make(parse_random_format(tep));

        for (int i = 0; plan && i < 40; i++) {
            size_t size = fill_record(bytes, big_endian);
            struct tep_record record = {.data = bytes, .size = (int)size};

            own.length = 0;
            if (!kernel_plan_write(plan, &own, (struct span){bytes, size})) {
                assert_int_equal(own.length, 0);
                continue;
            }
            trace_seq_reset(&peer);
            tep_print_event(tep, &peer, &record, "%s", TEP_PRINT_INFO);
            trace_seq_terminate(&peer);
            assert_string_equal(text_string(&own), peer.buffer);
            assert_int_equal(own.length, peer.len);
            compared++;
        }
        kernel_plan_free(plan);
        tep_free(tep);
    }
    assert_in_range(compared, 100000, 190000);
    trace_seq_destroy(&peer);
    text_free(&own);
}

TEST(a_cached_text_is_that_of_the_same_record)
{
    struct text_cache cache = {0};
    struct text found = {0}, wanted = {0};
    size_t hits = 0;

    for (int i = 0; i < 50000; i++) {
        uint16_t words[3] = {(uint16_t)random_below(1000), 0, (uint16_t)random_below(3)};
        struct span record = {words, 4 + random_below(3)};

        found.length = wanted.length = 0;
        text_add_hex(&wanted, record, " ");
        if (text_cache_write(&cache, &found, record)) {
            assert_string_equal(text_string(&found), text_string(&wanted));
            hits++;
        } else {
            text_cache_keep(&cache, record, (struct span){wanted.data, wanted.length});
        }
    }
    assert_in_range(hits, 1000, 49000);
    text_cache_free(&cache);
    text_free(&found);
    text_free(&wanted);
}

RUN(cmocka_unit_test(a_plan_prints_what_libtraceevent_does),
    cmocka_unit_test(a_cached_text_is_that_of_the_same_record))
