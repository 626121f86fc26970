// SPDX-License-Identifier: MIT
/*
 * NVTX's ranges and marks, as spans and events of the channel "nvtx". A program's copy of NVTX
 * loads the library that NVTX_INJECTION64_PATH names, and lets it fill in its tables of functions.
 */
#include "inproc/tracer/nvtx_collectives.h"
#include "inproc/tracer/objects/table.h"
#include "inproc/tracer/session.h"
#include "shared/events/events.h"

#include <flyrec/flyrec.h>
#include <stdlib.h>
#include <wchar.h>

#define NAME_BYTES 256
#define MAX_NAMES 65536
#define MAX_DEPTH 256
#define XLA_DOMAIN "TSL"
#define PAYLOAD_IS_EXTENDED 0xDFBD0009u
#define NO_DEPTH (-2) /* what a push and a pop return without a tool */

enum {
    EXPORTED_CALLBACKS = 1,
    MODULE_CORE = 1,
    MODULE_DOMAINS = 5,
    EXTENSION_PAYLOADS = 2,
    /* The revisions of that extension whose structs and callback ids are known. */
    OLDEST_PAYLOADS = 0x103,
    NEWEST_PAYLOADS = 0x104,
};

enum {
    MESSAGE_ASCII = 1,
    MESSAGE_WIDE,
    MESSAGE_REGISTERED,
};

struct attributes {
    char unread[16];
    uint32_t payload_type;
    int32_t payload_count;
    const struct nvtx_payload *payloads;
    int32_t message_type;
    const void *message;
};

typedef void (*any_function)(void);

struct callbacks {
    size_t size;
    int (*get_table)(int module, any_function ***table, unsigned *count);
};

/* What an extension of NVTX offers to be filled in. */
struct nvtx_extension {
    uint16_t version, size, module, compatibility;
    size_t segment_count;
    const struct nvtx_segment {
        size_t id, slot_count;
        any_function *slots;
    } * segments;
};

/* What a mark or the start of a range is given. Any member may be NULL. */
struct nvtx_label {
    const char *domain; /* NULL is the default domain */
    const char *name;
    const struct nvtx_payload *payload;
    const void *caller;
};

static FLYREC_DEFINE_CHANNEL(channel, NVTX_CHANNEL, NVTX_LEVEL, 0, 0);

/* Converts to UTF-8. */

static const char *narrow(char name[static NAME_BYTES], const wchar_t *wide)
{
    size_t length = 0;

    for (; wide && *wide && length + 4 < NAME_BYTES; wide++) {
        uint32_t code = (uint32_t)*wide & 0x1fffff;
        unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;

        name[length++] = (char)((more ? 0xff80u >> more : 0) | code >> 6 * more);
        while (more--)
            name[length++] = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
    name[length] = '\0';
    return name;
}

static const char *name_in(char room[static NAME_BYTES], const struct attributes *attributes)
{
    int type = attributes ? attributes->message_type : 0;

    return type == MESSAGE_WIDE                                  ? narrow(room, attributes->message)
           : type == MESSAGE_ASCII || type == MESSAGE_REGISTERED ? attributes->message
                                                                 : NULL;
}

/*
 * Returns a lasting copy, which serves as the handle of a domain or a registered string. NVTX never
 * frees those handles, so the length and the number of the copies are limited.
 */
static const char *intern(const char *text)
{
    static struct table names;
    char name[NAME_BYTES] = "";
    size_t length = text ? strnlen(text, NAME_BYTES - 1) : 0;

    /* Do not cut a UTF-8 character in two. */
    while (length && ((unsigned char)text[length] & 0xc0) == 0x80)
        length--;
    if (length)
        memcpy(name, text, length);

    uint64_t key = hash_string(HASH_START, name);
    const char *known = table_find(&names, key);

    /* Relaxed: the limit need not be exact. */
    if (!known && __atomic_load_n(&names.used, __ATOMIC_RELAXED) < MAX_NAMES)
        known = table_add(&names, key, strdup(name));
    return known ? known : "(too many names)";
}

static const char *intern_wide(const wchar_t *text)
{
    return intern(narrow((char[NAME_BYTES]){0}, text));
}

/*
 * XLA (in JAX and TensorFlow) assumes that Nsight is attached if its domain gets a handle, and then
 * hides its operations' names from its own profiler. So it gets NULL, as without a tool.
 */
static const char *create_domain(const char *name)
{
    return name && strcmp(name, XLA_DOMAIN) == 0 ? NULL : intern(name);
}

static const char *register_string(const char *domain, const char *text)
{
    (void)domain;
    return intern(text);
}

static const char *register_wide(const char *domain, const wchar_t *text)
{
    (void)domain;
    return intern_wide(text);
}

static const struct nvtx_payload *payload_in(const struct attributes *attributes)
{
    return attributes && attributes->payload_type == PAYLOAD_IS_EXTENDED &&
                   attributes->payload_count > 0
               ? attributes->payloads
               : NULL;
}

static void mark(struct nvtx_label label)
{
    flyrec_event(channel, NVTX_LEVEL, "mark name=%s domain=%s", label.name ? label.name : "",
                 label.domain ? label.domain : "");
}

struct nvtx_range {
    struct nvtx_range *outer;
    const char *domain;
    flyrec_span span;
};

static struct nvtx_range *start(struct nvtx_label label)
{
    struct nvtx_range *range = calloc(1, sizeof *range);

    if (!range || collectives_begin(&range->span, channel, label.domain, label.name, label.payload,
                                    label.caller))
        return range;
    flyrec_span_begin(&range->span, channel, NVTX_LEVEL, "range name=%s domain=%s",
                      label.name ? label.name : "", label.domain ? label.domain : "");
    collectives_note_communicator(channel, label.domain, label.payload);
    return range;
}

static void end(struct nvtx_range *range)
{
    if (range)
        flyrec_span_end(&range->span);
    free(range);
}

static __thread struct {
    struct nvtx_range *innermost;
    unsigned depth, excess; /* `excess` counts the pushes past MAX_DEPTH, which are not kept */
} pushed;

/* A NULL range is only counted. */
static int push_range(const char *domain, struct nvtx_range *range)
{
    if (range) {
        range->outer = pushed.innermost;
        range->domain = domain;
        pushed.innermost = range;
    }
    *(range ? &pushed.depth : &pushed.excess) += 1;
    return NO_DEPTH;
}

static int push(struct nvtx_label label)
{
    return push_range(label.domain, pushed.depth < MAX_DEPTH ? start(label) : NULL);
}

/* Each domain has a stack of its own. */
static int pop(const char *domain)
{
    struct nvtx_range **link = &pushed.innermost;

    while (*link && (*link)->domain != domain)
        link = &(*link)->outer;

    struct nvtx_range *range = pushed.excess ? NULL : *link;

    if (range) {
        *link = range->outer;
        pushed.depth--;
    } else if (pushed.excess) {
        pushed.excess--;
    }
    end(range);
    return NO_DEPTH;
}

static int pop_default(void)
{
    return pop(NULL);
}

static void end_in(const char *domain, struct nvtx_range *range)
{
    (void)domain;
    end(range);
}

/* A range that is pushed with payloads alone has no name, and is kept only to match its pop. */
static int push_with_payloads(const char *domain, const struct nvtx_payload *payloads, size_t count)
{
    (void)payloads;
    (void)count;
    return push_range(domain,
                      pushed.depth < MAX_DEPTH ? calloc(1, sizeof(struct nvtx_range)) : NULL);
}

static int pop_with_payloads(const char *domain, const struct nvtx_payload *payloads, size_t count)
{
    collectives_note_communicator(channel, domain, count ? payloads : NULL);
    return pop(domain);
}

static void end_with_payloads(const char *domain, struct nvtx_range *range,
                              const struct nvtx_payload *payloads, size_t count)
{
    (void)payloads;
    (void)count;
    end_in(domain, range);
}

// clang-format off
#define FORMS(type, give, verb) \
    static type verb##_in(const char *domain, const struct attributes *attributes) \
    { give verb((struct nvtx_label){domain, name_in((char[NAME_BYTES]){0}, attributes), \
                               payload_in(attributes), __builtin_return_address(0)}); } \
    static type verb##_described(const struct attributes *attributes) \
    { give verb##_in(NULL, attributes); } \
    static type verb##_ascii(const char *name) { give verb((struct nvtx_label){.name = name}); } \
    static type verb##_wide(const wchar_t *name) \
    { give verb((struct nvtx_label){.name = narrow((char[NAME_BYTES]){0}, name)}); }

FORMS(void, , mark)
FORMS(struct nvtx_range *, return, start)
FORMS(int, return, push)

/* The indices are NVTX's callback ids. */
#define AT(number, function) [number] = (any_function)function
static const any_function core[] = {
    AT(1, mark_described), AT(2, mark_ascii), AT(3, mark_wide),
    AT(4, start_described), AT(5, start_ascii), AT(6, start_wide), AT(7, end),
    AT(8, push_described), AT(9, push_ascii), AT(10, push_wide), AT(11, pop_default)};
static const any_function of_domains[] = {
    AT(1, mark_in), AT(2, start_in), AT(3, end_in), AT(4, push_in), AT(5, pop),
    AT(10, register_string), AT(11, register_wide), AT(12, create_domain), AT(13, intern_wide)};
static const any_function of_payloads[] = {
    AT(0, collectives_register_schema), AT(3, push_with_payloads), AT(4, pop_with_payloads),
    AT(6, end_with_payloads)};
// clang-format on

static void fill(const struct callbacks *callbacks, int module, const any_function *functions,
                 size_t count)
{
    any_function **table = NULL;
    unsigned size = 0;

    if (!callbacks->get_table(module, &table, &size))
        return;
    for (size_t i = 0; i < count && i < size; i++)
        if (functions[i] && table[i])
            *table[i] = functions[i];
}

__attribute__((visibility("default"))) int
InitializeInjectionNvtx2(const void *(*get_exported)(uint32_t id));

int InitializeInjectionNvtx2(const void *(*get_exported)(uint32_t id))
{
    const struct callbacks *callbacks = get_exported(EXPORTED_CALLBACKS);

    /* If the tables are not filled in, NVTX's functions do nothing. */
    if (callbacks && callbacks->size >= sizeof *callbacks && session_is_recording()) {
        fill(callbacks, MODULE_CORE, core, COUNT_OF(core));
        fill(callbacks, MODULE_DOMAINS, of_domains, COUNT_OF(of_domains));
    }
    return 1;
}

__attribute__((visibility("default"))) int
InitializeInjectionNvtxExtension(const struct nvtx_extension *extension);

int InitializeInjectionNvtxExtension(const struct nvtx_extension *extension)
{
    const struct nvtx_segment *segment = extension && extension->size >= sizeof *extension &&
                                                 extension->module == EXTENSION_PAYLOADS &&
                                                 extension->compatibility >= OLDEST_PAYLOADS &&
                                                 extension->compatibility <= NEWEST_PAYLOADS &&
                                                 extension->segment_count && session_is_recording()
                                             ? extension->segments
                                             : NULL;

    for (size_t i = 0; segment && i < COUNT_OF(of_payloads) && i < segment->slot_count; i++)
        if (of_payloads[i])
            segment->slots[i] = of_payloads[i];
    return 1;
}
