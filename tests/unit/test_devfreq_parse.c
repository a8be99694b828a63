/* devfreq's texts: our own cases, and real boards' samples where those lie beside the repository.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/devfreq/parse.h"
#include "common/text.h"
#include "tests/unit/support/rig.h"
#include "tests/unit/support/samples.h"

#define NEW_HEADER "     From  :   To\n           : 4000000001200000000   time(ms)\n"
#define OLD_HEADER "   From  :   To\n         :400000000100000000   time(ms)\n"
#define TOTAL "Total transition : 9\n"

static void check_times(const char *text, uint64_t first, uint64_t second)
{
    struct trans_stat stat;

    assert_int_equal(parse_trans_stat(text, &stat), 0);
    assert_int_equal(stat.count, 2);
    assert_int_equal(stat.rows[0].hertz, 400000000);
    assert_int_equal(stat.rows[0].milliseconds, first);
    assert_int_equal(stat.rows[1].milliseconds, second);
}

static void columns_that_run_together(void **state)
{
    (void)state;
    check_times(NEW_HEADER "  400000000:         0         5       250\n"
                           "*1200000000:         4         0        17\n" TOTAL,
                250, 17);
    check_times(NEW_HEADER "* 400000000:         0         51000000000\n"
                           "*1200000000:4000000000         0987654321098\n" TOTAL,
                1000000000, 987654321098);
    check_times(OLD_HEADER " 400000000:       0       54294967295\n"
                           "*100000000:12345678       0        17\n" TOTAL,
                4294967295, 17);
    /* A count of nine digits pushes the rest of its row to the right. */
    check_times(OLD_HEADER " 400000000:       0123456789      5000\n"
                           "*100000000:123456789       03000000000\n" TOTAL,
                5000, 3000000000);
}

static void a_cut_table_never_gives_a_wrong_number(void **state)
{
    static const char whole[] = NEW_HEADER "  400000000:         0         5    123456\n"
                                           "*1200000000:         4         01234567890\n"
                                           "Total transition : 1234\n";
    struct trans_stat stat;
    unsigned accepted = 0;

    (void)state;
    for (size_t length = 0; length < strlen(whole); length++) {
        char *text = strndup(whole, length);

        if (parse_trans_stat(text, &stat) == 0) {
            check_times(text, 123456, 1234567890);
            assert_false(stat.has_transitions);
            accepted++;
        }
        free(text);
    }
    assert_int_equal(accepted, 1);
}

static void garbled_tables_are_refused(void **state)
{
    static const char *const texts[] = {
        "\n",
        "what\nis\nthis\n",
        NEW_HEADER "  400000000:         0         x       250\n"
                   " 1200000000:         4         0        17\n" TOTAL,
        NEW_HEADER "  400000000:         0       250\n"
                   " 1200000000:         4         0        17\n" TOTAL,
        NEW_HEADER "  400000000:         0         599999999999999999999999\n"
                   " 1200000000:         4         0        17\n" TOTAL,
        NEW_HEADER "Total transition : -1\n",
    };
    struct trans_stat stat;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_int_equal(parse_trans_stat(texts[i], &stat), -EBADMSG);
}

static void clock_lists(void **state)
{
    static const char *const bad[] = {"", "200000000 3000", "200000000 x\n", "-5\n", "1\n2\n"};
    struct clock_list list;

    (void)state;
    assert_int_equal(parse_clock_list("4800000000 200000000 \n", &list), 0);
    assert_int_equal(list.count, 2);
    assert_int_equal(list.top, 4800000000);
    assert_int_equal(parse_clock_list("\n", &list), 0);
    assert_int_equal(list.count, 0);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(parse_clock_list(bad[i], &list), -EBADMSG);
}

static void loads(void **state)
{
    static const char *const bad[] = {"", "3", "101\n", "-1\n", "37@\n", "37@200", "37%\n"};
    unsigned percent;

    (void)state;
    assert_int_equal(parse_load("37@1000000000Hz\n", &percent), 0);
    assert_int_equal(percent, 37);
    assert_int_equal(parse_load("100\n", &percent), 0);
    assert_int_equal(percent, 100);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(parse_load(bad[i], &percent), -EBADMSG);
}

static void check_trans_stat(const char *text, const char *expected)
{
    struct trans_stat stat;
    uint64_t total;

    assert_int_equal(parse_trans_stat(text, &stat), 0);
    for (unsigned i = 0; i < stat.count; i++) {
        assert_int_equal(stat.rows[i].hertz, next_number(&expected, "\"hz\":"));
        assert_int_equal(stat.rows[i].milliseconds, next_number(&expected, "\"time_ms\":"));
    }
    assert_null(strstr(expected, "\"hz\":"));
    bool has_total =
        seek_key(&expected, "\"total_transitions\":") && text_take_u64(&expected, &total);
    assert_int_equal(stat.has_transitions, has_total);
    if (has_total)
        assert_int_equal(stat.transitions, total);
}

static void check_clock_list(const char *text, const char *expected)
{
    struct clock_list list, wanted = {0, 0};
    uint64_t hertz;

    assert_true(seek_key(&expected, "\"hz\":"));
    while (expected += strspn(expected, "[, \n"), text_take_u64(&expected, &hertz)) {
        wanted.count++;
        wanted.top = GREATER(wanted.top, hertz);
    }
    assert_int_equal(parse_clock_list(text, &list), 0);
    assert_int_equal(list.count, wanted.count);
    assert_int_equal(list.top, wanted.top);
}

static void check_load(const char *text, const char *expected)
{
    bool has_sample = !strstr(expected, "\"no_sample\"");
    unsigned percent = 0;

    assert_int_equal(parse_load(text, &percent) == 0, has_sample);
    if (has_sample)
        assert_int_equal(percent, next_number(&expected, "\"percent\":"));
}

static bool check_sample(const char *name, const char *expected)
{
    static const struct {
        const char *folder;
        void (*check)(const char *text, const char *expected);
    } kinds[] = {
        {"trans_stat/", check_trans_stat},
        {"available_frequencies/", check_clock_list},
        {"load/", check_load},
    };
    char text[8192];

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (text_after(name, kinds[i].folder)) {
            print_message("%s\n", name);
            sample_read(name, text, sizeof(text));
            kinds[i].check(text, expected);
            return true;
        }
    }
    return false;
}

static void samples_of_real_boards(void **state)
{
    (void)state;
    samples_check(check_sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_that_run_together),
        cmocka_unit_test(a_cut_table_never_gives_a_wrong_number),
        cmocka_unit_test(garbled_tables_are_refused),
        cmocka_unit_test(clock_lists),
        cmocka_unit_test(loads),
        cmocka_unit_test(samples_of_real_boards),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
