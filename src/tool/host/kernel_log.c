// SPDX-License-Identifier: MIT
#include "tool/host/kernel_log.h"

#include "shared/base/list.h"
#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define RECORD_BYTES 8192 /* the kernel refuses a read that is too small for one */
#define DRIVERS "NVRM,nvidia,nouveau,amdgpu,kfd,i915,[drm],xe 0,oom-kill,Out of memory"

static bool is_of_a_gpu(const char *words)
{
    for (struct list list = {.rest = DRIVERS}; list_next(&list, ",");)
        if (strstr(words, list.item))
            return true;
    return false;
}

/*
 * "LEVEL,NUMBER,MICROSECONDS,FLAGS;WORDS". A line that begins with a space continues the record
 * before it.
 */
static bool add_record(struct text *lines, const char *record)
{
    const char *words = strchr(record, ';'), *number = strchr(record, ',');
    const char *time = number ? strchr(number + 1, ',') : NULL;

    if (*record == ' ' || !words || !time || !is_of_a_gpu(words))
        return false;
    text_add_char(lines, '[');
    text_add_moment(lines, strtoull(time + 1, NULL, 10) * 1000);
    text_printf(lines, "] %.*s", (int)strcspn(words + 1, "\n"), words + 1);
    text_add_char(lines, '\0');
    return true;
}

int kernel_log_read(const char *path, struct text *lines)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    FILE *log = fd < 0 ? NULL : fdopen(fd, "r");
    char buffer[RECORD_BYTES], *record = NULL;
    size_t room = 0, count = 0, start = 0;

    if (!log) {
        close_quietly(fd);
        return errno;
    }
    setvbuf(log, buffer, _IOFBF, sizeof buffer);
    while (getline(&record, &room, log) > 0)
        count += add_record(lines, record);
    free(record);
    fclose(log);
    for (; count > KERNEL_LOG_LINES; count--)
        start += strlen(lines->data + start) + 1;
    if (start)
        memmove(lines->data, lines->data + start, lines->length -= start);
    return 0;
}
