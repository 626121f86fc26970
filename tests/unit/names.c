// SPDX-License-Identifier: MIT
/* Kernels' short names: what they keep, that each is one kernel's, and that each selects it. */
#include "unit.h"

#include "shared/base/short_name.h"
#include "shared/base/type_symbol.h"
#include "shared/settings/kernel_globs.h"
#include "tool/reader/names.h"
#include "util/alloc.h"
#include "util/string_map.h"

#include <stdlib.h>

#define PICK(list) (list)[random_below(COUNT_OF(list))]

static bool selects(const char *text, const char *whole)
{
    struct glob_list list = {.rest = text};

    return glob_list_next(&list) && kernel_matches(list.item, whole);
}

static void assert_tagged(const char *whole, const char *words)
{
    const char *shown = kernel_short_name(whole), *mark = strrchr(shown, '#');

    assert_non_null(mark);
    assert_int_equal(strlen(mark), 1 + TAG_LENGTH);

    char *start = xasprintf("%.*s", (int)(mark - shown), shown);

    assert_string_equal(start, words);
    assert_true(selects(shown, whole));
    assert_true(selects(whole, whole));
    free(start);
}

TEST(the_operation_and_its_type_are_kept)
{
    assert_tagged(
        "at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, "
        "std::array<char*, 3ul> >",
        "vectorized_elementwise_kernel<4,CUDAFunctor_add<float>>");
    assert_tagged(
        "at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl_nocast<"
        "at::native::exp_kernel_cuda(at::TensorIteratorBase&)::{lambda()#2}::operator()() "
        "const::{lambda(double)#1}>(at::TensorIteratorBase&)::{lambda(int)#1}>",
        "elementwise_kernel<128,2,exp<double>>");
    assert_string_equal(kernel_short_name("demo::scale<double>"), "demo::scale<double>");
    names_forget();
}

TEST(a_later_kernel_shows_where_it_differs)
{
    assert_tagged("library::detail::blocked_gemm<library::first::Tile<float>, library::Shape<64> >",
                  "blocked_gemm<Tile<float>,Shape<64>>");
    assert_tagged("library::detail::blocked_gemm<library::other::Tile<float>, library::Shape<64> >",
                  "blocked_gemm<other::Tile<float>,Shape<64>>");
    names_forget();
}

TEST(sycl)
{
    assert_string_equal(kernel_short_name("_ZTSZ4mainE5Saxpy"), "main::Saxpy");
    assert_true(selects("Saxpy", "_ZTSZ4mainE5Saxpy"));
    assert_string_equal(kernel_short_name("_ZTSZ4mainEUlN4sycl3_V12idILi1EEEE0_"),
                        "main::{lambda(sycl::_V1::id<1>)#2}");
    assert_tagged("_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE0_clES2_EUlNS0_2idILi1EEEE_",
                  "main::lambda2::lambda1");
    assert_tagged("_ZTSN4sycl3_V16detail19__pf_kernel_wrapperIZ4mainE3AddEE", "Add");
    assert_true(selects("Add", "_ZTSN4sycl3_V16detail19__pf_kernel_wrapperIZ4mainE3AddEE"));
    assert_string_equal(kernel_short_name("_ZTS"), "_ZTS");
    assert_string_equal(kernel_short_name("_ZTS4Fill"), "Fill");
    assert_tagged("Fill", "Fill");
    names_forget();
}

TEST(a_symbol_too_long_for_the_demangler)
{
    struct text symbol = {0}, expected = {0};
    bool is_whole;

    text_add(&symbol, "_ZTSN7library6KernelI");
    text_add(&expected, "library::Kernel<");
    for (int i = 10; i < 70; i++) {
        text_printf(&symbol, "NS_24a_long_policy_of_kind_%dILi%dEfEE", i, i);
        text_printf(&expected, "library::a_long_policy_of_kind_%d<%d, float>, ", i, i);
    }
    text_add(&symbol, "dEE");
    text_add(&expected, "double>");

    char *type = type_symbol_demangle(text_string(&symbol), &is_whole);

    assert_true(is_whole && symbol.length > 2000);
    assert_string_equal(type, text_string(&expected));
    free(type);

    /* Where aliases do not help either, the identifiers are left. */
    symbol.length = strlen("_ZTSN7library6KernelI");
    memset(text_extend(&symbol, 2000), 'i', 2000);
    text_add(&symbol, "4LastEE");
    assert_tagged(text_string(&symbol), "Kernel<Last>");
    text_free(&symbol);
    text_free(&expected);
    names_forget();
}

TEST(a_type_of_exponential_length_is_cut_off)
{
    struct text symbol = {0};
    bool is_whole;

    text_add(&symbol, "_ZTS1KI1PIiiE");
    for (const char *index = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *index; index++)
        text_printf(&symbol, "S0_IS%c_S%c_E", *index, *index);
    text_add(&symbol, "E");

    char *type = type_symbol_demangle(text_string(&symbol), &is_whole);

    assert_false(is_whole);
    assert_memory_equal(type, "K<P<int, int>, P<P<int, int>", 28);
    assert_in_range(strlen(type), 1000, 32768);
    free(type);
    text_free(&symbol);
}

TEST(a_message_gets_the_short_names)
{
    struct text out = {0};

    kernel_short_name("_ZTS1A");
    kernel_short_name("_ZTS1AIfE");
    text_add_with_kernels(&out, "1@_ZTS1AIfE, 2@_ZTS1A, 3@plain for _ZTS1A;");
    assert_string_equal(text_string(&out), "1@A<float>, 2@A, 3@plain for A;");
    text_free(&out);
    names_forget();
}

/* Few words, so that many names differ in only one. */
static void add_random_name(struct text *out)
{
    static const char *const scopes[] = {"",
                                         "at::native::", "at::cuda::", "(anonymous namespace)::"};
    static const char *const templates[] = {"kernel", "a_functor_with_quite_a_long_name", "核函数"};
    static const char *const leaves[] = {
        "float",  "unsigned long", "128", "char*", "(Mode)1", "f(int, long)::{lambda(float)#1}",
        "int [3]"};
    size_t depth = 0;

    do {
        for (; !depth || (depth < 5 && random_below(3) == 0); depth++)
            text_printf(out, "%s%s<", PICK(scopes), PICK(templates));
        text_add(out, PICK(leaves));
        for (; depth && random_below(2); depth--)
            text_add(out, " >");
        text_add(out, depth ? ", " : "");
    } while (depth);
}

TEST(each_name_is_one_kernels_and_selects_only_that)
{
    struct string_map owners = {0};
    struct text whole = {0};
    char *previous = xstrdup("none");

    for (int i = 0; i < 3000; i++) {
        whole.length = 0;
        add_random_name(&whole);

        const char *name = text_string(&whole), *shown = kernel_short_name(name);
        const char *owner = string_map_get(&owners, shown);

        if (owner)
            assert_string_equal(owner, name);
        else
            string_map_set(&owners, shown, xstrdup(name));
        assert_in_range(strlen(shown), 1, SHORT_NAME_MAX + 1 + TAG_LENGTH);
        assert_string_equal(selects(shown, name) ? shown : name, shown);
        assert_string_equal(selects(name, name) ? name : "", name);
        if (strcmp(shown, name) != 0 && strcmp(previous, name) != 0)
            assert_false(selects(shown, previous));
        free(previous);
        previous = xstrdup(name);
    }
    string_map_for_each (entry, &owners)
        assert_string_equal(kernel_short_name(entry->value), entry->key);
    string_map_free(&owners, free);
    text_free(&whole);
    free(previous);
    names_forget();
}

TEST(any_text_gets_a_name_of_its_own)
{
    static const char *const pieces[] = {
        "<", "<<<<<<<<<<<<", ">",  "(", ")", ",", "::",   "{lambda(", ")#2}", "#", "[",
        "a", "float",        "-1", "N", "E", "I", "3abc", "S_",       "99",   " ", "\xe6"};
    struct string_map owners = {0};
    struct text whole = {0};

    for (int i = 0; i < 3000; i++) {
        whole.length = 0;
        text_add(&whole, i % 3 ? "" : "_ZTS");
        for (uint64_t count = random_below(i % 50 ? 60 : 900); count; count--)
            text_add(&whole, PICK(pieces));

        const char *name = text_string(&whole), *shown = kernel_short_name(name);
        const char *owner = string_map_get(&owners, shown);

        if (owner)
            assert_string_equal(owner, name);
        else
            string_map_set(&owners, shown, xstrdup(name));
    }
    string_map_free(&owners, free);
    text_free(&whole);
    names_forget();
}

RUN(cmocka_unit_test(the_operation_and_its_type_are_kept),
    cmocka_unit_test(a_later_kernel_shows_where_it_differs), cmocka_unit_test(sycl),
    cmocka_unit_test(a_symbol_too_long_for_the_demangler),
    cmocka_unit_test(a_type_of_exponential_length_is_cut_off),
    cmocka_unit_test(a_message_gets_the_short_names),
    cmocka_unit_test(each_name_is_one_kernels_and_selects_only_that),
    cmocka_unit_test(any_text_gets_a_name_of_its_own))
