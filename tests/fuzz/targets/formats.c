// SPDX-License-Identifier: MIT
/* A trace point's description, a NUL, and the payload of one of its events. */
#include "fuzz.h"

#include "tool/format/message.h"

#include <stdlib.h>

static void print_both_ways(const struct format *format, struct span payload)
{
    const struct event event = {
        .size = (uint32_t)payload.size, .payload = payload.data, .format = format};
    struct text general = {0}, planned = {0};
    struct message_plans plans = {0};

    render_message(&general, &(struct message){event, &format->point});
    render_planned_message(&planned, message_plan_for(&plans, format), &event);
    REQUIRE(general.length == planned.length &&
            memcmp(text_string(&general), text_string(&planned), general.length) == 0);
    message_plans_free(&plans);
    text_free(&general);
    text_free(&planned);
}

static void run(struct span input)
{
    char *description = take_string(&input, '\0');
    const struct record record = {.payload = input.data, .size = (uint32_t)input.size};
    struct text text = {0};
    struct point point;
    uint16_t id;

    if (point_parse(description, &point, &id)) {
        struct format *format = format_of_point(&point, id);

        format_write(format, &text);
        if (record_satisfies(&record, format))
            print_both_ways(format, input);
        free(format);
    }
    text_free(&text);
    free(description);
}

const struct fuzz_target formats_target = {"formats", run};
