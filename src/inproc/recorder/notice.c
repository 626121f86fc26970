// SPDX-License-Identifier: MIT
#include "inproc/recorder/notice.h"

#include "inproc/recorder/standard_error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void notice(const char *format, ...)
{
    char line[1280] = "flyrec: ";
    size_t length = strlen(line);
    int saved_errno = errno;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ' || line[length] == 0x7f)
            line[length] = '?';
    line[length++] = '\n';
    standard_error_write(line, length);
    errno = saved_errno;
}
