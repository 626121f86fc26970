// SPDX-License-Identifier: MIT
#include "tool/reader/elf_formats.h"

#include "tool/reader/device_decoder.h"
#include "util/io.h"

#include <errno.h>

static void add_point(void *metadata, const struct point *point)
{
    char description[PAGE_BYTES];

    if (point_describe(point, 0, description, sizeof description))
        metadata_add(metadata, META_DEVICE_FORMAT, "%s", description);
}

bool elf_formats_load(struct elf_formats *image, const char *path, struct error *error)
{
    struct text file = {0};
    bool loaded = read_file(path, ELF_FILE_MAX_BYTES, &file) ||
                  fail(error, "cannot read %s: %s", path,
                       errno == EFBIG ? "an image has at most 1 GiB" : strerror(errno));

    *image = (struct elf_formats){.path = path};
    if (loaded) {
        struct sha256_ctx context;

        sha256_init(&context);
        sha256_update(&context, file.length, (const uint8_t *)file.data);
        sha256_digest(&context, sizeof image->sha256, image->sha256);
        device_points_in((struct span){file.data, file.length}, add_point, &image->metadata);
    }
    text_free(&file);
    return loaded;
}

bool elf_formats_match(const struct elf_formats *image, const struct event *event)
{
    struct program_event program;

    if (!event_is(event, &program_schema))
        return false;
    event_decode(event, &program);
    return program.sha256.size == SHA256_DIGEST_SIZE &&
           memcmp(program.sha256.data, image->sha256, SHA256_DIGEST_SIZE) == 0;
}

bool elf_formats_check(const struct elf_formats *image, const struct catalog *catalog,
                       struct error *error)
{
    struct text given = {0}, recorded = {0};
    struct program_event program;
    bool found = false;
    size_t index = 0;

    for (const struct event *event;
         (event = catalog_next_definition(catalog, &program_schema, &index));) {
        found |= elf_formats_match(image, event);
        event_decode(event, &program);
        if (!program.sha256.size ||
            (catalog->has_image && strcmp(span_string(program.origin), ORIGIN_IMAGE) != 0))
            continue;
        text_add(&recorded, recorded.length ? ", and " : "");
        text_add_hex(&recorded, program.sha256, "");
        if (*span_string(program.path))
            text_printf(&recorded, " (%s)", span_string(program.path));
    }
    text_add_hex(&given, (struct span){image->sha256, SHA256_DIGEST_SIZE}, "");
    if (!found)
        error_set(error, "%s is not the image that ran: its SHA-256 is %s, and the trace has %s",
                  image->path, text_string(&given),
                  recorded.length ? text_string(&recorded) : "no image's");
    text_free(&given);
    text_free(&recorded);
    return found;
}
