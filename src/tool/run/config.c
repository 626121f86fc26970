// SPDX-License-Identifier: MIT
#include "tool/run/config.h"

#include "shared/settings/quantities.h"
#include "tool/run/lenient_json.h"
#include "util/io.h"
#include "util/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>

#define MAX_KEY 128

enum key_kind {
    KEY_GROUP,
    KEY_CAP,
    KEY_POLICY,
    KEY_PRIORITY,
    KEY_CORE,
};

struct key {
    const char *parent, *name;
    enum key_kind kind;
    size_t offset;
};

// clang-format off
#define THREAD(name, role) \
    {"threads_config", name, KEY_GROUP}, \
    {"threads_config." name, "thread_priority", KEY_PRIORITY, offsetof(struct config, threads[role].priority)}, \
    {"threads_config." name, "thread_core", KEY_CORE, offsetof(struct config, threads[role].core)}

static const struct key keys[] = {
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

struct reading {
    struct config *config;
    unsigned lines[COUNT_OF(keys)]; /* where each was met, or 0 */
};

void config_init(struct config *config)
{
    *config = (struct config){.policy = POLICY_UNSET};
    for (size_t i = 0; i < THREAD_ROLES; i++)
        config->threads[i] = (struct worker_plan){WORKER_DEFAULT, WORKER_DEFAULT};
}

/* Small letters, no spaces around it, and '_' for '-'. */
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
static bool is_comment(const struct json_member *member)
{
    for (size_t i = 0; i < member->depth; i++)
        if ((*member->keys[i] && strchr("_/#$", *member->keys[i])) ||
            strcasecmp(member->keys[i], "comment") == 0)
            return true;
    return false;
}

static bool say_unknown(const char *given, const char *parent, const char *name,
                        struct error *error)
{
    const struct key *nearest = keys;
    size_t least = SIZE_MAX;

    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++) {
        size_t distance = 2 * spelling_distance(name, strlen(name), key->name) +
                          (strcmp(key->parent, parent) != 0);

        /* "core" is nearer to "thread_core" than its letters say. */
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

static bool parse_cap(const struct key *key, const char *text, uint64_t *cap, struct error *error)
{
    uint64_t least =
                 key->offset == offsetof(struct config, trace_cap) ? MIN_TRACE_CAP : MIN_LOG_CAP,
             unit;
    struct text one = {0};
    char *rest;
    double number = strtod(text, &rest);

    text_printf(&one, "1%s", rest);

    bool is_size = rest != text && !isdigit((unsigned char)*rest) && number >= 0 &&
                   parse_size(text_string(&one), &unit, error) && number * (double)unit < 0x1p62;

    text_free(&one);
    if (!is_size)
        return fail(error, "%s: \"%s\" is not a size like 1048576 or \"100M\"; 0 is no cap",
                    key->name, text);
    *cap = (uint64_t)(number * (double)unit);
    return number == 0 || *cap >= least ||
           fail(error, "%s: %s is less than the %" PRIu64 " bytes that such a file needs",
                key->name, text, least);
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

static bool parse_value(struct config *config, const struct key *key, const char *text,
                        struct error *error)
{
    void *target = (char *)config + key->offset;

    if (strcmp(text, "null") == 0)
        return true;
    if (key->kind == KEY_CAP)
        return parse_cap(key, text, target, error);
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

static bool take(struct reading *reading, const struct key *key, const struct json_member *member,
                 struct error *error)
{
    unsigned *line = &reading->lines[key - keys];
    struct text value = {0};

    if (*line)
        return fail(error, "\"%s\" is there already, on line %u", key->name, *line);
    *line = member->line;
    if (key->kind == KEY_GROUP)
        return member->kind == MEMBER_OBJECT ||
               (member->value && strcasecmp(member->value, "null") == 0) ||
               fail(error, "%s must be an object, in { and }", key->name);
    if (member->kind != MEMBER_SCALAR)
        return fail(error, "%s must be a number", key->name);
    add_normalised(&value, member->value, false);

    bool sound = parse_value(reading->config, key, value.data, error);

    text_free(&value);
    return sound;
}

static bool visit(void *reading, const struct json_member *member, struct error *error)
{
    const char *given = member->keys[member->depth - 1];
    struct text parent = {0}, name = {0};
    const struct key *key = keys;

    if (is_comment(member))
        return true;
    for (size_t i = 0; i + 1 < member->depth; i++) {
        text_add(&parent, i ? "." : "");
        add_normalised(&parent, member->keys[i], true);
    }
    add_normalised(&name, given, true);
    while (key < keys + COUNT_OF(keys) &&
           (strcmp(key->parent, text_string(&parent)) != 0 || strcmp(key->name, name.data) != 0))
        key++;

    bool sound = key < keys + COUNT_OF(keys) ? take(reading, key, member, error)
                                             : say_unknown(given, parent.data, name.data, error);

    text_free(&parent);
    text_free(&name);
    return sound;
}

bool config_parse(struct config *config, struct span file, struct error *error)
{
    struct reading reading = {config};

    config_init(config);
    if (!lenient_json_read(file, visit, &reading, error))
        return false;
    for (size_t i = 0; config->policy == POLICY_UNSET && i < COUNT_OF(keys); i++)
        if (keys[i].kind == KEY_CAP &&
            load_unsigned((char *)config + keys[i].offset, sizeof(uint64_t)))
            return fail(error,
                        "line %u: %s needs a file_size_limit_policy beside it: 0 to stop at the "
                        "cap, or 1 to evict the oldest",
                        reading.lines[i], keys[i].name);
    return true;
}

bool config_load(struct config *config, const char *path, struct error *error)
{
    struct text file = {0};
    struct error cause;
    bool loaded =
        read_file(path, CONFIG_MAX_BYTES, &file)
            ? config_parse(config, (struct span){file.data, file.length}, &cause) ||
                  fail(error, "%s, %s", path, cause.message)
            : fail(error, "cannot read %s: %s", path,
                   errno == EFBIG ? "a configuration has at most 1 MiB" : strerror(errno));

    text_free(&file);
    return loaded;
}

void config_describe(const struct config *config, struct text *lines)
{
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++) {
        if (key->kind == KEY_GROUP)
            continue;
        text_printf(lines, "%s.%s=%" PRId64, key->parent, key->name,
                    load_signed((const char *)config + key->offset,
                                key->kind == KEY_CAP ? sizeof(uint64_t) : sizeof(int)));
        text_add_char(lines, '\0');
    }
}
