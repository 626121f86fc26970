// SPDX-License-Identifier: MIT
#include "unit.h"

#include "shared/code/kernels/facts.h"
#include "shared/code/kernels/scan.h"
#include "shared/events/parameters.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static char header[] = "#pragma once\ntypedef REAL real;\nstruct pair { real a, b; };\n";

/* The parameters of the kernel `k`, on the heap; or NULL. */
static char *facts_of(const char *source, const char *options)
{
    const struct given_header given = {.name = "a.h", .text = header};
    char *all = kernel_facts_read(&(struct compilation){
        .source = source, .options = options, .headers = &given, .header_count = 1});
    char *found = kernel_facts_find(all, "k");

    free(all);
    return found;
}

/* `expected` has a letter for each parameter, and '?' for an unknown access. */
static void expect_access(const char *source, const char *expected)
{
    char *facts = facts_of(source, ""), *rest = facts, letters[16] = "";

    for (size_t i = 0; rest && *rest; i++) {
        enum parameter_access access = parameters_take(&rest).access;

        letters[i] = (char)(access == ACCESS_UNKNOWN ? '?' : access);
    }
    if (strcmp(letters, expected) != 0)
        print_error("%s\n", source);
    assert_string_equal(letters, expected);
    free(facts);
}

static void expect_body(const char *before, const char *body, const char *expected)
{
    char source[8192];

    snprintf(source, sizeof source, "%s\nkernel void k(global int *a, global int *b) {\n%s\n}",
             before, body);
    expect_access(source, expected);
}

/* `expected` is the first parameter's "ELEMENT|CAST|LAYOUT". */
static void expect_type(const char *source, const char *options, const char *expected)
{
    char *facts = facts_of(source, options), *rest = facts, found[512];
    struct parameter_parts parts = parameters_take(&rest);

    snprintf(found, sizeof found, "%s|%s|%s", parts.element, parts.cast, parts.layout);
    assert_string_equal(found, expected);
    free(facts);
}

TEST(reads_and_writes_are_told_apart)
{
    expect_body("", "a[0] = b[1];", "wr");
    expect_body("", "*a++ += 1.5e-3f * *(b + 2);", "br");
    expect_body("", "a[b[0]]++;", "br");
    expect_body("", "if (a && a != b) (void)sizeof b[0];", "nn");
    expect_body("", "atomic_add(&a[1], 1); atom_inc(b); b[0] = 0;", "ab");
    expect_body("", "vstore4(vload4(0, b), 0, a + 4);", "wr");
    expect_body("", "local int l[4]; async_work_group_copy(l, a, 4, 0); (*b) = 1;", "rw");
    expect_body("", "switch (*a) { case 1: default: done: do b[0] = 1; while (0); }", "rw");
    expect_body("", "{ int a[2]; a[0] = 1; } for (int b = 0; b < 2; b++); *b = *a;", "rw");
    expect_access("kernel void k(read_only image2d_t a, write_only image2d_t b, int n) {"
                  "write_imagef(b, (int2)(0, n), read_imagef(a, (int2)(0)).xxyy); }",
                  "rw?");
    expect_access("typedef struct { float v[2]; int n; } s; kernel void k(global s *a, global s *b)"
                  "{ global float *p = a->v; p[1] = b[0].v[1] + (*b).n; }",
                  "wr");
}

TEST(aliases_and_callees_are_followed)
{
    expect_body("", "global int *p = 0, *q = 0; for (;;) { if (q) *q = *b; q = p; p = &a[1]; }",
                "wr");
    expect_body("", "(*a ? a : b)[0] = 1;", "bw");
    expect_body("int get(global int *p); void put(global int p[], int v) { p[0] = v; }\n"
                "int get(global int *p) { return *p; }",
                "put(a, get(b));", "wr");
    expect_body("void atomic_set(global int *p) { *p = 1; }", "atomic_set(a);", "wn");
    expect_body("#define AT(p, ...) p[__VA_ARGS__]\n#define JOIN(x, y) x##y\n#define a a",
                "JOIN(A, T)(a, 0, 1) JOIN(+, =) JOIN(, b)[0];", "br");
}

TEST(what_cannot_be_followed_is_unknown)
{
    expect_body("void other(global int *p);", "other(a); b[0] = 1;", "?w");
    expect_body("global int *same(global int *p) { return p; }", "*same(a) = *b;", "?r");
    expect_body("", "*(global int *)(size_t)a = *b;", "?r");
    expect_body("", "global int *both[] = {a}; *both[0] = *b;", "?r");
    expect_body("", "global int **p = &a; **p = *b;", "?r");
    expect_body("struct s { global int *p; };", "struct s s; s.p = a; *s.p = *b;", "?r");
    expect_body("global int *kept;", "kept = a; *b = 1;", "?w");
    expect_body("", "*(global int *)((vendor)&a[0]) = *b;", "??");
    expect_body("", "__asm__(\"st %0\" : \"=m\"(*a));", "??");
    expect_body("void odd(global int *p) { ({ *p = 1; }); }", "odd(a); *b = 1;", "?w");
    expect_body("", "global int *p = a; int x = *p; p = b; *p = x;", "??");
    expect_body("#include \"missing.h\"", "*a = 1;", "");
}

TEST(a_fact_holds_whatever_the_compiler_defines)
{
    expect_body(
        "#ifdef cl_khr_fp64\n#define TOUCH(p) *p = 1\n#else\n#define TOUCH(p) (void)*p\n#endif",
        "TOUCH(a); *b = 1;", "bw");
    expect_body("#if __X__ > 1\n#define P a\n#else\n#define P b\n#error no\n#endif", "*P = 1;",
                "wn");
    expect_type("#ifdef cl_khr_fp64\n#define T double\n#else\n#define T float\n#endif\n"
                "kernel void k(global char *p) { *(global T *)p = 1; }",
                "", "char||");
}

/* The ACCESS of `a`, in full. `i` is the global id, and `n` an argument. */
static void expect_habits(const char *before, const char *body, const char *expected)
{
    char source[2048];

    snprintf(source, sizeof source,
             "%s\nkernel void k(global int *a, global int *b, int n) {"
             "int i = get_global_id(0); %s\n}",
             before, body);

    char *facts = facts_of(source, ""), *access = strstr(facts, "|a|") + strlen("|a|");

    access[strcspn(access, "|;")] = '\0';
    if (strcmp(access, expected) != 0)
        print_error("%s\n", source);
    assert_string_equal(access, expected);
    free(facts);
}

TEST(a_read_before_the_first_store_is_noted)
{
    static const char *const bodies[][2] = {
        {"a[i] += b[i];", "bs!"},
        {"if (i >= n) return; a[i] = a[i] + 1;", "bs!"},
        {"for (int j = 0; j < n; j++) a[j]++;", "bs!o"},
        {"int row = i / n; global int *p = a + row; if (row < n) *p -= 1;", "bs!"},
        {"for (int j = 0; j < n; j++) if (!b[j]) continue; a[i] |= 1;", "bs!"},
        {"vstore4(vload4(i, a) * 2, i, a);", "bs!"},
        {"if (b[i] > 0) atomic_inc(a);", "asd"},
        {"int t = a[i]; if (t < 0) a[i] = 0;", "bs"},
        {"if (i < n && n > 3) a[i] += 1;", "buo"},
        {"if (!n) return; a[i] += 1;", "buo"},
        {"if (a) a[i] += 1;", "buo"},
        {"a[i] = n ? a[i] + 1 : 1;", "bp!o"},
        {"if (b[i]) a[i] += 1; else a[i] = 1;", "bpd"},
        {"switch (n) { case 0: *b = *a; break; case 1: *a = 1; }", "bpd"},
        {"for (int k = 0; k < n; k++) { for (int j = 0; j < k; j++) *b += a[j]; a[k] = 1; }",
         "bp!o"},
        {"a[i] = 0; for (int j = 0; j < n; j++) a[i] += b[j];", "b!o"},
        {"if (!i) atomic_xchg(a, 0); barrier(0); atomic_inc(a);", "a!"},
        {"if (n) a[i] = 1; else a[i] += 1;", "bo"},
        {"for (int j = 0; j < 4; j++) *b += a[j];", "r"},
        {"for (int j = i; j < n; j += 64) b[j] = a[j];", "r"},
        {"for (int j = 0; j < n; j++) *b += a[j];", "ro"},
        {"for (int j = 0; j < n; j++) *b += a[j]; *b += *a;", "r"},
        {"int last = n - 1; while (last--) *b += a[last];", "ro"},
        {"for (int j = 0; j < b[0]; j++) b[1] += a[j];", "rd"},
    };
    const char *helpers =
        "void add(global int *p) { *p += 1; } void clear(global int *p) { *p = 0; }"
        "void again(global int *p) { if (*p) again(p + 1); clear(p); }";

    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        expect_habits("", bodies[i][0], bodies[i][1]);
    expect_habits(helpers, "add(a + i); clear(a);", "bs!");
    expect_habits(helpers, "clear(a + i); add(&a[i]);", "b!");
    expect_habits(helpers, "if (n) add(a);", "buo");
    expect_habits(helpers, "again(a);", "bs!");
    expect_habits("", "\n#ifdef cl_khr_fp64\n*a = 0;\n#endif\n*a += 1;", "bp!");
}

/* Each body is run, in effect, with `n` zero and with `n` set. */
TEST(what_is_sure_holds_under_every_option)
{
    static const char *const uses[] = {"*b = a[i];", "a[i] = 1;", "a[i] += 1;"};
    static const char *const conditions[] = {"", "if (n)", "if (!n)"};

    for (int round = 0; round < 500; round++) {
        char source[512] = "kernel void k(global int *a, global int *b, int n) {", *rest;
        char *end = source + strlen(source);
        bool reads[2] = {0}, reads_first[2] = {0}, writes[2] = {0};

        for (uint64_t left = 1 + random_below(4); left > 0; left--) {
            size_t use = random_below(3), condition = random_below(3);

            end = stpcpy(stpcpy(end, conditions[condition]), uses[use]);
            for (size_t n = 0; n < 2; n++) {
                bool runs = condition == 0 || (condition == 1) == n;

                reads_first[n] |= runs && use != 1 && !writes[n];
                reads[n] |= runs && use != 1;
                writes[n] |= runs && use != 0;
            }
        }
        stpcpy(end, "}");

        char *facts = rest = facts_of(source, "");
        struct parameter_habits habits = parameters_take(&rest).habits;

        assert_true(habits.reads_if != READS_ANYWAY || reads[0] == reads[1]);
        assert_true(!habits.surely_writes || (writes[0] && writes[1]));
        for (size_t n = 0; n < 2; n++)
            assert_true(reads_first[n] ||
                        (habits.first_read != FIRST_READ_SURELY &&
                         (habits.first_read != FIRST_READ_IF_USED || !writes[n])));
        free(facts);
    }
}

TEST(casts_give_bytes_a_type)
{
    const char *source = "#define load(p) *(global const T *)(p)\n"
                         "kernel void k(global const uchar *p, global float *q) { *q = USE; }";

    expect_type(source, "-D T=float -D USE=load(p+4)", "uchar|float|");
    expect_type(source, "-D T=short4 -DUSE=(load(&p[8])).x", "uchar|short|");
    expect_type(source, "-DUSE=\"vload_half(0, (global half *)p)\"", "uchar|half|");
    expect_type(source, "-DUSE=p[1]", "uchar|bytes|");
    expect_type(source, "-DT=float -DUSE=p[1]+load(p)", "uchar||");
    expect_type(source, "-DT=float -DUSE=unseen(p)+load(p)", "uchar||");
    expect_type("struct s { int n; float x; }; kernel void k(global void *p)"
                "{ global float *x = &((global struct s *)p)->x; *x = 1; }",
                "", "|struct|8,n:0:int:1,x:4:float:1");
}

static struct stores stores_of(const char *type, const char *body)
{
    char source[8192];

    snprintf(source, sizeof source,
             "float twice(float v) { return v + v; } float unseen(float v);\n"
             "kernel void k(global %s *out, global const float *in, float s, int n) {\n%s\n}",
             type, body);

    char *facts = facts_of(source, ""), *rest = facts;
    struct stores stores = parameters_take(&rest).stores;

    free(facts);
    return stores;
}

/* Of the traits `among`, those that `expected` has. */
static void expect_traits(const char *type, const char *body, unsigned among, unsigned expected)
{
    unsigned traits = stores_of(type, body).traits & (among | STORES_KNOWN);

    if (traits != (expected | STORES_KNOWN))
        print_error("%s\n", body);
    assert_int_equal(traits, expected | STORES_KNOWN);
}

TEST(floats_are_seen_behind_integers)
{
    const unsigned formats = STORES_REALS | STORES_INTEGER;

    expect_traits("uint", "uint u = as_uint(*in); *out = n ? u : 0;", formats, STORES_FLOAT);
    expect_traits("long", "*out = as_long((double)s);", formats, STORES_DOUBLE);
    expect_traits("int", "float f = s; *out = *(int *)&f;", formats, STORES_FLOAT);
    expect_traits("int", "vstore_half(s, 0, (global half *)out);", formats, STORES_HALF);
    expect_traits("uint",
                  "union { uint u; float f; } a, b; do { a.u = *out; b.f = a.f + s; }"
                  "while (atomic_cmpxchg(out, a.u, b.u) != a.u);",
                  formats, STORES_FLOAT);
    expect_traits("int", "atomic_max(out, as_int(s)); out[1] = -1;", formats,
                  STORES_FLOAT | STORES_INTEGER);
    expect_traits("int",
                  "out[0] = s; out[1] = convert_int(*in); out[2] = as_int(s) >> 23;"
                  "out[3] = s < 1; atomic_add(out, as_int(s));",
                  formats, STORES_INTEGER);
    expect_traits("int", "struct { float v; int i; } best = {s, 1}; *out = best.i;", formats,
                  STORES_INTEGER);
    expect_traits("uint", "union { uint u; float f; } a; a.u = n; s = a.f; *out = a.u;", formats,
                  STORES_INTEGER);
}

TEST(integers_are_seen_behind_floats)
{
    const unsigned formats = STORES_REALS | STORES_INTEGER | STORES_PACKED;

    expect_traits("float", "*(global int *)out = -n;", formats, STORES_INTEGER);
    expect_traits("float2", "*out = (float2)(s, as_float(-1));", formats,
                  STORES_FLOAT | STORES_PACKED);
    expect_traits("float", "union { int i; float f; } a; a.i = n; *out = a.f;", formats,
                  STORES_FLOAT | STORES_PACKED);
    expect_traits("float", "out[0] = n; out[1] = as_float(n) * s; out[2] = as_float(as_int(s));",
                  formats, STORES_FLOAT);
}

TEST(an_integer_counts_as_the_greatest_of_its_type)
{
    assert_int_equal(stores_of("float", "*out = s * n * n;").exponent, 64);
    assert_int_equal(stores_of("float", "*out = s * *(global const uchar *)in;").exponent, 8);
    assert_int_equal(stores_of("float", "*out = s * (n + 1);").exponent, 64);
    assert_int_equal(stores_of("float", "*out = s * -9;").exponent, 4);
}

TEST(the_ways_to_an_infinity_are_known)
{
    const unsigned meant = STORES_ARGUMENT | STORES_INFINITY | STORES_MINUS_INFINITY;
    const unsigned made = STORES_COMPUTED | STORES_UNBOUNDED;

    expect_traits("float", "*out = n ? s : -INFINITY;", meant | made,
                  STORES_ARGUMENT | STORES_MINUS_INFINITY);
    expect_traits("float", "*out = clamp(*in * 2, -INFINITY, s) + *in / s;", meant | made,
                  STORES_COMPUTED);
    expect_traits("float", "float m = s; while (n--) m = fmax(m, in[n]); *out = m;", meant | made,
                  STORES_ARGUMENT);
    expect_traits("float",
                  "float v = 0; while (n--) v = mad(in[n], s, v); v *= s; *out = twice(v);", made,
                  STORES_COMPUTED);
    expect_traits("float", "float v = s; while (n--) v *= 1.5f; *out = v;", made, made);
    expect_traits("float", "while (n--) *out *= s;", made, made);
    expect_traits("float", "local float l[4]; l[n] = exp(s); *out = l[0];", made, made);
    expect_traits("float", "float l[4], *p = l; *p = 1; *out = l[0];", made, made);
    expect_traits("float", "*out = sqrt(*in);", made, STORES_COMPUTED);
    expect_traits("float", "*out = 1 / *in;", made, made);
    expect_traits("float", "*out = s / 1e-30f;", made, made);
    expect_traits("float", "*out = unseen(s);", made, made);
}

/* A random polynomial, built up in variables, has the degree and the constants that it was given.
 */
TEST(a_polynomial_is_bounded_by_its_terms)
{
    for (int round = 0; round < 300; round++) {
        char body[1024] = "float v0 = *in, v1 = s, v2 = 500.f;", *end = body + strlen(body);
        unsigned degrees[8] = {1, 1, 0}, exponents[8] = {0, 0, 10};

        for (unsigned i = 3; i < 8; i++) {
            unsigned a = (unsigned)random_below(i), b = (unsigned)random_below(i);
            char symbol = "+-*"[random_below(3)];

            end += random_below(2)
                       ? sprintf(end, "float v%u = v%u %c v%u;", i, a, symbol, b)
                       : sprintf(end, "float v%u = v%u; v%u %c= v%u;", i, a, i, symbol, b);
            degrees[i] =
                symbol == '*' ? degrees[a] + degrees[b] : (unsigned)max_u64(degrees[a], degrees[b]);
            exponents[i] = symbol == '*' ? exponents[a] + exponents[b]
                                         : (unsigned)max_u64(exponents[a], exponents[b]);
        }
        stpcpy(end, "*out = v7;");

        struct stores stores = stores_of("float", body);

        assert_false(stores.traits & STORES_UNBOUNDED);
        assert_int_equal(stores.degree, degrees[7]);
        assert_int_equal(stores.exponent, exponents[7]);
    }
}

static void expect_layout(const char *types, const char *expected)
{
    char source[1024], parts[512];

    snprintf(source, sizeof source, "%s\nkernel void k(global t *p) {}", types);
    snprintf(parts, sizeof parts, "||%s", expected);
    expect_type(source, "-DREAL=double", parts);
}

TEST(structs_are_laid_out)
{
    expect_layout("typedef struct { char c; float3 v; short s[2][3]; } t;",
                  "48,c:0:char:1,v:16:float3:1,s:32:short:6");
    expect_layout(
        "#include \"a.h\"\n#include <a.h>\nenum { N = 1 << 1 };"
        "typedef struct { int n; struct pair p[N]; } t;",
        "40,n:0:int:1,p[0].a:8:double:1,p[0].b:16:double:1,p[1].a:24:double:1,p[1].b:32:double:1");
    expect_layout("typedef struct __attribute__((packed)) { char c; int n; } t;",
                  "5,c:0:char:1,n:1:int:1");
    expect_layout("typedef struct { char c; int n __attribute__((aligned(16))); } t;",
                  "32,c:0:char:1,n:16:int:1");
    expect_layout("typedef union { struct { float x, y; }; float v[2]; } t;",
                  "8,x:0:float:1,y:4:float:1");
    expect_layout("typedef struct { union { int n; float x; } u; } t;", "4");
    expect_layout("typedef struct { struct { int a, b; } many[9999]; } t;", "79992");
    expect_layout("typedef struct { size_t n; } t;", "");
    expect_layout("#pragma pack(1)\ntypedef struct { char c; int n; } t;", "");
    expect_layout("typedef struct s { struct s inner[2]; } t;", "");
    expect_type("#include \"a.h\"\nkernel void k(global const real (*const a)[3]) {}",
                "-DREAL=half", "half||");
}

TEST(padding_is_what_no_member_covers)
{
    char text[] = "w|t *||p|r||32,c:0:char:1,v:16:float3:1;w|t *||q|||8,a:4:int:2;";
    struct parameter *parameters = malloc(parameters_size(text));

    parameters_parse(text, parameters);
    for (uint64_t offset = 0; offset < 64; offset++)
        assert_int_equal(layout_is_padding(&parameters[0].layout, offset),
                         offset % 32 >= 28 || (offset % 32 >= 1 && offset % 32 < 16));
    assert_int_equal(parameters[1].layout.size, 0);
    free(parameters);
}

/* Each statement uses one parameter in a known way, through a random chain of disguises. */
TEST(the_access_is_that_of_the_statements)
{
    static const char *const disguises[][2] = {
        {"(", " + 1)"}, {"(&", "[2])"}, {"(2 + ", ")"},    {"((global int *)(global char *)", ")"},
        {"SAME(", ")"}, {"(0, ", ")"},  {"(1 ? ", " : 0)"}};
    static const char *const uses[][2] = {
        {"(void)*", ";"}, {"get(", ");"}, {"{ global int *p = ", "; if (p[0]); }"},
        {"*", " = 1;"},   {"put(", ");"}, {"vstore2(0, 0, ", ");"}};

    for (int round = 0; round < 500; round++) {
        char body[4096] = "", *end = body;
        unsigned used[2] = {0};

        for (uint64_t n = random_below(5); n > 0; n--) {
            uint64_t which = random_below(2), use = random_below(COUNT_OF(uses)), chain[4];

            end = stpcpy(end, uses[use][0]);
            for (size_t i = 0; i < COUNT_OF(chain); i++)
                end = stpcpy(end, disguises[chain[i] = random_below(COUNT_OF(disguises))][0]);
            end = stpcpy(end, which ? "b" : "a");
            for (size_t i = COUNT_OF(chain); i-- > 0;)
                end = stpcpy(end, disguises[chain[i]][1]);
            end = stpcpy(end, uses[use][1]);
            used[which] |= use < 3 ? 1 : 2;
        }
        expect_body("#define SAME(p) p\nint get(global int *p) { return *p; }\nvoid put(global int "
                    "*p) { *p = 1; }",
                    body, (char[]){"nrwb"[used[0]], "nrwb"[used[1]], '\0'});
    }
}

TEST(no_soup_of_tokens_hides_a_write)
{
    static const char *const words[] = {"\n#if ",
                                        "\n#else\n",
                                        "\n#endif\n",
                                        "\n#define m(x) ",
                                        "\n#define n n n ",
                                        "m",
                                        "n ",
                                        "x ",
                                        "##",
                                        "#",
                                        "b ",
                                        "typedef ",
                                        "struct ",
                                        "union ",
                                        "enum ",
                                        "int ",
                                        ";",
                                        "(",
                                        ")",
                                        "{",
                                        "}",
                                        "[",
                                        "]",
                                        "*",
                                        "&",
                                        "=",
                                        ",",
                                        "?",
                                        ":",
                                        "->",
                                        "1 ",
                                        "defined ",
                                        "__X__ ",
                                        "sizeof ",
                                        "__attribute__((aligned(",
                                        "\"",
                                        "\\",
                                        "..."};

    for (int round = 0; round < 3000; round++) {
        char source[4096] = "kernel void k(global int *a, global int *b) { *a = 1;";
        char *end = source + strlen(source);

        for (uint64_t n = random_below(40); n > 0; n--)
            end = stpcpy(end, words[random_below(COUNT_OF(words))]);
        stpcpy(end, "\n}");

        char *facts = facts_of(source, ""), *rest = facts;
        enum parameter_access access = parameters_take(&rest).access;

        assert_true(access == ACCESS_WRITE || access == ACCESS_UNKNOWN);
        free(facts);
    }
}

TEST(work_and_depth_are_bounded)
{
    char before[2048] = "#define m0 ;\n", *end = before + strlen(before), body[4096] = "";

    for (int i = 1; i <= 40; i++)
        end += sprintf(end, "#define m%d m%d m%d\n", i, i - 1, i - 1);
    expect_body(before, "m40", "");
    memset(body, '(', 16);
    stpcpy(body + 16, "*a))))))))))))))));");
    expect_body("", body, "rn");
    memset(body, '(', 2000);
    memset(stpcpy(body + 2000, "*a"), ')', 2000);
    expect_body("", body, "??");
}

#define STACK_BYTES (512 << 10)
#define PAINT 0xa5

struct deep_job {
    const char *source;
    const char *top; /* of the stack, as the job found it */
};

static void *read_facts(void *argument)
{
    struct deep_job *job = argument;

    job->top = __builtin_frame_address(0);
    free(facts_of(job->source, ""));
    return NULL;
}

/* How many bytes of its thread's stack the reading of the source takes. */
static __attribute__((no_sanitize_address)) size_t stack_needed(const char *source)
{
    char *stack = aligned_alloc(4096, STACK_BYTES), *low = stack;
    struct deep_job job = {.source = source};
    pthread_attr_t attributes;
    pthread_t thread;

    memset(stack, PAINT, STACK_BYTES);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_BYTES);
    assert_int_equal(pthread_create(&thread, &attributes, read_facts, &job), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    while (*low == (char)PAINT)
        low++;

    size_t needed = (size_t)(job.top - low);

    free(stack);
    return needed;
}

TEST(no_nesting_needs_a_large_stack)
{
    /* The start, what opens a level, the middle, what closes a level, and the end. */
    static const char *const shapes[][5] = {
        {"void f() { ", "(", "1", ")", "; }"},
        {"void f() { ", "f(", "1", ")", "; }"},
        {"void f() { ", "a[", "1", "]", "; }"},
        {"void f() { ", "(int)", "1", "", "; }"},
        {"void f() { ", "(int){", "1", "}", "; }"},
        {"void f() { ", "1||1&&1|1^1&1==1<1<<1+1*(", "1", ")", "; }"},
        {"void f() { ", "1 ? ", "1", " : 1", "; }"},
        {"void f() { ", "a = ", "1", "", "; }"},
        {"void f() { ", "sizeof(int[", "1", "])", "; }"},
        {"void f() { ", "for (;;) if (1) {", "", "}", " }"},
        {"", "struct { ", "int a;", "} a;", ""},
        {"", "enum { a = sizeof(", "int", ") }", ";"},
        {"int ", "__attribute__((aligned((int ", "", ")1)))", ";"},
        {"int ", "f(int ", "a", ")", ";"},
        {"int ", "(*", "a", ")[1]", ";"},
        {"#define m(x) x\n", "m(", "1", ")", ""},
        {"#if ", "1||1&&1|1&1==1<1+1*(", "1", ")", "\n#endif"},
        {"#define m(x) x\n#if ", "m(", "1", ")", "\n#endif"},
        {"#define a a\n#include ", "a ", "", "", ""},
    };
    static char source[32768];

    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        char *end = stpcpy(source, shapes[i][0]);

        for (int level = 0; level < 300; level++)
            end = stpcpy(end, shapes[i][1]);
        end = stpcpy(end, shapes[i][2]);
        for (int level = 0; level < 300; level++)
            end = stpcpy(end, shapes[i][3]);
        stpcpy(end, shapes[i][4]);
        assert_in_range(stack_needed(source), 1, SCAN_MAX_STACK + SCAN_MAX_STACK / 5);
    }
}

RUN(cmocka_unit_test(no_nesting_needs_a_large_stack),
    cmocka_unit_test(floats_are_seen_behind_integers),
    cmocka_unit_test(integers_are_seen_behind_floats),
    cmocka_unit_test(an_integer_counts_as_the_greatest_of_its_type),
    cmocka_unit_test(the_ways_to_an_infinity_are_known),
    cmocka_unit_test(a_polynomial_is_bounded_by_its_terms),
    cmocka_unit_test(reads_and_writes_are_told_apart),
    cmocka_unit_test(aliases_and_callees_are_followed),
    cmocka_unit_test(what_cannot_be_followed_is_unknown),
    cmocka_unit_test(a_fact_holds_whatever_the_compiler_defines),
    cmocka_unit_test(a_read_before_the_first_store_is_noted),
    cmocka_unit_test(what_is_sure_holds_under_every_option),
    cmocka_unit_test(casts_give_bytes_a_type), cmocka_unit_test(structs_are_laid_out),
    cmocka_unit_test(padding_is_what_no_member_covers),
    cmocka_unit_test(the_access_is_that_of_the_statements),
    cmocka_unit_test(no_soup_of_tokens_hides_a_write), cmocka_unit_test(work_and_depth_are_bounded))
