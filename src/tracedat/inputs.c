// SPDX-License-Identifier: MIT
#include "tracedat/inputs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static int line_length(const char *text)
{
    return (int)strcspn(text, "\n");
}

struct run_ending run_ending_of(const struct metadata *metadata)
{
    return (struct run_ending){
        .exit_status = metadata_has(metadata, META_EXIT_STATUS)
                           ? (int)metadata_number(metadata, META_EXIT_STATUS)
                           : -1,
        .signal = (int)metadata_number(metadata, META_SIGNAL),
        /* A recovered trace ends when it was recovered, which may be long after the program. */
        .end_ns = metadata_has(metadata, META_RECOVERED_FROM)
                      ? 0
                      : metadata_number(metadata, META_END_NS),
        .start_ns = metadata_number(metadata, META_START_NS)};
}

/* "ALIGNMENT OFFSET UNCERTAINTY STATUS SIGNAL END START\nLABEL\nCLOCK\nHOST\nRANK\nPATH" */
void merged_input_store(struct metadata *metadata, const struct merged_input *input)
{
    metadata_add(
        metadata, META_INPUT,
        "%u %" PRId64 " %" PRIu64 " %d %d %" PRIu64 " %" PRIu64 "\n%.*s\n%.*s\n%.*s\n%.*s\n%s",
        input->alignment, input->offset_ns, input->uncertainty_ns, input->ending.exit_status,
        input->ending.signal, input->ending.end_ns, input->ending.start_ns,
        line_length(input->label), input->label, line_length(input->clock), input->clock,
        line_length(input->host), input->host, line_length(input->rank), input->rank, input->path);
}

static void take_line(char **at, char *line, size_t size)
{
    *at += **at == '\n';
    snprintf(line, size, "%.*s", line_length(*at), *at);
    *at += line_length(*at);
}

bool merged_input_next(const struct metadata *metadata, const char **place,
                       struct merged_input *input)
{
    char *at = (char *)(*place = metadata_next(metadata, META_INPUT, *place));

    if (!at)
        return false;
    input->alignment = (enum alignment)(strtoul(at, &at, 10) % ALIGNMENTS);
    input->offset_ns = strtoll(at, &at, 10);
    input->uncertainty_ns = strtoull(at, &at, 10);
    input->ending = (struct run_ending){.exit_status = -1};
    if (*at == ' ') {
        input->ending.exit_status = (int)strtol(at, &at, 10);
        input->ending.signal = (int)strtol(at, &at, 10);
        input->ending.end_ns = strtoull(at, &at, 10);
    }
    if (*at == ' ')
        input->ending.start_ns = strtoull(at, &at, 10);
    take_line(&at, input->label, sizeof input->label);
    take_line(&at, input->clock, sizeof input->clock);
    take_line(&at, input->host, sizeof input->host);
    take_line(&at, input->rank, sizeof input->rank);
    input->path = at + (*at == '\n');
    return true;
}

/* A label is a file's name, and may have colons of its own. So the longest one that fits wins. */
void *merged_input_lookup(const struct string_map *by_label, const char *instance)
{
    char label[sizeof((struct merged_input *)0)->label];

    snprintf(label, sizeof label, "%s", instance);
    for (;;) {
        void *found = string_map_get(by_label, label);
        char *colon = strrchr(label, ':');

        if (found || !colon)
            return found;
        *colon = '\0';
    }
}
