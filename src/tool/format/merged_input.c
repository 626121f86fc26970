// SPDX-License-Identifier: MIT
#include "tool/format/merged_input.h"

#include "tool/output/json.h"

static const struct {
    const char *key, *words;
} alignments[ALIGNMENTS] = {
    [ALIGNED_AS_REFERENCE] = {"reference", "as the reference"},
    [ALIGNED_BY_OFFSET] = {"offset", "by --offset"},
    [ALIGNED_BY_CLOCK] = {"clock", "by a shared clock"},
    [ALIGNED_BY_REAL_TIME] = {"realtime", "by real time"},
    [ALIGNED_AS_GUEST] = {"guest", "as trace-cmd synchronised guest and host"},
};

static void add_known(struct text *out, const char *label, const char *value)
{
    text_add(out, *value ? label : "");
    text_add_name(out, value);
}

void render_merged_input(struct text *out, const struct merged_input *input)
{
    uint64_t size =
        input->offset_ns < 0 ? 0 - (uint64_t)input->offset_ns : (uint64_t)input->offset_ns;

    text_add_name(out, input->label);
    add_known(out, ": ", input->path);
    add_known(out, ", rank ", input->rank);
    add_known(out, ", host ", input->host);
    add_known(out, ", clock ", input->clock);
    text_add(out, !size ? "; not moved" : input->offset_ns < 0 ? "; moved by -" : "; moved by +");
    if (size) {
        text_add_exact_moment(out, size);
        text_add(out, " s");
    }
    text_printf(out, ", %s", alignments[input->alignment].words);
    if (!input->uncertainty_ns)
        return;
    text_add(out, "; uncertain by ");
    text_add_duration(out, input->uncertainty_ns);
    text_add(out, ", plus what the hosts' real times differ by");
}

void merged_inputs_add_json(struct text *out, const struct metadata *metadata)
{
    struct merged_input input;

    json_open(out, "inputs", '[');
    for (const char *place = NULL; merged_input_next(metadata, &place, &input);) {
        json_open(out, NULL, '{');
        json_string(out, "label", input.label);
        json_string(out, "file", input.path);
        json_string(out, "rank", *input.rank ? input.rank : NULL);
        json_string(out, "host", *input.host ? input.host : NULL);
        json_string(out, "clock", input.clock);
        json_string(out, "aligned_by", alignments[input.alignment].key);
        json_signed(out, "offset_ns", input.offset_ns);
        json_unsigned(out, "uncertainty_ns", input.uncertainty_ns);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}
