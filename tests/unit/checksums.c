// SPDX-License-Identifier: MIT
/* No byte of a file can change unnoticed, and an ordinary reader notices what changes its events.
 */
#include "tool/analysis/info/file_check.h"

#include <flyrec/tracedat.h>

#include "unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static char path[64];

static void write_file(enum flyrec_dat_compression compression)
{
    struct flyrec_dat_options options = FLYREC_DAT_OPTIONS_INIT;

    options.compression = compression;
    snprintf(path, sizeof path, "/tmp/flyrec-test-%d.dat", getpid());

    flyrec_dat_writer *writer = flyrec_dat_create(path, &options);
    int type = flyrec_dat_define(writer, "demo", "job",
                                 &(struct flyrec_dat_field){"id", FLYREC_DAT_U32}, 1);

    for (uint64_t i = 0; i < 8; i++)
        flyrec_dat_append(writer, flyrec_dat_stream(writer, i % 2 ? "second" : NULL, 0), i, 42,
                          type, &(struct flyrec_dat_value){.u = i});
    assert_int_equal(flyrec_dat_close(writer), 0);
}

/* Of the events and their formats; 0 if the reader notices damage. */
static uint64_t digest_of_reading(struct trace *trace)
{
    uint64_t digest = HASH_START;

    for (const struct event *event; (event = trace_next(trace));) {
        struct span format = event->format->foreign->text;

        digest = hash_bytes(hash_number(digest, event->time), event->payload, event->size);
        digest = hash_bytes(digest, format.data, format.size);
    }
    return trace->problem.message[0] ? 0 : digest;
}

static void flip(int fd, off_t offset)
{
    uint8_t byte;

    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    byte ^= (uint8_t)(1u << offset % 8);
    assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
}

static void flip_bytes(enum flyrec_dat_compression compression)
{
    struct error error;

    write_file(compression);

    struct trace *trace = trace_open_any(path, &error);
    uint64_t sound = digest_of_reading(trace), head = trace->file.sums.table.start;
    int fd = open(path, O_RDWR);
    off_t size = lseek(fd, 0, SEEK_END);

    assert_true(sound && head);
    trace_close(trace);
    /* Far behind the head there are only plain pages and the gaps between them. */
    for (off_t offset = 0; offset < size; offset += (uint64_t)offset < head + 300 ? 1 : 13) {
        flip(fd, offset);
        if ((trace = trace_open_any(path, &error))) {
            uint64_t digest = digest_of_reading(trace);

            assert_true(!digest || digest == sound);
            file_check_run(&(struct file_check){.trace = trace});
            assert_string_not_equal(trace->problem.message, "");
            trace_close(trace);
        }
        flip(fd, offset);
    }
    close(fd);
    unlink(path);
}

TEST(of_a_compressed_file)
{
    flip_bytes(FLYREC_DAT_ZSTD);
}

TEST(of_a_plain_file)
{
    flip_bytes(FLYREC_DAT_UNCOMPRESSED);
}

RUN(cmocka_unit_test(of_a_compressed_file), cmocka_unit_test(of_a_plain_file))
