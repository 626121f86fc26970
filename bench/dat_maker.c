// SPDX-License-Identifier: MIT
/*
 * dat_maker zstd|none FILE EVENTS STREAMS writes events of two numbers through the public library,
 * and prints the seconds that took, with closing; and those of writing as many plain bytes.
 */
#include <flyrec/tracedat.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int write_events(const char *path, const struct flyrec_dat_options *options, uint64_t count,
                        unsigned streams)
{
    const struct flyrec_dat_field fields[] = {{"request", FLYREC_DAT_U64},
                                              {"bytes", FLYREC_DAT_U32}};
    flyrec_dat_writer *writer = flyrec_dat_create(path, options);
    int type = flyrec_dat_define(writer, "bench", "request", fields, 2);
    uint64_t time = 1000000000, noise = 1;

    for (unsigned cpu = 0; cpu < streams; cpu++) {
        flyrec_dat_stream(writer, NULL, cpu);
        flyrec_dat_name_task(writer, (int32_t)(100 + cpu), "worker");
    }
    for (uint64_t i = 0; i < count; i++) {
        noise = noise * 6364136223846793005 + 1442695040888963407;

        int stream = (int)((noise >> 32) * streams >> 32);

        time += 50 + (noise >> 20 & 63);
        flyrec_dat_append(writer, stream, time, 100 + stream, type,
                          (struct flyrec_dat_value[]){{.u = i}, {.u = 512 << (noise >> 28 & 7)}});
    }
    return flyrec_dat_close(writer);
}

static double time_plain_bytes(const char *path, off_t size)
{
    static char block[128 << 10];
    char name[4096];
    double start = now();

    snprintf(name, sizeof name, "%s.plain", path);

    int fd = open(name, O_WRONLY | O_CREAT | O_EXCL, 0600);

    while (size > 0 && write(fd, block, sizeof block) > 0)
        size -= (off_t)sizeof block;

    double seconds = now() - start;

    close(fd);
    unlink(name);
    return seconds;
}

int main(int argc, char **argv)
{
    struct flyrec_dat_options options = FLYREC_DAT_OPTIONS_INIT;
    struct stat status;

    if (argc != 5) {
        fputs("usage: dat_maker zstd|none FILE EVENTS STREAMS\n", stderr);
        return 2;
    }
    options.compression = strcmp(argv[1], "none") == 0 ? FLYREC_DAT_UNCOMPRESSED : FLYREC_DAT_ZSTD;
    unlink(argv[2]);

    double start = now();

    if (write_events(argv[2], &options, strtoull(argv[3], NULL, 10),
                     (unsigned)strtoul(argv[4], NULL, 10)) ||
        stat(argv[2], &status) != 0) {
        fprintf(stderr, "dat_maker: %s\n", flyrec_dat_error());
        return 1;
    }
    printf("%.6f\n", now() - start);
    printf("%.6f\n", time_plain_bytes(argv[2], status.st_size));
    return 0;
}
