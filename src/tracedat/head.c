// SPDX-License-Identifier: MIT
#include "tracedat/head.h"

#include "ring/page.h"

#include <zstd.h>

#define METADATA_LEVEL 9

static const char page_layout[] = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                                  "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
                                  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
                                  "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n";

static const char record_layout[] = "# compressed entry header\n"
                                    "\ttype_len    :    5 bits\n"
                                    "\ttime_delta  :   27 bits\n"
                                    "\tarray       :   32 bits\n\n"
                                    "\tpadding     : type == 29\n"
                                    "\ttime_extend : type == 30\n"
                                    "\ttime_stamp : type == 31\n"
                                    "\tdata max type_len  == 28\n";

struct builder {
    struct text *out;
    struct text body; /* of the section being written */
    struct text options;
    struct text strings;
};

static void add_number(struct text *text, uint64_t number, size_t size)
{
    text_add_bytes(text, &number, size);
}

static void add_string(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string) + 1);
}

static void add_sized(struct text *text, const char *data, size_t size)
{
    add_number(text, size, 8);
    text_add_bytes(text, data, size);
}

static void begin_option(struct text *options, enum tracedat_id id, size_t size)
{
    add_number(options, id, 2);
    add_number(options, size, 4);
}

static uint32_t describe(struct builder *builder, const char *description)
{
    size_t offset = builder->strings.length;

    add_string(&builder->strings, description);
    return (uint32_t)offset;
}

static void add_compressed(struct text *out, struct section_header header, const struct text *body)
{
    struct text packed = {0};
    size_t bound = ZSTD_compressBound(body->length);
    size_t size =
        ZSTD_compress(text_extend(&packed, bound), bound, body->data, body->length, METADATA_LEVEL);
    struct chunk_header chunk = {(uint32_t)size, (uint32_t)body->length};
    bool compressed = !ZSTD_isError(size) && sizeof chunk + size < body->length;

    header.flags = compressed ? SECTION_COMPRESSED : 0;
    header.size = compressed ? sizeof chunk + size : body->length;
    text_add_bytes(out, &header, sizeof header);
    if (compressed)
        text_add_bytes(out, &chunk, sizeof chunk);
    text_add_bytes(out, compressed ? packed.data : body->data, compressed ? size : body->length);
    text_free(&packed);
}

static void end_section(struct builder *builder, enum tracedat_id id, const char *description)
{
    begin_option(&builder->options, id, 8);
    add_number(&builder->options, builder->out->length, 8);
    add_compressed(
        builder->out,
        (struct section_header){.id = (uint16_t)id, .description = describe(builder, description)},
        &builder->body);
    builder->body.length = 0;
}

static bool is_of_system(const struct format *format, const char *system)
{
    return format && strcmp(format->system, system) == 0;
}

static bool is_first_of_system(const struct formats *formats, size_t id)
{
    for (size_t earlier = 0; formats->by_id[id] && earlier < id; earlier++)
        if (is_of_system(formats->by_id[earlier], formats->by_id[id]->system))
            return false;
    return formats->by_id[id] != NULL;
}

static void add_system(struct text *body, const struct formats *formats, const char *system)
{
    struct text events = {0}, text = {0};
    size_t count = 0;

    for (size_t id = 0; id <= formats->highest; id++) {
        if (!is_of_system(formats->by_id[id], system))
            continue;
        text.length = 0;
        format_write(formats->by_id[id], &text);
        add_sized(&events, text.data, text.length);
        count++;
    }
    /* trace-cmd takes that system's events for the kernel's, and crashes on a channel's. */
    add_string(body, strcmp(system, "ftrace") == 0 ? "ftrace_channel" : system);
    add_number(body, count, 4);
    text_add_bytes(body, events.data, events.length);
    text_free(&events);
    text_free(&text);
}

static void add_metadata(struct builder *builder, const struct trace_head *head)
{
    struct text *body = &builder->body;
    uint32_t systems = 0;

    add_string(body, "header_page");
    add_sized(body, page_layout, strlen(page_layout));
    add_string(body, "header_event");
    add_sized(body, record_layout, strlen(record_layout));
    end_section(builder, ID_HEADER_INFO, "headers");

    add_number(body, 0, 4);
    end_section(builder, ID_FTRACE_EVENTS, "ftrace events");

    add_number(body, systems, sizeof systems);
    for (size_t id = 0; id <= head->formats->highest; id++) {
        if (is_first_of_system(head->formats, id)) {
            add_system(body, head->formats, head->formats->by_id[id]->system);
            systems++;
        }
    }
    memcpy(body->data, &systems, sizeof systems);
    end_section(builder, ID_EVENT_FORMATS, "events format");

    add_number(body, 0, 4);
    end_section(builder, ID_KALLSYMS, "kallsyms");
    add_number(body, 0, 4);
    end_section(builder, ID_PRINTK, "printk");
    add_sized(body, head->tasks->data, head->tasks->length);
    end_section(builder, ID_CMDLINES, "command lines");
}

static void describe_points(struct text *facts, const struct formats *formats)
{
    char description[PAGE_BYTES];

    for (size_t id = 0; id <= formats->highest; id++) {
        const struct format *format = formats->by_id[id];

        if (format && format->role == FORMAT_POINT &&
            point_describe(&format->point, format->id, description, sizeof description))
            facts_add(facts, "point", "%s", description);
    }
}

static void add_plain_options(struct text *options, const struct trace_head *head)
{
    static const char clock[] = "[" TRACE_CLOCK_NAME "]";
    struct text facts = {0};

    text_add_bytes(&facts, head->facts->data, head->facts->length);
    describe_points(&facts, head->formats);

    begin_option(options, ID_TRACE_CLOCK, sizeof clock);
    add_string(options, clock);
    /* trace-cmd does without this one, but KernelShark does not. */
    begin_option(options, ID_CPU_COUNT, 4);
    add_number(options, head->stream_count, 4);
    begin_option(options, ID_FLYREC, sizeof FLYREC_OPTION_MAGIC + 4 + facts.length);
    text_add_bytes(options, FLYREC_OPTION_MAGIC, sizeof FLYREC_OPTION_MAGIC);
    add_number(options, FLYREC_TRACE_VERSION, 4);
    text_add_bytes(options, facts.data, facts.length);
    text_free(&facts);
}

/* The last two options. Returns the size of the data section that follows them. */
static uint64_t add_buffer_option(struct text *options, const struct trace_head *head,
                                  uint64_t options_offset)
{
    const size_t option_header = 6, stream_entry = 20;
    size_t size =
        8 + sizeof "" + sizeof TRACE_CLOCK_NAME + 4 + 4 + head->stream_count * stream_entry;
    uint64_t section = options_offset + sizeof(struct section_header) + options->length +
                       option_header + size + option_header + 8;
    uint64_t start = section + sizeof(struct section_header), offset = start;

    begin_option(options, ID_BUFFER, size);
    add_number(options, section, 8);
    add_string(options, "");
    add_string(options, TRACE_CLOCK_NAME);
    add_number(options, PAGE_BYTES, 4);
    add_number(options, head->stream_count, 4);
    for (size_t i = 0; i < head->stream_count; i++) {
        head->streams[i].offset = offset;
        add_number(options, i, 4);
        add_number(options, offset, 8);
        /* As trace-cmd writes it, the size leaves out the count of chunks. */
        add_number(options, head->streams[i].bytes, 8);
        offset += sizeof head->streams[i].chunks + head->streams[i].bytes;
    }
    begin_option(options, ID_OPTIONS, 8);
    add_number(options, 0, 8);
    return offset - start;
}

void head_write(const struct trace_head *head, struct text *out)
{
    struct builder builder = {.out = out};

    text_add(out, TRACEDAT_MAGIC);
    add_string(out, "7");
    add_number(out, 0, 1); /* little-endian */
    add_number(out, sizeof(uint64_t), 1);
    add_number(out, PAGE_BYTES, 4);
    add_string(out, "zstd");
    add_string(out, ZSTD_versionString());

    size_t pointer = out->length;

    add_number(out, 0, 8);
    add_metadata(&builder, head);

    struct section_header options = {ID_OPTIONS, 0, describe(&builder, "options"), 0};
    struct section_header data = {ID_BUFFER, SECTION_COMPRESSED, describe(&builder, "flyrecord"),
                                  0};
    struct section_header strings = {ID_STRINGS, 0, describe(&builder, "strings"), 0};

    add_compressed(out, strings, &builder.strings);

    uint64_t options_offset = out->length;

    memcpy(out->data + pointer, &options_offset, sizeof options_offset);
    add_plain_options(&builder.options, head);
    data.size = add_buffer_option(&builder.options, head, options_offset);
    options.size = builder.options.length;
    text_add_bytes(out, &options, sizeof options);
    text_add_bytes(out, builder.options.data, builder.options.length);
    text_add_bytes(out, &data, sizeof data);
    text_free(&builder.body);
    text_free(&builder.options);
    text_free(&builder.strings);
}
