// SPDX-License-Identifier: MIT
#include "tool/run/text_cap.h"

#include "util/io.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define WINDOW_BYTES 65536
#define EVICTED_LINE "--- older lines were evicted, for the size cap ---\n"
#define STOPPED_LINE "--- stopped at the size cap ---\n"

/*
 * Finds the first or the last start of a record in the window. A launch's further lines begin with
 * a space or a parenthesis. If no record starts here, the start of a line is used.
 */
static size_t find_start(const char *window, size_t size, bool is_first)
{
    size_t line = 0;

    for (size_t i = 1; i < size; i++) {
        size_t at = is_first ? i : size - i;

        if (window[at - 1] != '\n')
            continue;
        if (window[at] != ' ' && window[at] != ')')
            return at;
        line = line ? line : at;
    }
    return line ? line : is_first ? 0 : size - 1;
}

static bool keep_oldest(int fd, uint64_t room, char *window, size_t size, uint64_t *end)
{
    if (!read_all_at(fd, window, size, room + 1 - size))
        return false;
    *end = room + 1 - size + find_start(window, size, false) + strlen(STOPPED_LINE);
    return write_all_at(fd, STOPPED_LINE, strlen(STOPPED_LINE), *end - strlen(STOPPED_LINE));
}

static bool keep_newest(int fd, uint64_t room, char *window, size_t size, uint64_t *end)
{
    uint64_t from = *end - room, to = strlen(EVICTED_LINE);

    if (!read_all_at(fd, window, size, from) || !write_all_at(fd, EVICTED_LINE, to, 0))
        return false;
    for (from += find_start(window, size, true); from < *end; from += size, to += size) {
        size = min_u64(WINDOW_BYTES, *end - from);
        if (!read_all_at(fd, window, size, from) || !write_all_at(fd, window, size, to))
            return false;
    }
    *end = to;
    return true;
}

bool text_cap_cut(int fd, uint64_t cap, bool keeps_newest)
{
    char window[WINDOW_BYTES];
    struct stat status;

    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || (uint64_t)status.st_size <= cap ||
        (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDWR)
        return true;

    uint64_t end = (uint64_t)status.st_size,
             room = cap - strlen(keeps_newest ? EVICTED_LINE : STOPPED_LINE);

    return (keeps_newest ? keep_newest : keep_oldest)(fd, room, window,
                                                      min_u64(WINDOW_BYTES, room / 4), &end) &&
           ftruncate(fd, (off_t)end) == 0 && lseek(fd, 0, SEEK_END) >= 0;
}
