// SPDX-License-Identifier: MIT
#include "tool/run/config.h"

#include "shared/base/affix.h"
#include "shared/settings/quantities.h"
#include "tool/format/json_parse.h"
#include "util/encoding.h"
#include "util/io.h"
#include "util/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_KEY 128

enum key_kind {
    KEY_GROUP,
    KEY_CAP,
    KEY_POLICY,
    KEY_PRIORITY,
    KEY_CORE,
};

struct config_key {
    const char *parent, *name;
    enum key_kind kind;
    size_t offset; /* in struct config */
};

// clang-format off
#define THREAD(name, role) \
    {"threads_config", name, KEY_GROUP}, \
    {"threads_config." name, "thread_priority", KEY_PRIORITY, offsetof(struct config, threads[role].priority)}, \
    {"threads_config." name, "thread_core", KEY_CORE, offsetof(struct config, threads[role].core)}

static const struct config_key keys[] = {
    {"", "limits_config", KEY_GROUP},
    {"limits_config", "log_file_max_size_in_bytes", KEY_CAP, offsetof(struct config, log_cap)},
    {"limits_config", "bin_file_max_size_in_bytes", KEY_CAP, offsetof(struct config, trace_cap)},
    {"limits_config", "file_size_limit_policy", KEY_POLICY, offsetof(struct config, policy)},
    {"", "threads_config", KEY_GROUP},
    THREAD("receiver_thread", THREAD_RECEIVER),
    THREAD("binary_writer_thread", THREAD_BINARY_WRITER),
    THREAD("file_writer_thread", THREAD_FILE_WRITER),
    THREAD("printer_thread", THREAD_PRINTER),
};
// clang-format on

struct config_reader {
    struct config *config;
    const char *text;
    const char *at;                    /* the place that an error is about */
    const char *found[COUNT_OF(keys)]; /* where each key is in the text, or NULL */
    char groups[3][MAX_KEY];           /* the `parent` of the keys at each depth, from 1 */
    size_t comment_depth;              /* of the comment key that is being skipped, or 0 */
};

void config_init(struct config *config)
{
    *config = (struct config){.policy = POLICY_UNSET};
    for (size_t i = 0; i < THREAD_ROLES; i++)
        config->threads[i] = (struct worker_plan){WORKER_DEFAULT, WORKER_DEFAULT};
}

/* Adds the word in lower case, without the spaces around it. In a key, '-' becomes '_'. */
static void add_normalised(struct text *out, const char *word, bool is_key)
{
    size_t length = strlen(word += strspn(word, " \t"));

    while (length && isspace((unsigned char)word[length - 1]))
        length--;
    for (size_t i = 0; i < min_u64(length, MAX_KEY); i++)
        text_add_char(out, is_key && word[i] == '-' ? '_' : (char)tolower((unsigned char)word[i]));
    text_string(out);
}

/* JSON has no comments, so people make keys for them. */
static bool is_comment(const char *key)
{
    return (*key && strchr("_/#$", *key)) || strcasecmp(key, "comment") == 0;
}

static unsigned line_of(const char *text, const char *place)
{
    unsigned line = 1;

    while (text < place)
        line += *text++ == '\n';
    return line;
}

static bool say_unknown(const char *given, const char *parent, const char *name,
                        struct error *error)
{
    const struct config_key *nearest = keys;
    size_t least = SIZE_MAX;

    for (const struct config_key *key = keys; key < keys + COUNT_OF(keys); key++) {
        size_t distance = 2 * spelling_distance(name, strlen(name), key->name) +
                          (strcmp(key->parent, parent) != 0);

        /* A part of a name, like "core" for "thread_core", counts as a near miss. */
        distance =
            *name && strstr(key->name, name) ? min_u64(distance, 2 + distance % 2) : distance;
        if (distance < least) {
            least = distance;
            nearest = key;
        }
    }
    if (strcmp(nearest->parent, parent) == 0)
        return fail(error, "unknown key \"%.128s\"; the nearest known one is \"%s\"", given,
                    nearest->name);
    return fail(error, "unknown key \"%.128s\" here; the nearest known one is \"%s\", in %s", given,
                nearest->name, *nearest->parent ? nearest->parent : "the outermost object");
}

static bool parse_cap(const char *name, const char *text, uint64_t least, uint64_t *cap,
                      struct error *error)
{
    if (!parse_fractional_size(text, cap) || *cap >> 62)
        return fail(error, "%s: \"%s\" is not a size like 1048576 or \"100M\"; 0 is no cap", name,
                    text);
    /* A fraction such as 0.1 rounds to 0, but does not ask for no cap. */
    return *cap >= least || strtod(text, NULL) == 0 ||
           fail(error, "%s: %s is less than the %" PRIu64 " bytes that such a file needs", name,
                text, least);
}

bool config_set_max_size(struct config *config, const char *text, struct error *error)
{
    if (config->policy == POLICY_UNSET)
        config->policy = POLICY_EVICT;
    return parse_cap("--max-size", text, MIN_TRACE_CAP, &config->trace_cap, error);
}

static bool parse_whole(const char *text, int least, int most, int *whole)
{
    char *end;
    double number = strtod(text, &end);
    bool sound =
        end != text && !*end && number >= least && number <= most && number == floor(number);

    *whole = sound ? (int)number : *whole;
    return sound;
}

static bool parse_value(struct config *config, const struct config_key *key, const char *text,
                        struct error *error)
{
    void *target = (char *)config + key->offset;

    if (strcmp(text, "null") == 0)
        return true;
    if (key->kind == KEY_GROUP)
        return fail(error, "%s must be an object, in { and }", key->name);
    if (key->kind == KEY_CAP)
        return parse_cap(key->name, text,
                         target == &config->trace_cap ? MIN_TRACE_CAP : MIN_LOG_CAP, target, error);
    if (key->kind == KEY_PRIORITY)
        return parse_whole(text, WORKER_DEFAULT, 99, target) ||
               fail(error,
                    "%s: \"%s\" is not -1 (the default), 0, or a real-time priority from 1 to 99",
                    key->name, text);
    if (key->kind == KEY_CORE)
        return parse_whole(text, WORKER_DEFAULT, CPU_SETSIZE - 1, target) ||
               fail(error, "%s: \"%s\" is not -1 (any) or the number of a core, from 0", key->name,
                    text);
    return parse_whole(text, POLICY_STOP, POLICY_EVICT, target) ||
           fail(error, "%s: \"%s\" is neither 0 (stop at the cap) nor 1 (evict the oldest)",
                key->name, text);
}

static bool take_value(struct config_reader *reader, const struct config_key *key,
                       const struct json_member *member, struct error *error)
{
    const char **found = &reader->found[key - keys];
    bool is_object = json_object_is_type(member->value, json_type_object);
    struct text value = {0};

    if (*found)
        return fail(error, "\"%s\" is there already, on line %u", key->name,
                    line_of(reader->text, *found));
    *found = member->at;
    if (key->kind == KEY_GROUP && is_object) {
        snprintf(reader->groups[member->depth], MAX_KEY, "%s%s%s", key->parent,
                 *key->parent ? "." : "", key->name);
        return true;
    }
    if (key->kind != KEY_GROUP &&
        (is_object || json_object_is_type(member->value, json_type_array)))
        return fail(error, "%s must be a number", key->name);
    add_normalised(&value, member->value ? json_object_get_string(member->value) : "null", false);

    bool sound = parse_value(reader->config, key, value.data, error);

    text_free(&value);
    return sound;
}

static bool take_member(void *context, const struct json_member *member, struct error *error)
{
    struct config_reader *reader = context;
    struct text name = {0};
    const struct config_key *key = keys;

    if (reader->comment_depth && member->depth > reader->comment_depth)
        return true;
    reader->comment_depth = is_comment(member->key) ? member->depth : 0;
    if (reader->comment_depth)
        return true;
    reader->at = member->at;
    add_normalised(&name, member->key, true);

    const char *parent = reader->groups[min_u64(member->depth, COUNT_OF(reader->groups)) - 1];

    while (key < keys + COUNT_OF(keys) &&
           (strcmp(key->parent, parent) != 0 || strcmp(key->name, name.data) != 0))
        key++;

    bool sound = key < keys + COUNT_OF(keys) ? take_value(reader, key, member, error)
                                             : say_unknown(member->key, parent, name.data, error);

    text_free(&name);
    return sound;
}

static bool say_expected(const char *at, const char *expected, struct error *error)
{
    if (!*at)
        return fail(error, "the file ends where %s should be", expected);
    if (starts_with(at, "\xe2\x80") && ((uint8_t)at[2] & 0xf8) == 0x98)
        return fail(error, "there is a curly quotation mark; use \"");
    if (starts_with(at, "\u00a0"))
        return fail(error, "there is a no-break space; use a plain one");
    return fail(error, "there is '%.*s' where %s should be", (int)min_u64(strcspn(at, "\n"), 24),
                at, expected);
}

static bool say_problem(const char *at, enum json_tokener_error problem, struct error *error)
{
    if (problem == json_tokener_error_size)
        return fail(error, JSON_TOO_MANY_VALUES);
    if (problem == json_tokener_error_depth)
        return fail(error, "it is nested more than %d deep", JSON_TOKENER_DEFAULT_DEPTH);
    return say_expected(at,
                        problem == json_tokener_continue ? "the end of a string, comment or object"
                        : problem == json_tokener_error_parse_object_key_name
                            ? "a key in quotes or }"
                        : problem == json_tokener_error_parse_object_key_sep   ? "a colon"
                        : problem == json_tokener_error_parse_object_value_sep ? "a comma or }"
                        : problem == json_tokener_error_parse_array            ? "a comma or ]"
                                                                               : "a JSON value",
                        error);
}

static bool read_members(struct config_reader *reader, const char *end, struct error *error)
{
    const char *start = reader->at = json_skip_space(reader->text, end);

    if (*start != '{')
        return say_expected(start, "{", error);

    struct parsed_json parsed = json_parse((struct span){start, (size_t)(end - start)});

    /* The tree has no lines and no repeated keys, so the members are visited in the text. */
    json_object_put(parsed.value);
    reader->at = start + parsed.text.size;
    if (parsed.problem)
        return say_problem(reader->at, parsed.problem, error);
    reader->at = json_skip_space(reader->at, end);
    if (reader->at < end)
        return say_expected(reader->at, "the end of the file", error);
    if (!json_visit_members(&parsed, take_member, reader, error))
        return false;
    for (size_t i = 0; reader->config->policy == POLICY_UNSET && i < COUNT_OF(keys); i++) {
        reader->at = reader->found[i];
        if (keys[i].kind == KEY_CAP &&
            load_unsigned((char *)reader->config + keys[i].offset, sizeof(uint64_t)))
            return fail(error,
                        "%s needs a file_size_limit_policy beside it: 0 to stop at the cap, or 1 "
                        "to evict the oldest",
                        keys[i].name);
    }
    return true;
}

bool config_load(struct config *config, const char *path, struct error *error)
{
    struct text file = {0};
    struct error cause;
    bool loaded = (read_file(path, CONFIG_MAX_BYTES, &file) ||
                   fail(error, "cannot read %s: %s", path,
                        errno == EFBIG ? "a configuration has at most 1 MiB" : strerror(errno))) &&
                  text_decode(&file, path, error);
    struct config_reader reader = {.config = config, .text = file.data};

    config_init(config);
    if (loaded && !read_members(&reader, file.data + file.length, &cause))
        loaded = fail(error, "%s, line %u: %s", path, line_of(file.data, reader.at), cause.message);
    text_free(&file);
    return loaded;
}

void config_describe(const struct config *config, struct text *lines)
{
    for (const struct config_key *key = keys; key < keys + COUNT_OF(keys); key++) {
        if (key->kind == KEY_GROUP)
            continue;
        text_printf(lines, "%s.%s=%" PRId64, key->parent, key->name,
                    load_signed((const char *)config + key->offset,
                                key->kind == KEY_CAP ? sizeof(uint64_t) : sizeof(int)));
        text_add_char(lines, '\0');
    }
}
