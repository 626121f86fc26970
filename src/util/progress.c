// SPDX-License-Identifier: MIT
#include "util/progress.h"

#include "util/io.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define QUIET_NS NS_PER_SECOND
#define REDRAW_NS (100 * NS_PER_MS)
#define BAR_WIDTH 30
#define OTHER_COLUMNS 16 /* taken by everything but the label and the bar */

static struct {
    const char *label; /* NULL unless a bar may be drawn */
    uint64_t next_draw;
    size_t part, parts;
    double most; /* the largest share drawn, so that the bar never shrinks */
    bool is_shown;
} bar;

void progress_begin(const char *label)
{
    const char *terminal = getenv("TERM");

    progress_end();
    bar.label =
        isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0) ? label : NULL;
    bar.next_draw = clock_ns(CLOCK_MONOTONIC_COARSE) + QUIET_NS;
    bar.most = 0;
    progress_enter_part(0, 1);
}

void progress_enter_part(size_t index, size_t count)
{
    bar.part = index;
    bar.parts = count;
}

static void draw(double share)
{
    static const char filled[BAR_WIDTH + 1] = "##############################";
    struct winsize size = {0};
    char line[256];

    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);

    int room = (size.ws_col ? size.ws_col : 80) - (int)strlen(bar.label) - OTHER_COLUMNS;
    int width = room < 0 ? 0 : room < BAR_WIDTH ? room : BAR_WIDTH;

    snprintf(line, sizeof line, "\rflyrec: %.100s [%-*.*s] %2d%%\033[K", bar.label, width,
             (int)(share * width), filled, (int)(share * 100));
    write_all(STDERR_FILENO, line, strlen(line));
    bar.is_shown = true;
}

void progress_report(uint64_t done, uint64_t total)
{
    uint64_t now = bar.label ? clock_ns(CLOCK_MONOTONIC_COARSE) : 0;

    if (!bar.label || now < bar.next_draw)
        return;

    double share = ((double)bar.part + (double)min_u64(done, total) / (double)max_u64(total, 1)) /
                   (double)bar.parts;

    bar.next_draw = now + REDRAW_NS;
    bar.most = share > bar.most ? share : bar.most;
    draw(bar.most);
}

void progress_clear(void)
{
    if (bar.is_shown) {
        write_all(STDERR_FILENO, "\r\033[K", 4);
        bar.is_shown = false;
    }
}

void progress_end(void)
{
    progress_clear();
    bar.label = NULL;
}
