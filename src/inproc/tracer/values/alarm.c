// SPDX-License-Identifier: MIT
#include "inproc/tracer/values/alarm.h"

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/session.h"
#include "inproc/tracer/triggers/latches.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* An infinity that lies where an input had one comes after all others. */
static unsigned rank_of(const struct tally *tally)
{
    return tally->is_matched ? 2 * VALUE_LARGE + 1 : 2u * tally->class;
}

void alarm_note(struct alarm *alarm, const struct tally *tally, const struct parameter *parameter,
                enum moment when)
{
    if (when == MOMENT_BEFORE && parameter_may_read(parameter) && !tally->is_beyond)
        alarm->given |= 1u << tally->class;
    if (tally->state != TALLY_NEW || tally->is_guess || rank_of(tally) <= rank_of(&alarm->worst) ||
        tally_integer_bits(tally, parameter) == INTEGERS_ONLY)
        return;
    alarm->worst = *tally;
    if (alarm->argument == parameter->name && alarm->named.class != VALUE_LARGE &&
        !alarm->named.is_matched)
        return;
    alarm->named = *tally;
    alarm->place = tally_place(tally, parameter);
    alarm->argument = parameter->name;
    alarm->time = clock_now();
}

bool alarm_may_have_passed_on(const struct alarm *alarm)
{
    const unsigned infinities = 1u << VALUE_INFINITY | 1u << VALUE_MINUS_INFINITY;
    const unsigned sources[VALUE_CLASSES] = {
        [VALUE_LARGE] = 1u << VALUE_LARGE | infinities,
        [VALUE_MINUS_INFINITY] = infinities,
        [VALUE_INFINITY] = infinities,
        [VALUE_ODD_NAN] = 1u << VALUE_ODD_NAN | 1u << VALUE_NAN,
        [VALUE_NAN] = 1u << VALUE_NAN,
    };

    return alarm->given & sources[alarm->worst.class];
}

void alarm_raise(const struct alarm *alarm, const struct alarm_launch *launch)
{
    static bool has_warned[SEVERITY_COUNT];
    const struct tally *worst = &alarm->worst, *named = &alarm->named;
    enum severity severity = class_severity(worst->class);
    bool is_large = severity == SEVERITY_LARGE;
    char place[PLACE_TEXT_BYTES], *text;

    /* Healthy programs copy old bits about, in lanes and padding that they never use. */
    if (!worst->count || (tally_has_payload(worst) && (alarm->given & 1u << VALUE_ODD_NAN)))
        return;
    if (asprintf(&text, "%" PRIu64 "@%s wrote %s%s into %s%s", launch->number, launch->kernel,
                 is_large ? "a value above " : nonfinite_name(named->scalar, named->bits),
                 is_large ? session_settings.text[SETTING_NAN_ABOVE] : "", alarm->argument,
                 place_text(&alarm->place, place)) < 0)
        return;
    /* Relaxed: it guards no data. */
    if (!__atomic_exchange_n(&has_warned[severity], true, __ATOMIC_RELAXED))
        record_event(&warning_schema, clock_now(),
                     &(struct warning_event){.about = (int64_t)launch->command,
                                             .message = string_span(text)});
    if (session_scoreboard)
        latch_nan(&(struct nan_cause){.text = text,
                                      .kernel = launch->kernel,
                                      .severity = severity,
                                      .time = alarm->time,
                                      .site = launch->site,
                                      .is_origin = !alarm_may_have_passed_on(alarm)});
    free(text);
}
