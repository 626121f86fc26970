// SPDX-License-Identifier: MIT
/* flyrec_dat_text() on formats and records that make libtraceevent fault. */
#include "unit.h"

#include "tracedat/writer.h"
#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <flyrec/tracedat.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FIELDS_TEXT "zero=0 minus=-1 two=2 fmt=4096 ip=0 len=200 buf="

static const char fields[] =
    FORMAT_COMMON_FIELDS "\tfield:int zero;\toffset:8;\tsize:4;\tsigned:1;\n"
                         "\tfield:int minus;\toffset:12;\tsize:4;\tsigned:1;\n"
                         "\tfield:int two;\toffset:16;\tsize:4;\tsigned:1;\n"
                         "\tfield:u32 fmt;\toffset:20;\tsize:4;\tsigned:0;\n"
                         "\tfield:u32 ip;\toffset:24;\tsize:4;\tsigned:0;\n"
                         "\tfield:u32 len;\toffset:28;\tsize:4;\tsigned:0;\n"
                         "\tfield:u8 buf[8];\toffset:32;\tsize:8;\tsigned:0;\n"
                         "\tfield:__data_loc char[] far;\toffset:40;\tsize:4;\tsigned:0;\n"
                         "\tfield:__rel_loc char[] near;\toffset:8;\tsize:4;\tsigned:0;\n"
                         "\tfield:char rest[];\toffset:100;\tsize:0;\tsigned:0;\n\n";

struct sample {
    const char *print;
    const char *text; /* NULL if the fields are shown */
    bool is_damage;
    int32_t first_argument;
    const char *printk; /* makes it a bprint event with this format */
};

/* Returns the errno of the release, or 0. */
static int print_sample(const struct sample *sample, struct text *out)
{
    char path[64];
    struct text format = {0};
    struct writer writer;

    snprintf(path, sizeof path, "/tmp/flyrec-test-%d.dat", getpid());
    writer_start(&writer, open_scratch_beside(path), false, PAGE_BYTES, "local");
    text_printf(&format, "name: %s\nID: 0\n%sprint fmt: %s\n", sample->printk ? "bprint" : "sample",
                fields, sample->print);
    text_printf(&writer.strings, "0x1000 : \"%s\"\n", sample->printk ? sample->printk : "");

    int id = writer_add_format(&writer, sample->printk ? "ftrace" : "test",
                               (struct span){.data = format.data, .size = format.length},
                               (struct format_metadata){0}, 0);
    int32_t record[] = {id,       1,           0, -1, 2, 0x1000, 0, 200, sample->first_argument,
                        0x636261, 4 << 16 | 36};
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, PRIVATE_FILE);

    memcpy(writer_reserve(&writer, writer_stream(&writer, 0, 0), 1, sizeof record), record,
           sizeof record);
    assert_true(close_written(fd, writer_finish(&writer, fd)));
    writer_free(&writer);
    text_free(&format);

    flyrec_dat_reader *reader = flyrec_dat_open(path);

    unlink(path);
    assert_non_null(flyrec_dat_next(reader));
    out->length = 0;
    text_add(out, flyrec_dat_text(reader));
    return flyrec_dat_release(reader) ? errno : 0;
}

TEST(each_known_fault_gives_the_fields)
{
    static const struct sample samples[] = {
        {.print = "\"%d\", REC->len / REC->two", .text = "100"},
        {.print = "\"%d\", REC->len / REC->zero"},
        {.print = "\"%d\", REC->len % REC->zero"},
        {.print = "\"%d\", 1000 / HZ"},
        {.print = "\"%s\", __print_hex(REC->buf, REC->two)", .text = "00 00"},
        {.print = "\"%s\", __print_hex(REC->buf, REC->minus)", .is_damage = true},
        {.print = "\"%s\", __print_array(REC->buf, REC->minus, 8)", .is_damage = true},
        {.print = "\"%d\", __get_rel_dynamic_array_len(near)", .is_damage = true},
        {.print = "\"%s\", __print_hex(__get_str(far), 1)", .is_damage = true},
        {.print = "\"%d\", REC->buf[REC->two]", .first_argument = 7 << 16, .text = "7"},
        {.print = "\"%d\", REC->buf[0x80000000]", .is_damage = true},
        {.print = "\"%.*s\", REC->two, __get_str(far)", .text = "ab"},
        {.print = "\"%*s\", REC->minus, __get_str(far)", .is_damage = true},
        {.print = "\"%2000000000d\", REC->two", .is_damage = true},
        {.print = "\"%ls\", REC->buf", .is_damage = true},
        {.print = "\"%s\", REC->rest"},
        {.print = "\"%s\", __print_flags(REC->none, \"|\", {1, \"a\"})", .is_damage = true},
        {.print = "\"%d\", REC->buf[1] [", .is_damage = true},
        {.print = "\"%d\", sizeof(", .is_damage = true},
        {.print = "\"%d\", unknown(1)", .text = "[FAILED TO PARSE] zero=0 minus=-1 two=2 "},
        {.print = "\"\"", .printk = "%.*s", .first_argument = 2, .text = "0x0: ab"},
        {.print = "\"\"", .printk = "%.*s", .first_argument = -1},
        {.print = "\"\"", .printk = "100%"},
    };
    struct text text = {0};

    for (const struct sample *each = samples; each < samples + COUNT_OF(samples); each++) {
        const char *wanted = each->text ? each->text : FIELDS_TEXT;
        int problem = print_sample(each, &text);

        if (strncmp(text_string(&text), wanted, strlen(wanted)) != 0 ||
            problem != (each->is_damage ? EBADMSG : 0)) {
            print_error("%s gives %s, with errno %d\n", each->print, text.data, problem);
            _fail(__FILE__, __LINE__);
        }
    }
    text_free(&text);
}

#define ANY(...) any((const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))

static const char *any(const char *const *choices, size_t count)
{
    return choices[random_below(count)];
}

/* Each @ in a pattern stands for another expression. */
static void add_expression(struct text *out, int depth)
{
    const char *pattern =
        depth <= 0
            ? ANY("REC->zero", "REC->minus", "REC->two", "REC->buf", "REC->rest", "REC->none", "0",
                  "8", "2000000000", "\"s\"", "X", "__get_str(far)", "__get_cpumask(far)",
                  "__get_bitmask(far)", "__get_dynamic_array(far)", "sizeof(int)")
        : random_below(12)
            ? ANY("@", "(@)", "@ / @", "@ % @", "@ - @", "@ << @", "@ | @", "@ * @", "-@", "@[@]",
                  "@ ? @ : @", "(u8)@", "(u8 *)@", "__print_hex(@, @)", "__print_array(@, @, @)",
                  "__print_symbolic(@, {@, @})", "__print_flags(@, \"|\", {@, @})",
                  "__le16_to_cpup(@)", "scsi_trace_parse_cdb(@, @, @)", "__builtin_expect(@, 1)")
            : ANY("", "@ @", "(@", "@)", "@ ?", "@ :", "@[", "{@}", "@, ", "REC", "@ = @", "'");

    for (; *pattern; pattern++)
        if (*pattern == '@')
            add_expression(out, depth - 1 - (int)random_below(2));
        else
            text_add_char(out, *pattern);
}

TEST(random_formats_do_no_harm)
{
    const char *given = getenv("FLYREC_TEST_FORMATS");
    struct text conversions = {0}, print = {0}, text = {0};

    for (long rounds = given ? strtol(given, NULL, 10) : 600; rounds > 0; rounds--) {
        conversions.length = print.length = 0;
        for (uint64_t count = 1 + random_below(2); count--;)
            text_printf(&conversions, "%s%s%s", ANY("%", "%", "%", "%", "\\%", "\\\\%"),
                        ANY("", "", "", "*", ".*", "-*", "l", "ll", "%"),
                        ANY("d", "s", "s", "s", "p", "pS", "pM", "pI6", "pISpc", "ph", "c", ""));
        text_printf(&print, "\"%s\"", text_string(&conversions));
        for (uint64_t count = 1 + random_below(3); count--;) {
            text_add(&print, ", ");
            add_expression(&print, (int)random_below(4));
        }
        print_sample(&(struct sample){.print = text_string(&print),
                                      .printk = random_below(5) ? NULL : conversions.data,
                                      .first_argument = (int32_t)random_below(4) - 2},
                     &text);
    }
    text_free(&conversions);
    text_free(&print);
    text_free(&text);
}

/*
 * AddressSanitizer calls this before it writes a report, which takes long. The child in which the
 * library tries formats has closed its standard error, so there it ends as it would afterwards.
 */
void before_report(void) __asm__("__asan_on_error");
__attribute__((visibility("default"))) void before_report(void)
{
    if (fcntl(STDERR_FILENO, F_GETFD) < 0)
        _exit(1);
}

/* libtraceevent leaks over some formats that it accepts. */
const char *__lsan_default_suppressions(void); /* NOLINT(bugprone-reserved-identifier) */
__attribute__((visibility("default"))) const char *
__lsan_default_suppressions(void) /* NOLINT(bugprone-reserved-identifier) */
{
    return "leak:libtraceevent.so\n";
}

RUN(cmocka_unit_test(each_known_fault_gives_the_fields),
    cmocka_unit_test(random_formats_do_no_harm))
