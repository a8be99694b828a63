/* What commands share: units, JSON, and the cures. */
#include "tests/unit/support/rig.h"

#include <math.h>
#include <stdlib.h>

#include "common/json.h"
#include "common/units.h"
#include "exporter/commands/cures.h"

static void numbers_get_units_that_people_read(void **state)
{
    static const struct {
        double value;
        enum unit unit;
        const char *text;
    } cases[] = {
        {0, UNIT_COUNT, "0"},
        {999, UNIT_COUNT, "999"},
        {1234567.6, UNIT_COUNT, "1,234,568"},
        {0.125, UNIT_PERCENT, "12.5%"},
        {799999987, UNIT_HERTZ, "800 MHz"},
        {999999999, UNIT_HERTZ, "1.00 GHz"},
        {48049600, UNIT_BYTES_PER_SECOND, "48.0 MB/s"},
        {512, UNIT_MEMORY, "512 B"},
        {3 << 20, UNIT_MEMORY, "3.00 MiB"},
        {-5.25, UNIT_CELSIUS, "-5.2 C"},
        {NAN, UNIT_WATTS, "-"},
        {INFINITY, UNIT_COUNT, "-"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(with_unit(cases[i].value, cases[i].unit).text, cases[i].text);
}

static void json_takes_any_text_and_number(void **state)
{
    char *text;
    size_t size;
    struct json json = {.out = open_memstream(&text, &size)};

    (void)state;
    json_open(&json, NULL, '{');
    json_text(&json, "a", "\"\\\n\x1b\xc2\x9b\xc3\xa9\xff");
    json_open(&json, "b", '[');
    json_number(&json, NULL, NAN);
    json_number(&json, NULL, 0.25);
    json_close(&json, ']');
    json_number(&json, "c", 1);
    json_close(&json, '}');
    assert_int_equal(fclose(json.out), 0);
    assert_string_equal(text, "{\"a\":\"\\\"\\\\\\u000a\\u001b\\u009b\xc3\xa9\xef\xbf\xbd\","
                              "\"b\":[null,0.25],\"c\":1}");
    free(text);
}

static void every_problem_has_a_cure(void **state)
{
    (void)state;
    for (enum problem problem = 0; problem < PROBLEM_COUNT; problem++)
        for (enum collector_id collector = 0; collector < COLLECTOR_COUNT; collector++)
            if (!cure_for(collector, problem, ""))
                fail_msg("cures.c has no row for %s", problem_table[problem].reason);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_get_units_that_people_read),
        cmocka_unit_test(json_takes_any_text_and_number),
        cmocka_unit_test(every_problem_has_a_cure),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
