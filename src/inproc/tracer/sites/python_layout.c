// SPDX-License-Identifier: MIT
#include "inproc/tracer/sites/python_layout.h"

#include "shared/base/affix.h"
#include "shared/base/list.h"

/* From 3.13, _PyRuntime begins with a table of offsets for debuggers. */
#define FIRST_WITH_TABLE 13
#define TABLE_COOKIE "xdebugpy"
#define TABLE_FREE_THREADED 16

/* Where there is a table, `at` holds the places in it. */
// clang-format off
static const struct python_layout layouts[] = {
    {.minor = 10, .thread_c_frame = 48, .c_frame_previous = 8, .string_extra_bytes = 24,
     .at = {[RUNTIME_FINALIZER] = 16, [THREAD_FRAME] = 24, [FRAME_PREVIOUS] = 24, [FRAME_CODE] = 32,
            [FRAME_INSTRUCTION] = 96, [CODE_FILE] = 104, [CODE_NAME] = 112, [CODE_LINES] = 120,
            [CODE_FIRST_LINE] = 40, [STRING_ASCII_DATA] = 48}},
    {.minor = 11, .thread_c_frame = 56, .c_frame_previous = 16, .string_extra_bytes = 24,
     .at = {[RUNTIME_FINALIZER] = 24, [THREAD_FRAME] = 8, [FRAME_PREVIOUS] = 48, [FRAME_CODE] = 32,
            [FRAME_INSTRUCTION] = 56, [FRAME_ENTRY_MARK] = 68, [CODE_FILE] = 112, [CODE_NAME] = 120,
            [CODE_LINES] = 136, [CODE_FIRST_LINE] = 72, [CODE_INSTRUCTIONS] = 184, [STRING_ASCII_DATA] = 48}},
    {.minor = 12, .thread_c_frame = 56, .c_frame_previous = 8, .string_extra_bytes = 16,
     .at = {[RUNTIME_FINALIZER] = 24, [THREAD_FRAME] = 0, [FRAME_PREVIOUS] = 8, [FRAME_CODE] = 0,
            [FRAME_INSTRUCTION] = 56, [FRAME_ENTRY_MARK] = 70, [CODE_FILE] = 112, [CODE_NAME] = 120,
            [CODE_LINES] = 136, [CODE_FIRST_LINE] = 68, [CODE_INSTRUCTIONS] = 192, [STRING_ASCII_DATA] = 40}},
    {.minor = 13, .string_extra_bytes = 16,
     .at = {[RUNTIME_FINALIZER] = 32, [THREAD_FRAME] = 184, [FRAME_PREVIOUS] = 232, [FRAME_CODE] = 240,
            [FRAME_INSTRUCTION] = 248, [FRAME_ENTRY_MARK] = 264, [CODE_FILE] = 280, [CODE_NAME] = 288,
            [CODE_LINES] = 304, [CODE_FIRST_LINE] = 312, [CODE_INSTRUCTIONS] = 344, [STRING_ASCII_DATA] = 560}},
    {.minor = 14, .string_extra_bytes = 16,
     .at = {[RUNTIME_FINALIZER] = 32, [THREAD_FRAME] = 208, [FRAME_PREVIOUS] = 256, [FRAME_CODE] = 264,
            [FRAME_INSTRUCTION] = 272, [FRAME_ENTRY_MARK] = 288, [CODE_FILE] = 320, [CODE_NAME] = 328,
            [CODE_LINES] = 344, [CODE_FIRST_LINE] = 352, [CODE_INSTRUCTIONS] = 384, [STRING_ASCII_DATA] = 640}},
};
// clang-format on

static uint64_t word_at(const void *base, size_t offset)
{
    return load_unsigned((const char *)base + offset, sizeof(uint64_t));
}

/* The layout changes until a version's first release, and in forks such as Pyston and Cinder. */
static bool parse_release(const char *version, uint64_t *minor)
{
    uint64_t micro;

    if (!starts_with(version, "3."))
        return false;
    version += strlen("3.");
    return take_number(&version, minor) && *version++ == '.' && take_number(&version, &micro) &&
           (starts_with(version, " ") || starts_with(version, "+ ")) && !strstr(version, "Pyston");
}

static bool read_table(struct python_layout *layout, const void *table)
{
    if (memcmp(table, TABLE_COOKIE, strlen(TABLE_COOKIE)) != 0 ||
        word_at(table, TABLE_FREE_THREADED))
        return false;
    for (size_t i = 0; i < PYTHON_OFFSETS; i++)
        layout->at[i] = (uint32_t)word_at(table, layout->at[i]);
    /* The last entry shows that the table itself is laid out as expected. */
    return layout->at[STRING_ASCII_DATA] == STRING_STATE + sizeof(uint64_t);
}

bool python_find_layout(struct python_layout *layout, const char *version, const void *runtime,
                        const void *type)
{
    uint64_t minor;

    /* A type's type is itself. That fails where objects have a larger header, as with
     * Py_TRACE_REFS. */
    if (!runtime || !type || !parse_release(version, &minor) ||
        word_at(type, OBJECT_TYPE) != (uintptr_t)type)
        return false;
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].minor == minor) {
            *layout = layouts[i];
            return minor < FIRST_WITH_TABLE || read_table(layout, runtime);
        }
    return false;
}
