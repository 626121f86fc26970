// SPDX-License-Identifier: MIT
#include "shared/events/events.h"

#define OFFSET(event, name) offsetof(struct event##_event, name)
#define SPANS_BEFORE(event, offset) (((offset)-OFFSET(event, first_span)) / sizeof(struct span))

#define FIELD(event, type, style, name, attribute) \
    {#style, #name, OFFSET(event, name), sizeof(type), (type)-1 < (type)1, FIELD_##attribute},
#define SPAN(event, style, name, attribute) \
    {#style, #name, SPANS_BEFORE(event, OFFSET(event, name)), 0, false, FIELD_##attribute},
#define EVENT(event, fixed, spans)                                       \
    static const struct event_field event##_fields[] = {fixed spans};    \
    struct event_type event##_schema = {                                 \
        .system = FLYREC_SYSTEM,                                         \
        .name = #event,                                                  \
        .fields = event##_fields,                                        \
        .field_count = COUNT_OF(event##_fields),                         \
        .fixed_size = OFFSET(event, end_of_fixed),                       \
        .span_count = SPANS_BEFORE(event, sizeof(struct event##_event)), \
        .spans_offset = OFFSET(event, first_span),                       \
    };
#include "shared/events/events.def"

#undef EVENT
#define EVENT(event, fixed, spans) &event##_schema,
const struct event_type *const flyrec_schemas[] = {
#include "shared/events/events.def"
    NULL,
};
