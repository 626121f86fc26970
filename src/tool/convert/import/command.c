// SPDX-License-Identifier: MIT
#include "shared/settings/quantities.h"
#include "tool/convert/composing.h"
#include "tool/convert/import/import.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "util/io.h"
#include "util/moment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

static bool take_options(struct import_options *options, const struct request *request,
                         struct error *error)
{
    size_t mark = MARK_UNKNOWN, order = 0;

    if (request->decimal &&
        !choose_word(request->decimal, (const char *[]){"point", "comma"}, 2, &mark))
        return fail(error, "--decimal: '%s' is neither point nor comma", request->decimal);
    if (request->date_order &&
        !choose_word(request->date_order, (const char *[]){"dmy", "mdy"}, 2, &order))
        return fail(error, "--date-order: '%s' is neither dmy nor mdy", request->date_order);
    if (request->trace_clock &&
        (!*request->trace_clock || strlen(request->trace_clock) >= CLOCK_NAME_BYTES))
        return fail(error, "--clock: a name has 1 to %d bytes", CLOCK_NAME_BYTES - 1);
    *options = (struct import_options){
        request->encoding,
        (enum mark)mark,
        request->time_unit ? time_unit_named(request->time_unit) : 0,
        request->date_order ? (enum date_order)(ORDER_DAY_FIRST + order) : ORDER_UNKNOWN,
        request->trace_clock,
        !request->uncompressed};
    return !request->time_unit || options->time_unit ||
           fail(error, "--time-unit: '%s' is not one of ns, us, ms, s, min, h", request->time_unit);
}

static bool report(const struct request *request, const char *name,
                   const struct import_result *result)
{
    struct text out = {0};

    for (size_t i = 0; i < COUNT_OF(result->remarks); i++)
        if (result->remarks[i].message[0])
            say("%s", result->remarks[i].message);
    if (request->json) {
        json_open(&out, NULL, '{');
        json_string(&out, "file", name);
        json_unsigned(&out, "events", result->events);
        json_unsigned(&out, "lost", result->lost);
        json_unsigned(&out, "duration_ns", result->duration_ns);
        text_add(&out, "}\n");
        return print_beside(name, &out);
    }
    if (!request->quiet) {
        text_add_duration(&out, result->duration_ns);
        say("wrote %s: %" PRIu64 " event%s over %s", output_title(name), result->events,
            plural(result->events), text_string(&out));
    }
    text_free(&out);
    return true;
}

static bool import_into(struct output *output, const struct request *request,
                        struct import_options options, struct import_result *result,
                        struct error *error)
{
    const char *path = request->operand_count ? request->operands[0] : "-";
    bool is_piped = strcmp(path, "-") == 0;
    int fd = is_piped ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    struct writer writer;

    if (fd < 0)
        return fail(error, "cannot open %s: %s", path, strerror(errno));
    options.beside = output->scratch;

    bool written =
        import_text(&writer, fd, is_piped ? "standard input" : path, &options, result, error) &&
        composing_finish(&writer, output, error);

    close(fd);
    return written;
}

static int run(struct request *request)
{
    struct import_options options;
    struct import_result result;
    struct output output;
    struct error error;
    bool is_prepared = (request->operand_count || !isatty(STDIN_FILENO) ||
                        fail(&error, "IN is missing; usage: flyrec import [OPTIONS] IN -o OUT")) &&
                       take_options(&options, request, &error) &&
                       composing_prepare(&output, request, &error);
    bool written = is_prepared && import_into(&output, request, options, &result, &error);
    bool succeeded = written && report(request, output.name, &result);

    if (!written)
        say("%s", error.message);
    if (is_prepared)
        output_free(&output);
    return succeeded ? 0 : EXIT_BAD_INPUT;
}

const struct command import_command = {
    .name = "import",
    .bit = FOR_IMPORT,
    .run = run,
    .operands = "IN -o OUT",
    .max_operands = 1,
    .purpose = "make a trace from JSON lines or CSV",
    .details =
        "IN, or - for standard input, needs the columns ts and event, and may have cpu, pid and\n"
        "comm; any others become fields. A ts is nanoseconds; seconds if it has a decimal\n"
        "point; or has a unit, as in 1.5ms; or is a date. The rows may be in any order.",
    .examples = "  flyrec import jobs.csv -o jobs.dat && kernelshark jobs.dat\n"
                "  flyrec report --json -e kernel | flyrec import - -o launches.dat\n",
};
