// SPDX-License-Identifier: MIT
#include "tool/recover/scan.h"

#include "tool/recover/input.h"
#include "tracedat/container.h"
#include "util/alloc.h"
#include "util/map.h"
#include "util/progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#define TABLE_BYTES (1u << 20) /* more than a header and its tables can take */
#define WINDOW_BYTES (8u << 20)
#define MAX_ARENAS 4096
#define MAX_NAMED_OTHERS 16

/* All the magic numbers begin with "FLY". */
#define RARE_LETTER 'Y'
#define RARE_LETTER_AT 2

struct scan_findings {
    struct map images; /* by id */
    struct map loads;  /* by id */
    struct image *at_start;
    /* Real pages do not overlap, so the input's size bounds their number. */
    uint64_t pages, most_pages;
    uint32_t newer_version; /* of an arena that this flyrec cannot read */
    uint32_t newer_kernel_version;
};

static struct image *image_of(struct scan_findings *findings, uint64_t id)
{
    struct image *image = map_get(&findings->images, id);

    if (!image && findings->images.count < MAX_ARENAS) {
        image = xzalloc(sizeof *image);
        image->arena.id = id;
        map_set(&findings->images, id, image);
    }
    return image;
}

static void take_page(struct scan_findings *findings, const char *start)
{
    struct page_trailer trailer;

    memcpy(&trailer, start + offsetof(struct page, trailer), sizeof trailer);

    struct image *image = trailer.version == PAGE_VERSION && trailer.ring < ARENA_MAX_RINGS &&
                                  findings->pages < findings->most_pages
                              ? image_of(findings, trailer.arena)
                              : NULL;

    if (image)
        memcpy(image_add_page(image), start, PAGE_BYTES);
    findings->pages += image != NULL;
}

static void take_kernel_page(struct scan_findings *findings, const char *start)
{
    struct page page;

    memcpy(&page.trailer, start + offsetof(struct page, trailer), sizeof page.trailer);
    if (!kernel_page_is_marked(&page.trailer, KERNEL_PAGE_MAGIC))
        return;
    if (page.trailer.version > KERNEL_PAGE_VERSION && page.trailer.version < UINT8_MAX)
        findings->newer_kernel_version = page.trailer.version;

    struct kernel_load *load = map_get(&findings->loads, page.trailer.arena);

    if (page.trailer.version != KERNEL_PAGE_VERSION || findings->pages >= findings->most_pages ||
        (!load && findings->loads.count == MAX_ARENAS))
        return;
    if (!load) {
        load = xzalloc(sizeof *load);
        *load = (struct kernel_load){.id = page.trailer.arena, .is_whole_memory = true};
        map_set(&findings->loads, load->id, load);
    }
    kernel_load_add(load, memcpy(&page, start, sizeof page));
    findings->pages++;
}

/* A process also holds stale copies of its header; the true one has counted the most pages. */
static struct image *take_header(struct scan_findings *findings, const char *start, size_t bytes)
{
    struct arena_header header;

    memcpy(&header, start, sizeof header);
    if (header.version > ARENA_VERSION && header.version < UINT8_MAX)
        findings->newer_version = header.version;

    struct image *image = arena_header_is_sound(&header) ? image_of(findings, header.id) : NULL;
    const struct arena_header *known = image ? image->arena.header : NULL;

    if (image && (!known || known->pages_used < header.pages_used))
        image_take_tables(image, start, bytes);
    return image;
}

/* Looks at the magic numbers that begin from `from` up to `to`, in a window of `length` bytes. */
static void search(struct scan_findings *findings, const char *window, size_t from, size_t to,
                   size_t length)
{
    const size_t before_magic = PAGE_BYTES - sizeof(uint64_t);

    findings->most_pages += 2 * ((to - from) / PAGE_BYTES + 1);
    for (size_t at = from; at < to; at++) {
        const char *letter = memchr(window + at + RARE_LETTER_AT, RARE_LETTER, to - at);

        if (!letter)
            return;
        at = (size_t)(letter - window) - RARE_LETTER_AT;

        uint64_t magic = load_unsigned(window + at, sizeof magic);

        if (magic == PAGE_MAGIC && at >= before_magic) {
            take_page(findings, window + at - before_magic);
        } else if (magic == KERNEL_PAGE_MAGIC && at >= before_magic) {
            take_kernel_page(findings, window + at - before_magic);
        } else if (magic == ARENA_MAGIC && length - at >= PAGE_BYTES) {
            struct image *image = take_header(findings, window + at, length - at);

            findings->at_start = at == 0 ? image : findings->at_start;
        }
    }
}

static void search_all(struct scan_findings *findings, struct input *input)
{
    char *window = xzalloc(WINDOW_BYTES);
    size_t length = 0, from = 0;
    struct stat file = {0};

    /* Writing the trace is the second part. */
    progress_enter_part(0, 2);
    fstat(input->fd, &file);
    for (uint64_t searched = 0;; searched += WINDOW_BYTES) {
        progress_report(searched, (uint64_t)file.st_size);
        length += input_read(input, window + length, WINDOW_BYTES - length, TABLE_BYTES);
        if (length < WINDOW_BYTES)
            break;
        search(findings, window, from, length - TABLE_BYTES, length);
        length = PAGE_BYTES + TABLE_BYTES;
        from = PAGE_BYTES;
        memmove(window, window + WINDOW_BYTES - length, length);
    }
    if (length >= sizeof(uint64_t))
        search(findings, window, from, length - sizeof(uint64_t) + 1, length);
    free(window);
}

/* A single page without a header is probably another arena's page with a damaged id. */
static bool is_whole_arena(const struct image *image)
{
    return image->count >= (image->arena.header ? 1 : 2);
}

/* Memory in which flyrec has run may hold a stray trailer after unrelated bytes. */
static bool has_contents(const struct image *image)
{
    struct page_cursor cursor;
    struct record record;

    for (size_t i = 0; i < image->count; i++) {
        const struct page *page = &image->pages[i];

        page_cursor_start(&cursor, page);
        if (image->arena.header || (page->trailer.sequence && page_cursor_next(&cursor, &record)))
            return true;
    }
    return false;
}

static int best_first(const void *first, const void *second)
{
    const struct image *a = *(void *const *)first, *b = *(void *const *)second;

    if (is_whole_arena(a) != is_whole_arena(b))
        return is_whole_arena(b) - is_whole_arena(a);
    if (!a->arena.header != !b->arena.header)
        return a->arena.header ? -1 : 1;

    uint64_t a_rank = a->arena.header ? a->arena.header->created_realtime : a->count;
    uint64_t b_rank = b->arena.header ? b->arena.header->created_realtime : b->count;

    return (a_rank < b_rank) - (a_rank > b_rank);
}

static bool is_named(uint64_t whole_id, const char *wanted)
{
    char *end;
    uint64_t id = strtoull(wanted, &end, 16);

    return end != wanted && !*end && id == (uint32_t)whole_id;
}

/* A boot that ended before its clock was set counts as the latest. */
static uint64_t age_rank(const struct kernel_load *load)
{
    uint64_t time = max_u64(kernel_load_realtime(load), load->latest_second * NS_PER_SECOND);

    return load->label.times_are_cycles ? UINT64_MAX : time;
}

/* Memory may keep the pages of an earlier boot. */
static int newest_first(const void *first, const void *second)
{
    uint64_t a = age_rank(*(void *const *)first), b = age_rank(*(void *const *)second);

    return (a < b) - (a > b);
}

static struct kernel_load *choose_load(const struct scan_findings *findings, const char *wanted,
                                       struct text *others)
{
    struct kernel_load **loads = map_sorted_values(&findings->loads, newest_first), *chosen = NULL;

    for (size_t i = 0, named = 0; i < findings->loads.count; i++) {
        if (!loads[i]->traces.count)
            continue;
        if (wanted ? is_named(loads[i]->id, wanted) : i == 0 && !findings->at_start)
            chosen = loads[i];
        else if (named++ < MAX_NAMED_OTHERS)
            text_printf(others, "%s%08" PRIx32 " (%s)", others->length ? ", " : "",
                        (uint32_t)loads[i]->id, i ? "a stale load of flyrec.ko" : "the kernel");
    }
    free(loads);
    return chosen;
}

/* Picks an arena and lists the rest in `others`. Unless `may_choose`, it only lists them. */
static struct image *choose(const struct scan_findings *findings, const char *wanted,
                            bool may_choose, struct text *others)
{
    struct image **images = map_sorted_values(&findings->images, best_first), *chosen = NULL;
    size_t named = 0;

    if (!wanted && findings->at_start && (findings->at_start->count || findings->images.count == 1))
        chosen = findings->at_start;
    for (size_t i = 0; i < findings->images.count; i++) {
        struct image *image = images[i];

        if (may_choose && !chosen && has_contents(image) &&
            (!wanted || is_named(image->arena.id, wanted)))
            chosen = image;
        if (image == chosen || !is_whole_arena(image) || named++ >= MAX_NAMED_OTHERS)
            continue;
        text_printf(others, "%s%08" PRIx32, others->length ? ", " : "", (uint32_t)image->arena.id);
        if (image->arena.header)
            text_printf(others, " (pid %u)", image->arena.header->program);
    }
    text_add(others, named > MAX_NAMED_OTHERS ? ", ..." : "");
    free(images);
    return chosen;
}

static const char *advice_for(const struct input *input)
{
    static const struct {
        const char *start, *advice;
    } kinds[] = {
        {TRACEDAT_MAGIC, "; it is a trace already, for flyrec report"},
        {"\x1f\x8b", "; it is packed with gzip: try zcat FILE | flyrec recover -"},
        {"\xfd\x37zXZ", "; it is packed with xz: try xzcat FILE | flyrec recover -"},
        {"\x04\x22M\x18", "; it is packed with lz4: try lz4cat FILE | flyrec recover -"},
        {"\177ELF", "; if it is a core, its program recorded nothing, or ulimit -c cut it short; "
                    "if it is a kernel's, flyrec.ko was not loaded"},
        {"KDUMP   ", "; flyrec.ko was not loaded in that kernel"},
        {"FLYARENA", "; it begins like one, but is truncated or damaged"},
    };

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strncmp(input->start, kinds[i].start, strlen(kinds[i].start)) == 0)
            return kinds[i].advice;
    return input->offset ? "" : "; it is empty";
}

static void explain(struct scan *scan, const struct scan_findings *findings,
                    const struct input *input, const char *wanted, struct error *error)
{
    if (input->problem)
        error_set(error, "cannot read %s: %s", input->path, strerror(input->problem));
    else if (findings->newer_version)
        error_set(error, "%s is an arena of version %u; this flyrec reads up to version %d",
                  input->path, findings->newer_version, ARENA_VERSION);
    else if (findings->newer_kernel_version)
        error_set(error, "%s has kernel pages of version %u; this flyrec reads up to version %d",
                  input->path, findings->newer_kernel_version, KERNEL_PAGE_VERSION);
    else if (wanted && scan->others.length)
        error_set(error, "%s holds no arena %s, but: %s", input->path, wanted,
                  text_string(&scan->others));
    else if (input_is_truncated(input))
        error_set(error, "no rings were found in %s: it is truncated or damaged%s", input->path,
                  input->kdump ? "" : "; if it is a core, ulimit -c may have cut it short");
    else if (findings->loads.count)
        error_set(
            error,
            "no rings were found in %s: flyrec.ko was loaded, but no trace was registered%s%s",
            input->path, scan->others.length ? "; --arena takes one of: " : "",
            text_string(&scan->others));
    else
        error_set(error,
                  "no rings were found in %s: it is not a flyrec arena, nor a dump with one%s",
                  input->path, advice_for(input));
}

static void free_load(void *load)
{
    kernel_load_free(load);
    free(load);
}

bool scan_file(struct scan *scan, const char *path, const char *wanted, struct error *error)
{
    struct scan_findings findings = {0};
    struct input input;

    *scan = (struct scan){0};
    if (!input_open(&input, path, error))
        return false;
    search_all(&findings, &input);

    struct kernel_load *load = choose_load(&findings, wanted, &scan->others);
    /* In a kernel's dump, an arena may be what is left of any program that has ever run. */
    bool may_be_arena = !load && (wanted || findings.at_start || !findings.loads.count);
    struct image *chosen = choose(&findings, wanted, may_be_arena, &scan->others);
    bool begins_as_arena = load_unsigned(input.start, sizeof(uint64_t)) == ARENA_MAGIC;
    bool found = chosen && !(begins_as_arena && findings.newer_version && !findings.at_start);

    scan->problem = input.problem;
    scan->is_truncated = input_is_truncated(&input);
    if (load) {
        scan->kernel = *load;
        *load = (struct kernel_load){0};
    } else if (found) {
        scan->is_arena_file =
            begins_as_arena && input.seekable && !scan->others.length && strcmp(path, "-") != 0;
        scan->image = *chosen;
        *chosen = (struct image){0};
        image_finish(&scan->image);
    } else {
        explain(scan, &findings, &input, wanted, error);
        text_free(&scan->others);
    }
    map_free(&findings.images, image_destroy);
    map_free(&findings.loads, free_load);
    input_close(&input);
    return load || found;
}

void scan_free(struct scan *scan)
{
    image_free(&scan->image);
    kernel_load_free(&scan->kernel);
    text_free(&scan->others);
}
