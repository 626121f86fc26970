// SPDX-License-Identifier: MIT
#include "unit.h"

#include "shared/code/source/typedefs.h"

#include <stdlib.h>

static void expect(const char *source, const char *options, const char *element)
{
    struct typedefs typedefs = {0};

    typedefs_scan(&typedefs, source, options);
    assert_string_equal(typedefs_resolve(&typedefs, "t"), element);
    free(typedefs.list);
}

TEST(plain_typedefs_resolve)
{
    expect("typedef float t;", "", "float");
    expect("\xef\xbb\xbftypedef\r\nconst unsigned /* ; */ int t;\r\n", "", "unsigned int");
    expect("typedef half4 a; typedef a b; typedef b t;", "", "half4");
    expect("#define T \\\n double\ntypedef T t;", "", "double");
    expect("typedef T t;", "-cl-mad-enable -D T=long", "long");
    expect("typedef T t;", "-DT=\"unsigned char\"", "unsigned char");
    expect("// typedef int t;\nconstant char s[] = \"typedef int t;\"; typedef short t;", "",
           "short");
    expect("void f(void) { typedef int t; } typedef float t;", "", "float");
}

TEST(other_declarations_do_not)
{
    expect("typedef struct { float x; } t;", "", "");
    expect("typedef float t[4];", "", "");
    expect("typedef global float *t;", "", "");
    expect("typedef ushort bf16_t; typedef bf16 t;", "", "");
    expect("#define V(x) x##4\ntypedef V(float) t;", "", "");
    expect("typedef float __attribute__((ext_vector_type(4))) t;", "", "");
}

TEST(conditions_are_followed)
{
    const char *source = "#ifndef BITS\n#define BITS 32\n#endif\n"
                         "#if BITS == 16\ntypedef half t;\n"
                         "#elif (BITS == 32 || BITS == 3232) && !defined(WIDE)\ntypedef float t;\n"
                         "#else\ntypedef double t;\n#endif\n";

    expect(source, "", "float");
    expect(source, "-DBITS=16", "half");
    expect(source, "-DWIDE", "double");
    expect("#define A\n#undef A\n#ifdef A\ntypedef int t;\n#else\ntypedef long t;\n#endif", "",
           "long");
    expect("#if 0 && __X__\ntypedef int t;\n#else\ntypedef long t;\n#endif", "", "long");
    expect("#ifndef _H\n#define _H\n#define T int\n#endif\ntypedef T t;", "", "int");
}

TEST(what_only_the_compiler_knows_is_left_open)
{
    expect("#ifdef FLT_MAX\ntypedef double t;\n#else\ntypedef float t;\n#endif", "", "");
    expect("#if -1 < 0u\ntypedef int t;\n#else\ntypedef float t;\n#endif", "", "");
    expect("#ifdef cl_khr_fp64\ntypedef double t;\n#else\ntypedef float t;\n#endif", "", "");
    expect("#include \"a.h\"\n#if WIDE\ntypedef double t;\n#else\ntypedef float t;\n#endif", "",
           "");
    expect("#if __X__\n#define T int\n#else\n#define T long\n#endif\ntypedef T t;", "", "");
    expect("#define N 1 + 1\n#if N * 2 == 4\ntypedef int t;\n#else\ntypedef long t;\n#endif", "",
           "");
    expect("#ifdef cl_khr_fp64\ntypedef int t;\n#else\ntypedef int t;\n#endif", "", "int");
}

TEST(any_soup_of_tokens_leaves_an_earlier_typedef_alone)
{
    static const char *const words[] = {
        "\n#if ",
        "\n#elif ",
        "\n#else\n",
        "\n#endif\n",
        "\n#define a ",
        "\n#define b a a ",
        "a ",
        "b ",
        "typedef ",
        "int ",
        ";",
        "(",
        ")",
        "{",
        "}",
        "defined ",
        "1 ",
        "0 ",
        "/",
        "%",
        "-",
        "*",
        "||",
        "\"",
        "/*",
        "\\",
    };

    for (int round = 0; round < 3000; round++) {
        char source[2048] = "typedef float t;", *end = source + strlen(source);

        for (uint64_t n = random_below(60); n > 0; n--)
            end = stpcpy(end, words[random_below(COUNT_OF(words))]);
        expect(source, "-Da=b -D", "float");
    }
}

RUN(cmocka_unit_test(plain_typedefs_resolve), cmocka_unit_test(other_declarations_do_not),
    cmocka_unit_test(conditions_are_followed),
    cmocka_unit_test(what_only_the_compiler_knows_is_left_open),
    cmocka_unit_test(any_soup_of_tokens_leaves_an_earlier_typedef_alone))
