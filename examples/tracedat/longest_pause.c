// SPDX-License-Identifier: MIT
/* longest_pause FILE: finds the longest time without an event in any trace.dat file. */
#include <flyrec/tracedat.h>
#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    flyrec_dat_reader *reader = flyrec_dat_open(argc > 1 ? argv[1] : "trace.dat");
    uint64_t last = UINT64_MAX, longest = 0, end = 0;

    for (const struct flyrec_dat_event *event; (event = flyrec_dat_next(reader));
         last = event->time) {
        if (event->time > last && event->time - last > longest) {
            longest = event->time - last;
            end = event->time;
        }
    }
    if (flyrec_dat_release(reader) != 0) {
        fprintf(stderr, "%s\n", flyrec_dat_error());
        return 1;
    }
    printf("%" PRIu64 " ns, up to %" PRIu64 "\n", longest, end);
    return 0;
}
