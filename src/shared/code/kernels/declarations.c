// SPDX-License-Identifier: MIT
/* The parser's part for types and declarators. */
#include "shared/code/kernels/parser.h"

enum c_keyword {
    KEYWORD_UNCLASSIFIED,
    KEYWORD_NONE,
    KEYWORD_QUALIFIER,
    KEYWORD_TYPEDEF,
    KEYWORD_KERNEL,
    KEYWORD_STATIC,
    KEYWORD_ATTRIBUTE,
    KEYWORD_INTEGER,
    KEYWORD_RECORD,
    KEYWORD_ENUM,
    KEYWORDS,
};

static enum c_keyword keyword_of(struct token_text *word)
{
    static const char qualifiers[] =
        " const volatile restrict __restrict __restrict__ __const inline __inline __inline__ "
        "register global __global local __local constant __constant private __private "
        "__generic read_only __read_only write_only __write_only read_write __read_write ";
    static const char *const words[KEYWORDS] = {
        [KEYWORD_QUALIFIER] = qualifiers,
        [KEYWORD_TYPEDEF] = " typedef ",
        [KEYWORD_KERNEL] = " kernel __kernel ",
        [KEYWORD_STATIC] = " static extern ",
        [KEYWORD_ATTRIBUTE] = " __attribute__ __attribute ",
        [KEYWORD_INTEGER] = " signed unsigned char short int long ",
        [KEYWORD_RECORD] = " struct union ",
        [KEYWORD_ENUM] = " enum ",
    };

    if (!word || word->kind != TOKEN_NAME)
        return KEYWORD_NONE;
    if (word->keyword == KEYWORD_UNCLASSIFIED) {
        word->keyword = KEYWORD_NONE;
        for (unsigned i = KEYWORD_QUALIFIER; i < KEYWORDS; i++)
            word->keyword = spelled_among(word, words[i]) ? i : word->keyword;
    }
    return word->keyword;
}

void parser_bind(struct c_parser *parser, struct name_binding binding)
{
    struct name_binding *added = SCAN_NEW(parser->scan, struct name_binding);

    *added = binding;
    added->hidden = binding.name->now.binding;
    added->hidden_tag = binding.name->now.tag;
    added->earlier = parser->bindings;
    parser->bindings = added;
    if (!binding.is_tag)
        binding.name->now.binding = added;
}

void parser_end_scope(struct c_parser *parser, const struct name_binding *start)
{
    for (; parser->bindings != start; parser->bindings = parser->bindings->earlier) {
        parser->bindings->name->now.binding = parser->bindings->hidden;
        parser->bindings->name->now.tag = parser->bindings->hidden_tag;
    }
}

void parser_skip_brackets(struct c_parser *parser)
{
    size_t depth = 0;

    do {
        const struct token_text *next = parser_peek(parser, 0);

        if (!next) {
            parser->has_failed = true;
            return;
        }
        scan_spend(parser->scan, 1);
        depth += *next->text == '(' || *next->text == '[' || *next->text == '{';
        depth -= depth && (*next->text == ')' || *next->text == ']' || *next->text == '}');
        parser->at++;
    } while (depth);
}

static const struct c_type *type_named(struct c_parser *parser, struct token_text *name)
{
    if (!name || name->kind != TOKEN_NAME)
        return NULL;
    if (name->now.binding)
        return name->now.binding->is_typedef ? name->now.binding->type : NULL;
    return type_built_in(parser->scan, name);
}

bool parser_sees_type(struct c_parser *parser, size_t ahead)
{
    struct token_text *word = parser_peek(parser, ahead);

    return keyword_of(word) != KEYWORD_NONE || type_named(parser, word);
}

static void parse_attribute(struct c_parser *parser, struct c_attributes *attributes)
{
    const struct token_text *name = parser_accept_name(parser);
    uint64_t alignment = 0;

    attributes->is_packed |= spelled_among(name, " packed __packed__ ");
    attributes->is_overloadable |= spelled_among(name, " overloadable __overloadable__ ");
    attributes->is_obscure |=
        spelled_among(name, " ext_vector_type __ext_vector_type__ vector_size __vector_size__ "
                            "mode __mode__ endian ");
    if (spelled_among(name, " aligned __aligned__ ")) {
        if (parser_accept(parser, "(")) {
            alignment = parse_constant(parser, &alignment) ? alignment : 0;
            parser_expect(parser, ")");
        }
        attributes->is_obscure |= !alignment;
        attributes->alignment = (uint32_t)max_u64(attributes->alignment, alignment);
    } else if (parser_sees(parser, "(")) {
        parser_skip_brackets(parser);
    }
}

void parse_attributes(struct c_parser *parser, struct c_attributes *attributes)
{
    while (keyword_of(parser_peek(parser, 0)) == KEYWORD_ATTRIBUTE) {
        parser->at++;
        parser_expect(parser, "(");
        parser_expect(parser, "(");
        do
            parse_attribute(parser, attributes);
        while (parser_accept(parser, ","));
        parser_expect(parser, ")");
        parser_expect(parser, ")");
    }
}

static struct c_member *parse_members(struct c_parser *parser)
{
    struct c_member *first = NULL, **link = &first;

    while (!parser->has_failed && !parser_accept(parser, "}")) {
        if (parser_accept(parser, ";"))
            continue;

        /* Only a struct or union that has no tag can be an anonymous member. */
        bool may_be_anonymous = keyword_of(parser_peek(parser, 0)) == KEYWORD_RECORD &&
                                spelled(parser_peek(parser, 1), "{");
        struct c_specifiers specifiers = parse_specifiers(parser);

        do {
            struct c_declarator declared = parse_declarator(parser, &specifiers);

            *link = SCAN_NEW(parser->scan, struct c_member);
            **link = (struct c_member){.name = declared.name,
                                       .type = declared.name || may_be_anonymous ? declared.type
                                                                                 : &unknown_c_type,
                                       .attributes = declared.attributes};
            link = &(*link)->next;
        } while (parser_accept(parser, ","));
        /* Clang lets the last member go without its semicolon. */
        if (!parser_sees(parser, "}"))
            parser_expect(parser, ";");
    }
    return first;
}

static const struct c_type *parse_record(struct c_parser *parser, enum c_type_kind kind)
{
    struct c_attributes attributes = {0};

    parse_attributes(parser, &attributes);

    struct token_text *tag = parser_accept_name(parser);
    struct c_type *type = tag ? tag->now.tag : NULL;
    bool has_body = parser_accept(parser, "{");

    if (!type || (has_body && type->kind != C_UNKNOWN)) {
        type = SCAN_NEW(parser->scan, struct c_type);
        if (tag) {
            parser_bind(parser, (struct name_binding){.name = tag, .is_tag = true});
            tag->now.tag = type;
        }
    }
    if (has_body) {
        /* The type stays unknown until it is whole, so that it cannot contain itself. */
        struct c_type whole = {.kind = kind, .members = parse_members(parser)};

        parse_attributes(parser, &attributes);
        for (struct c_member *member = whole.members; member; member = member->next)
            if (type_innermost(member->type)->kind == C_UNKNOWN)
                member->type = &unknown_c_type;
        type_lay_out(parser->scan, &whole, attributes);
        if (!parser->has_failed && type->kind == C_UNKNOWN)
            *type = whole;
    }
    return type;
}

static const struct c_type *parse_enumeration(struct c_parser *parser)
{
    struct c_attributes attributes = {0};
    struct name_binding constant = {.type = &unknown_c_type, .is_constant = true};

    parse_attributes(parser, &attributes);
    parser_accept_name(parser);

    bool has_body = parser_accept(parser, "{");

    for (; has_body && (constant.name = parser_accept_name(parser)); constant.number++) {
        if (parser_accept(parser, "="))
            constant.is_constant = parse_constant(parser, &constant.number);
        parser_bind(parser, constant);
        parser_accept(parser, ",");
    }
    if (has_body) {
        parser_expect(parser, "}");
        parse_attributes(parser, &attributes);
    }
    /* A packed enumeration is smaller than an int, and its tag is not remembered. */
    parser->scan->changes_packing |= attributes.is_packed;
    return attributes.is_packed
               ? &unknown_c_type
               : type_of_element(parser->scan, element_named("int", strlen("int")));
}

/* The words of a type such as "unsigned long int". */
struct integer_words {
    unsigned count, longs;
    bool is_unsigned, is_char, is_short;
};

static void add_integer_word(struct integer_words *words, const struct token_text *word)
{
    words->count++;
    words->longs += spelled(word, "long");
    words->is_unsigned |= spelled(word, "unsigned");
    words->is_char |= spelled(word, "char");
    words->is_short |= spelled(word, "short");
}

static const struct c_type *integer_type(struct source_scan *scan, struct integer_words words)
{
    enum scalar_type scalar = words.is_char    ? (words.is_unsigned ? SCALAR_U8 : SCALAR_I8)
                              : words.is_short ? (words.is_unsigned ? SCALAR_U16 : SCALAR_I16)
                              : words.longs    ? (words.is_unsigned ? SCALAR_U64 : SCALAR_I64)
                                               : (words.is_unsigned ? SCALAR_U32 : SCALAR_I32);

    /* Compilers disagree about the size of `long long`. */
    return words.longs > 1
               ? &unknown_c_type
               : type_of_element(scan, (struct element){.scalar = scalar, .lanes = 1, .stride = 1});
}

struct c_specifiers parse_specifiers(struct c_parser *parser)
{
    struct c_specifiers specifiers = {0};
    struct integer_words integer = {0};

    for (bool goes_on = parser_descend(parser); goes_on;) {
        parse_attributes(parser, &specifiers.attributes);

        struct token_text *word = parser_peek(parser, 0);
        enum c_keyword keyword = keyword_of(word);

        if (keyword == KEYWORD_NONE &&
            (specifiers.type || integer.count || !(specifiers.type = type_named(parser, word))))
            break;
        parser->at++;
        specifiers.is_typedef |= keyword == KEYWORD_TYPEDEF;
        specifiers.is_kernel |= keyword == KEYWORD_KERNEL;
        specifiers.is_local |= spelled(word, "local") || spelled(word, "__local");
        specifiers.is_static |= keyword == KEYWORD_STATIC;
        if (keyword == KEYWORD_INTEGER)
            add_integer_word(&integer, word);
        else if (keyword == KEYWORD_RECORD)
            specifiers.type = parse_record(parser, spelled(word, "union") ? C_UNION : C_STRUCT);
        else if (keyword == KEYWORD_ENUM)
            specifiers.type = parse_enumeration(parser);
    }
    parser->depth--;
    if (integer.count)
        specifiers.type = integer_type(parser->scan, integer);
    if (!specifiers.type) {
        parser->has_failed = true;
        specifiers.type = &unknown_c_type;
    }
    return specifiers;
}

static struct c_parameter *parse_parameters(struct c_parser *parser)
{
    struct c_parameter *first = NULL, **link = &first;

    if (parser_sees(parser, "void") && spelled(parser_peek(parser, 1), ")"))
        parser->at++;
    if (parser_accept(parser, ")"))
        return NULL;
    do {
        if (parser_accept(parser, "..."))
            break;

        struct c_specifiers specifiers = parse_specifiers(parser);
        struct c_declarator declared = parse_declarator(parser, &specifiers);

        *link = SCAN_NEW(parser->scan, struct c_parameter);
        (*link)->name = declared.name;
        (*link)->is_local = specifiers.is_local;
        (*link)->type = declared.type->kind == C_ARRAY
                            ? type_pointer_to(parser->scan, declared.type->target)
                            : declared.type;
        link = &(*link)->next;
    } while (parser_accept(parser, ","));
    parser_expect(parser, ")");
    return first;
}

static const struct c_type *parse_dimensions(struct c_parser *parser, const struct c_type *type)
{
    uint64_t count = 0;

    if (!parser_accept(parser, "["))
        return type;
    while (keyword_of(parser_peek(parser, 0)) == KEYWORD_QUALIFIER)
        parser->at++;
    if (!parser_sees(parser, "]") && !parse_constant(parser, &count))
        count = 0;
    parser_expect(parser, "]");
    if (parser_descend(parser))
        type = type_array_of(parser->scan, parse_dimensions(parser, type), count);
    parser->depth--;
    return type;
}

static void parse_pointers(struct c_parser *parser, struct c_declarator *declared)
{
    for (;; parser->at++) {
        parse_attributes(parser, &declared->attributes);
        if (parser_sees(parser, "*"))
            declared->type = type_pointer_to(parser->scan, declared->type);
        else if (keyword_of(parser_peek(parser, 0)) != KEYWORD_QUALIFIER)
            return;
    }
}

static void parse_derivations(struct c_parser *parser, struct c_declarator *declared)
{
    parse_pointers(parser, declared);
    if (parser_sees(parser, "(")) {
        /* In "float (*a)[3]", what follows the parentheses applies first. */
        size_t inner = parser->at + 1;

        parser_skip_brackets(parser);
        declared->type = parse_dimensions(parser, declared->type);

        size_t end = parser->at;

        parser->at = inner;
        if (parser_descend(parser))
            parse_derivations(parser, declared);
        parser->depth--;
        parser_expect(parser, ")");
        parser->at = end;
        return;
    }
    declared->name = parser_accept_name(parser);
    if (!parser_accept(parser, "(")) {
        declared->type = parse_dimensions(parser, declared->type);
        return;
    }
    declared->is_function = true;
    if (parser_descend(parser))
        declared->parameters = parse_parameters(parser);
    parser->depth--;
}

struct c_declarator parse_declarator(struct c_parser *parser, const struct c_specifiers *specifiers)
{
    struct c_declarator declared = {.type = specifiers->type, .attributes = specifiers->attributes};

    parse_derivations(parser, &declared);
    parse_attributes(parser, &declared.attributes);
    if (declared.attributes.is_obscure || declared.is_function)
        declared.type = &unknown_c_type;
    return declared;
}

const struct c_type *parse_type_name(struct c_parser *parser)
{
    struct c_specifiers specifiers = parse_specifiers(parser);

    return parse_declarator(parser, &specifiers).type;
}
