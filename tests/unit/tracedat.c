// SPDX-License-Identifier: MIT
/* <flyrec/tracedat.h>: what is written comes back, through flyrec's reader and trace-cmd's. */
#include <flyrec/tracedat.h>

#include "unit.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <trace-cmd/trace-cmd.h>
#include <unistd.h>

#define ROUNDS 24
#define EVENTS 2500
#define TYPES 6
#define MAX_FIELDS 7
#define MAX_STREAMS 9
#define ARRAY_STRING 16

static char path[64];
static uint64_t noise[8000];
static char letters[60001];

struct type {
    char name[8];
    size_t count;
    struct flyrec_dat_field fields[MAX_FIELDS];
};

struct sample {
    uint64_t time, lost;
    unsigned stream, type;
    int32_t pid;
    struct flyrec_dat_value values[MAX_FIELDS];
};

static struct type types[TYPES];
static struct sample samples[EVENTS];

/* The streams are dealt out to the top instance and two more, on every other CPU. */
static const char *instance_of(unsigned stream)
{
    return (const char *[]){"", "left", "right"}[stream % 3];
}

static unsigned cpu_of(unsigned stream)
{
    return stream / 3 * 2;
}

static void invent_type(struct type *type, size_t index)
{
    static const char *const names[MAX_FIELDS] = {"a", "b", "c", "d", "e", "f", "g"};

    snprintf(type->name, sizeof type->name, "type%zu", index);
    type->count = random_below(MAX_FIELDS + 1);
    for (size_t i = 0; i < type->count; i++) {
        /* Types that are all integers take a way of their own. */
        enum flyrec_dat_type kind =
            FLYREC_DAT_U8 + random_below(index < 2 ? FLYREC_DAT_HEX : FLYREC_DAT_S64_ARRAY);

        type->fields[i] = (struct flyrec_dat_field){
            names[i], kind, kind == FLYREC_DAT_STRING && random_below(3) == 0 ? ARRAY_STRING : 0};
    }
}

static struct flyrec_dat_value invent_value(const struct flyrec_dat_field *field, size_t most_bytes)
{
    size_t size = random_below((random_below(40) ? 130 : most_bytes) + 1);

    if (field->type <= FLYREC_DAT_U64)
        return (struct flyrec_dat_value){.u = random_bits() >>
                                              (64 - (8 << (field->type - FLYREC_DAT_U8)))};
    if (field->type <= FLYREC_DAT_S64)
        return (struct flyrec_dat_value){.i = (int64_t)random_bits() >>
                                              (64 - (8 << (field->type - FLYREC_DAT_S8)))};
    if (field->type <= FLYREC_DAT_DOUBLE)
        return (struct flyrec_dat_value){.u = random_bits()};
    if (field->type == FLYREC_DAT_STRING)
        return (struct flyrec_dat_value){.s = letters + sizeof letters - 1 -
                                              (field->length ? size % (ARRAY_STRING + 1) : size)};
    return (struct flyrec_dat_value){.data = noise + random_below(100),
                                     .count = field->type == FLYREC_DAT_BYTES ? size : size / 8};
}

/* Around the limits of a record's delta and of a time extend. */
static uint64_t invent_gap(void)
{
    static const uint64_t edges[] = {1ull << 27, 1ull << 32, 1ull << 45};
    uint64_t choice = random_below(100);

    return choice < 3 ? edges[choice] - 1 + random_below(3)
                      : 1 + random_below(choice < 50 ? 3 : 100000);
}

static void write_samples(const struct flyrec_dat_options *options, unsigned streams,
                          size_t most_bytes)
{
    flyrec_dat_writer *writer = flyrec_dat_create(path, options);
    uint64_t time = random_below(2) ? 0 : 1700000000000000000;

    for (size_t i = 0; i < TYPES; i++) {
        invent_type(&types[i], i);
        assert_int_equal(
            flyrec_dat_define(writer, "test", types[i].name, types[i].fields, types[i].count), i);
    }
    flyrec_dat_name_task(writer, 1, "one and only");
    for (struct sample *sample = samples; sample < samples + EVENTS; sample++) {
        time += sample == samples + EVENTS / 2 ? (1ull << 59) + 5 : invent_gap();
        *sample = (struct sample){time, random_below(60) ? 0 : 1 + random_below(1000),
                                  random_below(streams), random_below(TYPES),
                                  1 + (int32_t)random_below(3)};

        int stream = flyrec_dat_stream(writer, instance_of(sample->stream), cpu_of(sample->stream));
        const struct type *type = &types[sample->type];

        for (size_t i = 0; i < type->count; i++)
            sample->values[i] = invent_value(&type->fields[i], most_bytes / type->count);
        if (sample->lost)
            flyrec_dat_lose(writer, stream, sample->lost);
        flyrec_dat_append(writer, stream, time, sample->pid, (int)sample->type, sample->values);
    }
    assert_string_equal(flyrec_dat_close(writer) == 0 ? "" : flyrec_dat_error(), "");
}

static size_t bytes_of(enum flyrec_dat_type type, const struct flyrec_dat_value *value)
{
    return type == FLYREC_DAT_STRING ? strlen(value->s)
                                     : value->count * (type == FLYREC_DAT_BYTES ? 1 : 8);
}

static void assert_is(const struct flyrec_dat_event *event, const struct sample *sample)
{
    const struct type *type = &types[sample->type];

    assert_non_null(event);
    assert_int_equal(event->time, sample->time);
    assert_int_equal(event->lost, sample->lost);
    assert_int_equal(event->cpu, cpu_of(sample->stream));
    assert_int_equal(event->pid, sample->pid);
    assert_string_equal(event->task, sample->pid == 1 ? "one and only" : "<...>");
    assert_string_equal(event->instance, instance_of(sample->stream));
    assert_string_equal(event->name, type->name);
    assert_int_equal(event->field_count, type->count);
    for (size_t i = 0; i < type->count; i++) {
        enum flyrec_dat_type kind = type->fields[i].type;

        assert_int_equal(event->fields[i].type, kind);
        if (kind < FLYREC_DAT_STRING) {
            assert_int_equal(event->values[i].u, sample->values[i].u);
            continue;
        }
        assert_int_equal(bytes_of(kind, &event->values[i]), bytes_of(kind, &sample->values[i]));
        assert_true(!memcmp(event->values[i].data, sample->values[i].data,
                            bytes_of(kind, &sample->values[i])));
    }
}

static void read_with_flyrec(void)
{
    flyrec_dat_reader *reader = flyrec_dat_open(path);

    for (size_t i = 0; i < EVENTS; i++)
        assert_is(flyrec_dat_next(reader), &samples[i]);
    assert_null(flyrec_dat_next(reader));
    for (int seeks = 0; seeks < 5; seeks++) {
        size_t first = random_below(EVENTS - 20);

        assert_int_equal(flyrec_dat_seek(reader, samples[first].time), 0);
        for (size_t i = first; i < first + 20; i++)
            assert_is(flyrec_dat_next(reader), &samples[i]);
    }
    assert_int_equal(flyrec_dat_release(reader), 0);
}

static void assert_field_is(struct tep_event *event, struct tep_record *record,
                            const struct flyrec_dat_field *field,
                            const struct flyrec_dat_value *value)
{
    int length = -1;
    const void *bytes = tep_get_field_raw(NULL, event, field->name, record, &length, 0);

    assert_non_null(bytes);
    if (field->type < FLYREC_DAT_STRING) {
        assert_int_equal(length,
                         field->type < FLYREC_DAT_HEX ? 1 << (field->type - FLYREC_DAT_U8) % 4 : 8);
        assert_true(!memcmp(bytes, &value->u, (size_t)length));
        return;
    }
    assert_int_equal(field->type == FLYREC_DAT_STRING ? strnlen(bytes, (size_t)length)
                                                      : (size_t)length,
                     bytes_of(field->type, value));
    assert_true(!memcmp(bytes, value->data, bytes_of(field->type, value)));
}

struct comparison {
    const char *instance;
    const struct sample *next;
    size_t count;
};

static int compare_record(struct tracecmd_input *input, struct tep_record *record, int cpu,
                          void *context)
{
    struct comparison *comparison = context;
    struct tep_handle *tep = tracecmd_get_tep(input);
    struct tep_event *event = tep_find_event_by_record(tep, record);

    while (comparison->next < samples + EVENTS - 1 &&
           strcmp(instance_of(comparison->next->stream), comparison->instance) != 0)
        comparison->next++;

    const struct sample *sample = comparison->next++;
    const struct type *type = &types[sample->type];

    assert_int_equal(record->ts, sample->time);
    assert_int_equal(record->missed_events, sample->lost);
    assert_int_equal(cpu, cpu_of(sample->stream));
    assert_int_equal(tep_data_pid(tep, record), sample->pid);
    assert_string_equal(event->name, type->name);
    assert_false(event->flags & TEP_EVENT_FL_FAILED);
    for (size_t i = 0; i < type->count; i++)
        assert_field_is(event, record, &type->fields[i], &sample->values[i]);
    comparison->count++;
    return 0;
}

static void read_with_libtracecmd(void)
{
    struct tracecmd_input *top = tracecmd_open(path, TRACECMD_FL_LOAD_NO_PLUGINS);
    struct comparison comparison = {"", samples};

    assert_non_null(top);
    assert_string_equal(tep_data_comm_from_pid(tracecmd_get_tep(top), 1), "one and only");
    tracecmd_iterate_events(top, NULL, 0, compare_record, &comparison);
    for (int i = 0; i < tracecmd_buffer_instances(top); i++) {
        struct tracecmd_input *instance = tracecmd_buffer_instance_handle(top, i);

        comparison =
            (struct comparison){tracecmd_buffer_instance_name(top, i), samples, comparison.count};
        tracecmd_iterate_events(instance, NULL, 0, compare_record, &comparison);
        tracecmd_close(instance);
    }
    tracecmd_close(top);
    assert_int_equal(comparison.count, EVENTS);
}

TEST(random_events_come_back_equal)
{
    for (size_t i = 0; i < sizeof noise / sizeof noise[0]; i++)
        noise[i] = random_bits();
    for (size_t i = 0; i + 1 < sizeof letters; i++)
        letters[i] = (char)('a' + random_below(26));
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct flyrec_dat_options options = FLYREC_DAT_OPTIONS_INIT;

        options.compression = round % 2 ? FLYREC_DAT_UNCOMPRESSED : FLYREC_DAT_ZSTD;
        options.page_size = round % 3 ? 0 : 4096u << random_below(4);
        write_samples(&options, 1 + random_below(MAX_STREAMS), round % 4 < 2 ? 3900 : 60000);
        read_with_flyrec();
        read_with_libtracecmd();
    }
}

#define assert_fails(call, number, words)                     \
    do {                                                      \
        assert_int_equal(call, -1);                           \
        assert_int_equal(errno, number);                      \
        assert_non_null(strstr(flyrec_dat_error(), (words))); \
    } while (0)

TEST(what_is_refused_is_named_and_the_rest_is_kept)
{
    const struct flyrec_dat_field fields[] = {{"small", FLYREC_DAT_S8},
                                              {"small", FLYREC_DAT_BYTES}};
    flyrec_dat_writer *writer = flyrec_dat_create(path, NULL);
    int cpu = flyrec_dat_stream(writer, NULL, 0);
    int number = flyrec_dat_define(writer, "test", "number", fields, 1);
    int bytes = flyrec_dat_define(writer, "test", "bytes", fields + 1, 1);
    struct flyrec_dat_value *value = &(struct flyrec_dat_value){.i = -128};

    assert_int_equal(flyrec_dat_append(writer, cpu, 10, 1, number, value), 0);
    assert_fails(flyrec_dat_append(writer, cpu, 9, 1, number, value), EINVAL, "time order");
    value->i = 128;
    assert_fails(flyrec_dat_append(writer, cpu, 11, 1, number, value), ERANGE, "128 does not fit");
    *value = (struct flyrec_dat_value){.data = noise, .count = 70000};
    assert_fails(flyrec_dat_append(writer, cpu, 11, 1, bytes, value), E2BIG, "65000");
    assert_fails(flyrec_dat_append(writer, cpu, 11, 1, number, NULL), EINVAL, "values are NULL");
    assert_fails(flyrec_dat_append(writer, cpu, 11, 1, 7, value), EINVAL, "flyrec_dat_define");
    assert_fails(flyrec_dat_append(writer, -1, 11, 1, bytes, value), EINVAL, "flyrec_dat_stream");
    assert_fails(flyrec_dat_define(writer, "test", "twice", fields, 2), EINVAL,
                 "two fields named small");
    assert_fails(flyrec_dat_define(writer, "test", "", NULL, 0), EINVAL, "1 to 255");
    assert_fails(flyrec_dat_stream(writer, NULL, 1000000000), ENOSPC, "CPU 1000000000");
    assert_int_equal(flyrec_dat_lose(writer, cpu, 5), 0);
    assert_fails(flyrec_dat_close(writer), EINVAL, "time order");

    flyrec_dat_reader *reader = flyrec_dat_open(path);

    assert_int_equal(flyrec_dat_next(reader)->values[0].i, -128);
    assert_string_equal(flyrec_dat_text(reader), "small=-128");

    const struct flyrec_dat_event *gap = flyrec_dat_next(reader);

    assert_string_equal(gap->name, "gap");
    assert_int_equal(gap->lost, 5);
    assert_null(flyrec_dat_next(reader));
    assert_int_equal(flyrec_dat_release(reader), 0);
}

TEST(options_may_be_shorter_or_longer)
{
    struct {
        struct flyrec_dat_options known;
        uint64_t later;
    } options = {.known = {.size = offsetof(struct flyrec_dat_options, page_size), .page_size = 1}};

    /* The bad page size lies past the end of the shorter struct. */
    assert_int_equal(flyrec_dat_close(flyrec_dat_create(path, &options.known)), 0);
    options.known.clock = "";
    assert_fails(flyrec_dat_close(flyrec_dat_create(path, &options.known)), EINVAL, "a clock");
    options.known = (struct flyrec_dat_options){.size = sizeof options};
    assert_int_equal(flyrec_dat_close(flyrec_dat_create(path, &options.known)), 0);
    options.later = 1;
    assert_fails(flyrec_dat_close(flyrec_dat_create(path, &options.known)), EINVAL,
                 "later version");
    options.known.size = 0;
    assert_fails(flyrec_dat_close(flyrec_dat_create(path, &options.known)), EINVAL, "their size");
}

TEST(a_failure_to_begin_shows_at_the_end)
{
    struct flyrec_dat_options options = FLYREC_DAT_OPTIONS_INIT;
    flyrec_dat_writer *writer = flyrec_dat_create("/no/such/folder/a.dat", NULL);

    flyrec_dat_append(writer, flyrec_dat_stream(writer, NULL, 0), 1, 1,
                      flyrec_dat_define(writer, "a", "b", NULL, 0), NULL);
    assert_fails(flyrec_dat_close(writer), ENOENT, "cannot write /no/such/folder/a.dat");
    options.page_size = 12288;
    assert_fails(flyrec_dat_close(flyrec_dat_create(path, &options)), EINVAL, "power of two");
    assert_fails(flyrec_dat_release(flyrec_dat_open("/no/such.dat")), ENOENT, "cannot open");
    assert_fails(flyrec_dat_release(flyrec_dat_open("/etc/passwd")), EBADMSG,
                 "not a trace.dat file");
}

static int write_counting(uint64_t count)
{
    struct flyrec_dat_options options = {sizeof options, NULL, FLYREC_DAT_UNCOMPRESSED};
    flyrec_dat_writer *writer = flyrec_dat_create(path, &options);
    int type = flyrec_dat_define(writer, "test", "tick", NULL, 0),
        cpu = flyrec_dat_stream(writer, NULL, 0);

    for (uint64_t time = 0; time < count; time++)
        flyrec_dat_append(writer, cpu, time, 1, type, NULL);
    return flyrec_dat_close(writer);
}

static uint64_t count_events(flyrec_dat_reader *reader)
{
    uint64_t count = 0;

    while (flyrec_dat_next(reader))
        count++;
    return count;
}

TEST(a_full_disk_leaves_the_older_file)
{
    struct rlimit limit, usual;

    assert_int_equal(write_counting(1000), 0);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    limit = (struct rlimit){100000, usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);

    int result = write_counting(100000), number = errno;

    setrlimit(RLIMIT_FSIZE, &usual);
    errno = number;
    assert_fails(result, EFBIG, "cannot write");

    flyrec_dat_reader *reader = flyrec_dat_open(path);

    assert_int_equal(count_events(reader), 1000);
    assert_int_equal(flyrec_dat_release(reader), 0);
}

TEST(a_file_that_is_cut_gives_its_whole_records_and_then_fails)
{
    /* A page of head, one with 339 records of 12 bytes, and here 10 and a half of the next. */
    assert_int_equal(write_counting(1000), 0);
    assert_int_equal(truncate(path, 2 * 4096 + 16 + 126), 0);

    flyrec_dat_reader *reader = flyrec_dat_open(path);

    assert_int_equal(count_events(reader), 349);
    assert_fails(flyrec_dat_release(reader), EBADMSG, "truncated");
}

static const struct flyrec_dat_event *first_named(flyrec_dat_reader *reader, const char *name)
{
    const struct flyrec_dat_event *event;

    while ((event = flyrec_dat_next(reader)) && strcmp(event->name, name) != 0)
        continue;
    assert_non_null(event);
    return event;
}

static const struct flyrec_dat_value *value_named(const struct flyrec_dat_event *event,
                                                  const char *name, enum flyrec_dat_type type)
{
    size_t i = 0;

    while (i + 1 < event->field_count && strcmp(event->fields[i].name, name) != 0)
        i++;
    assert_string_equal(event->fields[i].name, name);
    assert_int_equal(event->fields[i].type, type);
    return &event->values[i];
}

TEST(a_recording_and_a_kernels_trace_are_read_alike)
{
    flyrec_dat_reader *reader = flyrec_dat_open(STORED_FOLDER "/trace-1.dat");
    const struct flyrec_dat_event *event = first_named(reader, "launch");
    const struct flyrec_dat_value *sizes = value_named(event, "global", FLYREC_DAT_U64_ARRAY);

    assert_string_equal(event->task, "saxpy");
    assert_string_equal(value_named(event, "kernel", FLYREC_DAT_STRING)->s, "saxpy");
    assert_true(sizes->count == 1 && *(const uint64_t *)sizes->data == 1024);
    assert_non_null(strstr(flyrec_dat_text(reader), " kernel=saxpy "));
    assert_int_equal(flyrec_dat_release(reader), 0);

    reader = flyrec_dat_open(STORED_FOLDER "/kernel-7.dat");
    event = first_named(reader, "softirq_raise");
    assert_int_equal(value_named(event, "vec", FLYREC_DAT_U32)->u, 9);
    assert_string_equal(flyrec_dat_text(reader), "vec=9 [action=RCU]");
    /* A caller that waits for all its children must not find one of the library's. */
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    assert_int_equal(flyrec_dat_release(reader), 0);
}

/* libtracecmd keeps some memory for good. */
const char *__lsan_default_suppressions(void); /* NOLINT(bugprone-reserved-identifier) */
__attribute__((visibility("default"))) const char *
__lsan_default_suppressions(void) /* NOLINT(bugprone-reserved-identifier) */
{
    return "leak:libtracecmd.so\n";
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_events_come_back_equal),
        cmocka_unit_test(what_is_refused_is_named_and_the_rest_is_kept),
        cmocka_unit_test(options_may_be_shorter_or_longer),
        cmocka_unit_test(a_failure_to_begin_shows_at_the_end),
        cmocka_unit_test(a_full_disk_leaves_the_older_file),
        cmocka_unit_test(a_recording_and_a_kernels_trace_are_read_alike),
        cmocka_unit_test(a_file_that_is_cut_gives_its_whole_records_and_then_fails),
    };

    tracecmd_set_loglevel(TEP_LOG_CRITICAL);
    snprintf(path, sizeof path, "/tmp/flyrec-test-%d.dat", getpid());

    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    unlink(path);
    return failed;
}
