// SPDX-License-Identifier: MIT
#include "tool/host/kernel_log.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

static void the_newest_lines_of_gpus_are_kept(void **state)
{
    char path[] = "/tmp/flyrec-log-XXXXXX";
    FILE *log = fdopen(mkstemp(path), "w");
    struct text lines = {0};
    size_t count = 0;

    (void)state;
    for (int i = 0; i < KERNEL_LOG_LINES + 5; i++)
        fprintf(log,
                "4,%d,%d500000,-;NVRM: Xid 79, a;b\n DEVICE=+nvidia,1,2;NVRM\n6,1,2,-;eth0: up\n",
                i, i);
    fclose(log);
    assert_int_equal(kernel_log_read(path, &lines), 0);
    unlink(path);
    for (size_t at = 0; at < lines.length; at += strlen(lines.data + at) + 1)
        count++;
    assert_int_equal(count, KERNEL_LOG_LINES);
    assert_string_equal(lines.data, "[5.500000] NVRM: Xid 79, a;b");
    assert_int_equal(kernel_log_read(path, &lines), ENOENT);
    text_free(&lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_newest_lines_of_gpus_are_kept)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
