/* Utgard's texts: our own cases, and real boards' samples where those lie beside the repository. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/utgard/parse.h"
#include "common/text.h"
#include "tests/unit/support/rig.h"
#include "tests/unit/support/samples.h"

#define HEADER "  Name (:bytes)  pid  mali_mem  max_mali_mem  external_mem  ump_mem  dma_mem"
#define NUMBERS "  77          4294963200  4294963200       4000000000       4000000000  5  "
#define TOTALS "Mali mem usage: 4294963200\nMali mem limit: 4294967295\n"

static void check_one_session(const char *text)
{
    struct utgard_memory memory;

    assert_int_equal(utgard_parse_memory(text, &memory), 0);
    assert_int_equal(memory.total_bytes, 4294963200);
    assert_int_equal(memory.count, 1);
    assert_int_equal(memory.sessions[0].pid, 77);
    assert_int_equal(memory.sessions[0].own_bytes, 4294963200);
    assert_int_equal(memory.sessions[0].imported_bytes, 8000000005);
}

static void no_name_misleads_or_reaches_a_capture(void **state)
{
    static const char *const names[] = {
        "", "Q 1 2 3", "Q\n 1 2 3 4 5 6\n", "Q\nMali mem usage:", "Q\xff\xc8\x7a", "Q\n\n",
    };
    char text[512];

    (void)state;
    for (size_t i = 0; i < 2 * COUNT_OF(names); i++) {
        bool swap = i % 2;

        text_format(text, sizeof(text), HEADER "%s \n====\n  %-25s" NUMBERS "%s\n" TOTALS "%s",
                    swap ? "  swap_mem" : "", names[i / 2], swap ? "9  " : "",
                    swap ? "Mali swap mem pool : 1\nMali swap mem unlock: 2\n" : "");
        check_one_session(text);
        utgard_scrub_memory(NULL, NULL, (uint8_t *)text, strlen(text));
        assert_null(strchr(text, 'Q'));
        check_one_session(text);
    }
}

static void a_cut_table_never_gives_a_wrong_number(void **state)
{
    static const char whole[] = HEADER "\n====\n  kiosk" NUMBERS "\n" TOTALS;
    struct utgard_memory memory;
    unsigned accepted = 0;

    (void)state;
    for (size_t length = 0; length < strlen(whole); length++) {
        char *text = strndup(whole, length);

        utgard_scrub_memory(NULL, NULL, (uint8_t *)text, length);
        if (utgard_parse_memory(text, &memory) == 0) {
            check_one_session(text);
            accepted++;
        }
        free(text);
    }
    assert_int_equal(accepted, strlen("Mali mem limit: 4294967295\n"));
}

static void too_many_sessions_keep_the_total(void **state)
{
    static char text[64 * 1024] = HEADER "\n====\n";
    struct utgard_memory memory;
    size_t used = strlen(text);

    (void)state;
    for (int i = 0; i <= UTGARD_MAX_SESSIONS; i++, used += strlen(text + used))
        text_copy(text + used, sizeof(text) - used, "  kiosk" NUMBERS "\n");
    text_copy(text + used, sizeof(text) - used, TOTALS);
    assert_int_equal(utgard_parse_memory(text, &memory), 0);
    assert_true(memory.overflowed);
    assert_int_equal(memory.total_bytes, 4294963200);
}

#define GP(state) "GP group is in state " state "\nGP Group: c1234500\n"
#define PP(count) "Physical PP groups in WORKING state (count = " #count "):\n"
#define VIRTUAL(state) "Virtual PP group is in state " state "\nVirtual PP Group: 81234500\n"

static void states(void **state)
{
    static const struct {
        const char *text;
        int result;
        bool vertex, fragment;
    } cases[] = {
        {GP("INACTIVE") PP(0) "\n", 0, false, false},
        {GP("WORKING") PP(0) "\n", 0, true, false},
        {GP("IDLE") PP(1) "Physical PP Gr", 0, false, true},
        {GP("IDLE") PP(0) VIRTUAL("WORKING") "Child PP Gr", 0, false, true},
        {GP("WORKING") PP(0) VIRTUAL("EMPTY") "\n", 0, true, false},
        {GP("IDLE") PP(0) "Virtual PP group is in state WORK", -EBADMSG, false, false},
        {GP("IDLE") PP(0), -EBADMSG, false, false},
        {"GP group is in unknown/illegal state 9\n" PP(0) "\n", -EBADMSG, false, false},
        {"", -EBADMSG, false, false},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct utgard_state found = {0};
        char *text = strdup(cases[i].text);

        utgard_scrub_state(NULL, NULL, (uint8_t *)text, strlen(text));
        assert_null(strstr(text, "12345"));
        assert_int_equal(utgard_parse_state(text, &found), cases[i].result);
        assert_int_equal(found.vertex_working, cases[i].vertex);
        assert_int_equal(found.fragment_working, cases[i].fragment);
        free(text);
    }
}

static bool check_sample(const char *name, const char *expected)
{
    char text[64 * 1024];
    struct utgard_memory memory;

    if (!strstr(expected, "\"usage_bytes\":"))
        return false;
    print_message("%s\n", name);
    sample_read(name, text, sizeof(text));
    assert_int_equal(utgard_parse_memory(text, &memory), 0);
    assert_int_equal(memory.total_bytes, next_number(&expected, "\"usage_bytes\":"));
    for (unsigned i = 0; i < memory.count; i++) {
        assert_int_equal(memory.sessions[i].pid, next_number(&expected, "\"pid\":"));
        assert_int_equal(memory.sessions[i].own_bytes, next_number(&expected, "\"mali_mem\":"));
        uint64_t imported = next_number(&expected, "\"external_mem\":");
        imported += next_number(&expected, "\"ump_mem\":");
        imported += next_number(&expected, "\"dma_mem\":");
        assert_int_equal(memory.sessions[i].imported_bytes, imported);
    }
    assert_null(strstr(expected, "\"pid\":"));
    return true;
}

static void samples_of_real_boards(void **state)
{
    (void)state;
    samples_check(check_sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_name_misleads_or_reaches_a_capture),
        cmocka_unit_test(a_cut_table_never_gives_a_wrong_number),
        cmocka_unit_test(too_many_sessions_keep_the_total),
        cmocka_unit_test(states),
        cmocka_unit_test(samples_of_real_boards),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
