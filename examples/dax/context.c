// SPDX-License-Identifier: MIT
/* Contexts: their options, limits and memory. */
#include "library.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define EVERY_DEBUG_OPTION (DAX_DEBUG_ARG | DAX_DEBUG_EXTRA | DAX_DEBUG_SYNC | DAX_DEBUG_PERF)
#define MAX_PAGE_SIZE (256 << 20)
#define MAX_PIECE_ELEMENTS (1 << 20)

static const dax_limits_t default_limits = {.page_size = 8192, .max_elements = 32768, .slots = 4};

dax_status_t check_context(const dax_context_t *context)
{
    if (!context)
        return DAX_EINVAL;
    return pthread_equal(context->owner, pthread_self()) ? DAX_SUCCESS : DAX_ETHREAD;
}

unsigned max_element_bits(const dax_context_t *context)
{
    return context->major == 1 ? 16 : 24;
}

void *allocate(const dax_context_t *context, size_t size)
{
    const dax_init_options_t *from = &context->memory;

    return from->alloc_func ? from->alloc_func(size, from->cb_data) : malloc(size);
}

void release(const dax_context_t *context, void *memory, size_t size)
{
    if (!context->memory.free_func)
        free(memory);
    else if (memory)
        context->memory.free_func(memory, size, context->memory.cb_data);
}

/* A piece's last element may reach into the next page. */
static size_t bounce_size(const dax_limits_t *limits)
{
    return OUTPUT_ALIGNMENT +
           smaller(limits->page_size + MAX_ELEMENT_BYTES, limits->max_elements * MAX_ELEMENT_BYTES);
}

static dax_status_t adopt_limits(dax_context_t *context, const dax_limits_t *limits)
{
    uint8_t *bounce = allocate(context, bounce_size(limits));

    if (!bounce)
        return DAX_ENOMEM;
    /* It is made resident now, so that `nomap` speaks only of the program's memory. */
    explicit_bzero(bounce, bounce_size(limits));
    release(context, context->bounce, bounce_size(&context->limits));
    context->bounce = bounce;
    context->limits = *limits;
    return DAX_SUCCESS;
}

/* Words in either case, between any characters but letters. Unknown ones are passed over. */
static uint64_t debug_options_in(const char *text)
{
    static const struct {
        const char *word;
        uint64_t option;
    } known[] = {{"arg", DAX_DEBUG_ARG},
                 {"extra", DAX_DEBUG_EXTRA},
                 {"sync", DAX_DEBUG_SYNC},
                 {"perf", DAX_DEBUG_PERF},
                 {"all", DAX_DEBUG_ALL}};
    uint64_t options = 0;

    while (text && *text) {
        size_t length = 0;

        while (isalpha((unsigned char)text[length]))
            length++;
        for (size_t i = 0; i < sizeof known / sizeof *known; i++)
            if (strlen(known[i].word) == length && strncasecmp(text, known[i].word, length) == 0)
                options |= known[i].option;
        text += length ? length : 1;
    }
    return options;
}

static void discard(dax_context_t *context)
{
    release(context, context->bounce, bounce_size(&context->limits));
    release(context, context, sizeof *context);
}

dax_status_t dax_thread_init(unsigned major, unsigned minor, uint64_t options,
                             dax_init_options_t *args, dax_context_t **ctx)
{
    const char *emulate = getenv("DAX_EMULATE");
    dax_context_t initial = {
        .owner = pthread_self(),
        .major = major,
        .minor = minor,
        .is_emulated = options & DAX_EMULATE || (emulate && strcmp(emulate, "1") == 0),
    };

    if (!ctx || options & ~(DAX_ALLOC | DAX_EMULATE))
        return DAX_EINVAL;
    if (major < 1 || major > 2 || minor > 1)
        return DAX_EBADVER;
    if (options & DAX_ALLOC) {
        if (!args || !args->alloc_func || !args->free_func)
            return DAX_EINVAL;
        initial.memory = *args;
    }

    dax_context_t *context = allocate(&initial, sizeof *context);

    if (!context)
        return DAX_ENOMEM;
    *context = initial;

    dax_status_t status = adopt_limits(context, &default_limits);

    if (!status)
        status = engine_start(&context->engine);
    if (status) {
        discard(context);
        return status;
    }
    *ctx = context;
    return dax_set_debug(context, debug_options_in(getenv("DAX_DEBUG_OPTIONS")));
}

dax_status_t dax_thread_fini(dax_context_t *ctx)
{
    const dax_status_t status = check_context(ctx);

    if (status)
        return status;
    while (ctx->queues)
        dax_queue_destroy(ctx->queues);
    engine_stop(&ctx->engine);
    discard(ctx);
    return DAX_SUCCESS;
}

dax_status_t dax_version(dax_context_t *ctx, uint32_t *version)
{
    const dax_status_t status = version ? check_context(ctx) : DAX_EINVAL;

    if (!status)
        *version = ctx->major;
    return status;
}

dax_status_t dax_set_debug(dax_context_t *ctx, uint64_t options)
{
    const dax_status_t status = check_context(ctx);

    if (status)
        return status;
    if (options & ~(EVERY_DEBUG_OPTION | DAX_DEBUG_ALL))
        return DAX_EINVAL;
    ctx->debug = options & DAX_DEBUG_ALL ? EVERY_DEBUG_OPTION : options;
    /* Now, so that no command has to wait for the calibration. */
    if (ctx->debug & DAX_DEBUG_PERF)
        cycles_per_microsecond();
    return DAX_SUCCESS;
}

dax_status_t dax_get_props(dax_context_t *ctx, dax_props_t *props)
{
    const dax_status_t status = props ? check_context(ctx) : DAX_EINVAL;

    if (status)
        return status;
    *props = (dax_props_t){
        .max_elem_bits = max_element_bits(ctx),
        .max_elem_bytes = MAX_ELEMENT_BYTES,
        .max_log_elem_bytes = __builtin_ctz(MAX_ELEMENT_BYTES),
        .max_rle_elem_bits = MAX_RUN_LENGTH_BITS,
        .max_scan_value_bytes = MAX_ELEMENT_BYTES,
        .dst_align = OUTPUT_ALIGNMENT,
        .trans_bitmap_align = OUTPUT_ALIGNMENT,
        .trans_bitmap_align_best = OUTPUT_ALIGNMENT,
        .large_elem_align = 1,
        .max_native_bitmap = 1 << MAX_LOOKUP_BITS,
        .max_src_len = MAX_LENGTH,
        .max_dst_len = MAX_LENGTH,
        .debug_options = ctx->debug,
    };
    return DAX_SUCCESS;
}

dax_status_t dax_get_limits(dax_context_t *ctx, dax_limits_t *limits)
{
    const dax_status_t status = limits ? check_context(ctx) : DAX_EINVAL;

    if (!status)
        *limits = ctx->limits;
    return status;
}

dax_status_t dax_set_limits(dax_context_t *ctx, const dax_limits_t *limits)
{
    const dax_status_t status = limits ? check_context(ctx) : DAX_EINVAL;

    if (status)
        return status;
    if (!is_within(limits->page_size, OUTPUT_ALIGNMENT, MAX_PAGE_SIZE) ||
        !is_power_of_two(limits->page_size) ||
        !is_within(limits->max_elements, 1, MAX_PIECE_ELEMENTS) ||
        !is_within(limits->slots, 1, MAX_SLOTS))
        return DAX_EINVAL;
    engine_collect(&ctx->engine, ctx->engine.submitted, NULL);
    return adopt_limits(ctx, limits);
}

dax_status_t dax_int_create(dax_context_t *ctx, void *buf, size_t len, dax_int_t *val)
{
    const dax_status_t status = check_context(ctx);

    if (status)
        return status;
    if (!buf || !val || !is_within(len, 1, MAX_ELEMENT_BYTES))
        return DAX_EINVAL;

    const element_t value = load(&(struct vector){buf, 1, len * 8}, 0);

    *val = (dax_int_t){DAX_BYTES, len, {0, value >> 64, value}};
    return DAX_SUCCESS;
}
