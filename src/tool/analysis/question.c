// SPDX-License-Identifier: MIT
#include "tool/analysis/question.h"

#include "tool/diagnose/diagnosis.h"
#include "tool/diagnose/of_trace.h"
#include "tool/output/terminal.h"
#include "tool/recover/kernel_recovery.h"
#include "tracedat/advice.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

bool question_diagnose(struct reader *reader, const struct question *question)
{
    const struct settings *settings = &question->invocation.settings;
    const struct trace *trace = reader->trace;
    const struct metadata *metadata = &trace->metadata;
    const struct catalog *catalog = &reader->catalog;
    const struct filter *filter = &reader->filter;

    if (reader->lacks & LACKS_DAMAGED_PART) {
        say("%s; %s", trace->problem.message,
            catalog->events ? "the events that are whole were read" : "no event in it is whole");
        return false;
    }
    if (!diagnose_scope(reader, question))
        return true;
    if (!trace_is_recording(trace))
        return diagnose_mixture(trace->path, filter);
    if (catalog->events ||
        !((reader->lacks & LACKS_END) || metadata_has(metadata, META_KERNEL_TRACE)))
        diagnose_emptiness(catalog, "the recorded program");
    if (catalog_is_empty(catalog) && !reader->is_scoped)
        diagnose_capture(catalog, metadata);
    if (reader->decoder.unknown && (reader->take_events | reader->take_operations))
        say("the formats of %" PRIu64 " trace point%s are not in the trace; %s",
            reader->decoder.unknown, plural(reader->decoder.unknown),
            catalog->has_image ? "give --elf-file the image that flyrec info names"
                               : "flyrec doctor says more");
    if (!diagnose_selection(catalog, settings, filter->launches_passed))
        return false;
    diagnose_recording(catalog, settings, filter->calls_passed + filter->messages_passed);
    if (!reader->is_scoped)
        diagnose_silence(catalog, metadata);
    diagnose_messages(filter, metadata);
    diagnose_sites(catalog, &reader->sites);
    return true;
}

static void look_for_image(void *state, struct reader *reader, const struct event *event)
{
    (void)state;
    reader->should_stop = elf_formats_match(reader->image, event);
}

/* Nothing may be printed until the image is known to match, so this takes a pass of its own. */
static bool check_image(const struct elf_formats *image, struct trace *trace, struct error *error)
{
    static const struct analysis search = {.event = look_for_image};
    struct reader reader;

    reader_init(&reader, trace, NULL);
    reader.image = image;
    reader_add(&reader, &search);
    reader_start(&reader, NULL);
    reader_read(&reader);

    bool matches = reader.should_stop || elf_formats_check(image, &reader.catalog, error);

    reader_free(&reader);
    return matches;
}

/* `text` is the output to print to, or NULL. */
static bool open_screen(struct screen *screen, const struct question *question, struct output *text,
                        struct error *error)
{
    if (!text) {
        screen_open(screen, &question->invocation);
        return true;
    }
    *screen = (struct screen){.printer.fd = output_begin_text(text)};
    return (screen->printer.fd >= 0 && output_place(text)) || output_fail(text, error);
}

static void mention_newer_spool(const char *path)
{
    char *spool = spool_newer_than(path);

    if (spool)
        say("a later recording to %s is still running, or was cut off; "
            "flyrec recover %s -o FILE saves what it has",
            path, spool);
    free(spool);
}

static int read_and_print(struct reader *reader, struct screen *screen,
                          const struct question *question, const struct answer_plan *plan)
{
    reader_start(reader, &screen->printer);
    reader_read(reader);
    reader_print(reader, question->invocation.json);

    int status = screen_close(screen) ? 0 : EXIT_BAD_INPUT;

    for (const struct attached_analysis *each = reader->analyses;
         each < reader->analyses + reader->count; each++)
        if (each->analysis->conclude)
            status = (int)max_u64(status, each->analysis->conclude(each->state, reader));

    /* An analysis that refuses a whole trace has said why, and caveats would only distract. */
    bool is_refused = status == EXIT_BAD_INPUT && !reader->lacks;

    /* After a closed pipe the trace was read only in part, so caveats would be wrong. */
    if (!is_refused && !plan->has_own_caveats && !screen->printer.problem &&
        !question_diagnose(reader, question))
        status = EXIT_BAD_INPUT;
    mention_newer_spool(reader->trace->path);
    return status;
}

/* Returns the exit status, or -1 with `error` set. */
static int answer(struct trace *trace, const struct question *question,
                  const struct answer_plan *plan, struct output *text, struct error *error)
{
    struct elf_formats image = {0};
    struct reader reader;
    struct screen screen;
    int status = -1;

    if (!question_start(&reader, trace, question, error))
        return status;
    reader.image = question->elf_file ? &image : NULL;
    if (plan->analysis)
        reader_add(&reader, plan->analysis);
    if ((!question->elf_file || (elf_formats_load(&image, question->elf_file, error) &&
                                 check_image(&image, trace, error))) &&
        (!plan->add_analyses || plan->add_analyses(&reader, question, error)) &&
        open_screen(&screen, question, text, error))
        status = read_and_print(&reader, &screen, question, plan);
    reader_free(&reader);
    metadata_free(&image.metadata);
    return status;
}

int question_answer(const struct question *question, const struct answer_plan *plan)
{
    const char *path = invocation_input(&question->invocation);
    struct file_uses *files = question->invocation.files;
    struct output parsed, *text = question->parse_file ? &parsed : plan->text;
    struct error error;

    if (question->parse_file) {
        file_uses_read(files, path, "an input");
        if (!output_prepare(&parsed, question->parse_file, files, OUTPUT_TEXT, &error))
            return bad_input("%s", error.message);
    }

    struct trace *trace = (plan->needs_recording ? trace_open : open_trace_or_folder)(path, &error);
    int status = trace ? answer(trace, question, plan, text, &error) : -1;

    if (status < 0)
        status = bad_input("%s", error.message);
    if (trace)
        trace_close(trace);
    if (question->parse_file)
        output_free(&parsed);
    return status;
}
