// SPDX-License-Identifier: MIT
/* A provider that the tests compile in several ways. It prints how many structs it has built. */
#include <flyrec/command.h>

#include <errno.h>
#include <stdio.h>

#ifdef __cplusplus
namespace codec
{
#endif
FLYREC_DECLARE_PROVIDER(zip, );
FLYREC_DEFINE_PROVIDER(zip, , "deflate", "<in\033flate>");
#ifdef __cplusplus
}
using namespace codec;
#endif

static struct flyrec_performance events = FLYREC_PERFORMANCE_INIT;
static int built;

static const struct flyrec_performance *counted(uint32_t step, uint64_t latency_ns)
{
    built++;
    events.elements = 100;
    events.cycles = step ? 1000 : FLYREC_ABSENT;
    events.cross = step;
    events.split = 2 * step;
    events.unzip = 3 * step;
    events.copy = 1;
    events.retry = 5 * step;
    events.nomap = 6 * step;
    events.latency_ns = latency_ns;
    return &events;
}

int main(void)
{
    const struct flyrec_result good = {0, 0, 7}, bad = {-3, 0, 0};
    const uint64_t filter = FLYREC_FILTER(2, 3, 1);

    errno = EDOM;
    FLYREC_POST(zip, &built, &events, &good);
    FLYREC_POST(zip, &built, &events, &bad);
    FLYREC_POLL(zip, &good, FLYREC_FILTER(2, 3, 0), NULL, &good, counted(0, 1023));
    FLYREC_EXECUTE(zip, FLYREC_FILTER(2, 3, 0), NULL, &good, counted(1, 1024));
    FLYREC_EXECUTE(zip, filter, NULL, &bad, counted(0, flyrec_since(0)));
    FLYREC_EXECUTE(zip, FLYREC_FILTER(2, 3, 9), NULL, NULL, NULL);
    printf("%d %d %d\n", built, FLYREC_STAMP(zip) != 0, errno == EDOM);
    return filter != 0x02030001 || FLYREC_FILTER_MAJOR(filter) != 2 ||
           FLYREC_FILTER_MINOR(filter) != 3 || FLYREC_FILTER_COMMAND(filter) != 1;
}
