// SPDX-License-Identifier: MIT
#include "inproc/tracer/call/call.h"

#include "inproc/tracer/call/wrap.h"
#include "inproc/tracer/loader/hook.h"
#include "inproc/tracer/sites/sites.h"
#include "inproc/tracer/triggers/in_flight.h"
#include "inproc/tracer/triggers/latches.h"

__thread struct call_context call_context;
__thread const void *call_last_set;

static struct function_state *described; /* under the session lock */

/* Needs the session lock. */
static void configure(struct function_state *state)
{
    const struct settings *settings = &session_settings;
    bool records = session_state == SESSION_RECORDING;
    bool polls = visit_has_begun() || state->idle_mode == HANDLER_IF_WANTED;
    uint8_t mode = !records ? state->idle_mode : polls ? HANDLER_AFTER_POLL : HANDLER_ALWAYS;

    state->selection =
        records ? selection_to_record(settings, state->function->name) : (struct call_selection){0};
    state->heeds_device = settings->text[SETTING_DEVICE] &&
                          (state->function->class & (CLASS_KERNEL | CLASS_TRANSFER));
    state->is_gated = state->heeds_device || settings_have_window(settings);
    /* Relaxed: see handler_mode_in(). */
    __atomic_store_n(&state->handler_mode, mode, __ATOMIC_RELAXED);
}

static void configure_all(void)
{
    session_lock();
    for (struct function_state *state = described; state; state = state->next)
        configure(state);
    session_unlock();
}

static __attribute__((constructor)) void listen_for_visits(void)
{
    static struct visit_listener listener = {.follow = configure_all};

    visit_listen(&listener);
}

static void describe_once(const struct function *function, struct function_state *state,
                          struct api_traits api)
{
    if (__atomic_load_n(&state->ready, __ATOMIC_ACQUIRE))
        return;

    bool stays_as_it_is = session_start() && !visits_are_allowed();

    session_lock();
    if (!state->ready) {
        state->function = function;
        state->idle_mode = stays_as_it_is ? HANDLER_ALWAYS : (uint8_t)api.handler_mode_of(function);
        state->is_for_wanted_device = api.is_for_wanted_device;
        state->api = api.descriptor;
        state->explain_failure = api.explain_failure;
        encode_describe(function, state);
        for (size_t i = function->parameter_count; i-- > 0;) {
            const struct parameter_description *parameter = &function->parameters[i];

            state->first_of[parameter->kind] = parameter;
            if (parameter->kind == IN_OBJECT && parameter->object == KIND_QUEUE)
                state->queue = parameter;
        }
        configure(state);
        state->next = described;
        described = state;
        /* Pairs with the acquires here and in call_is_usual(). */
        __atomic_store_n(&state->ready, true, __ATOMIC_RELEASE);
    }
    session_unlock();
}

/* A nested call is internal if flyrec or the runtime made it, and not a program's callback. */
static bool is_internal(const void *caller)
{
    return call_context.real && (is_own_code(caller) || same_module(caller, call_context.real));
}

/* In place of a real function, it sends every call to call_admit(), at no cost to other threads. */
static const char hiding_commands;

/* Relaxed: the program orders a hidden command before those that depend on it. */
static bool has_hidden_commands;

bool call_has_hidden_commands(void)
{
    return __atomic_load_n(&has_hidden_commands, __ATOMIC_RELAXED);
}

void flyrec_python_hide_commands(bool is_hidden)
{
    __atomic_store_n(&has_hidden_commands, true, __ATOMIC_RELAXED);
    if (call_context.real == (is_hidden ? NULL : &hiding_commands))
        call_context.real = is_hidden ? &hiding_commands : NULL;
}

bool call_admit(struct call *call, struct api_traits api)
{
    bool traced = call_context.real == &hiding_commands
                      ? !(call->function->class & (CLASS_KERNEL | CLASS_TRANSFER))
                      : !is_internal(call->caller);

    if (traced) {
        describe_once(call->function, call->state, api);
        visit_poll();
    }
    traced = traced && !call_is_idle(call->state);
    errno = call->saved_errno;
    if (!traced)
        call->result = call->function->invoke(call->real, call->args);
    return traced;
}

bool call_passes_gate(const struct call *call)
{
    return session_window_is_open() &&
           (!call->state->heeds_device || call->state->is_for_wanted_device(call));
}

void call_record_entry(struct call *call)
{
    call_record_entry_of(call->function, call);
}

void call_record_site(const struct call *call)
{
    if (call->recorded)
        record_event(&caller_schema, call->start,
                     &(struct caller_event){.site = site_of(call->caller)});
}

bool call_record_failure(struct call *call)
{
    if (!call->recorded && call->state->selection.failed && call_passes_gate(call)) {
        call_record_entry(call);
        call->recorded_late = true;
    }
    return call->recorded;
}

void call_conclude_failure(struct call *call)
{
    if (!call_record_failure(call))
        return;
    if (!call->command || call->recorded_late)
        call_record_site(call);
    if (call->state->explain_failure)
        call->state->explain_failure(call);
    /* The exit comes first, since the latch may have an incident saved at once. */
    encode_exit(call->function, call, clock_now());
    if (session_scoreboard) {
        latch_failed_call(call);
        in_flight_remove(call->command);
    }
}

struct object *call_subject(const struct call *call)
{
    return object_find(call->function->parameters[0].object, *(void **)call->args);
}
