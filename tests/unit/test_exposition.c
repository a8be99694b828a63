#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "common/base.h"
#include "common/number.h"
#include "exporter/http/accept.h"
#include "exporter/http/exposition.h"
#include "exporter/http/mhd.h"
#include "exporter/http/renderings.h"

struct fixture {
    struct snapshot snapshot;
    char *text;
};

static const struct exposition_choice prometheus = {FORMAT_PROMETHEUS, EVERY_COLLECTOR, false};
static const struct exposition_choice openmetrics = {FORMAT_OPENMETRICS, EVERY_COLLECTOR, false};

static int set_up(void **state)
{
    *state = calloc(1, sizeof(struct fixture));
    return *state ? 0 : -1;
}

static int tear_down(void **state)
{
    free(((struct fixture *)*state)->text);
    free(*state);
    return 0;
}

/* Label values are separated by '|', and those not given are empty. */
static void add(struct fixture *fixture, enum metric metric, const char *labels, double value)
{
    struct snapshot *snapshot = &fixture->snapshot;
    struct snapshot_header *header = &snapshot->header;

    snapshot->rows[header->row_count] = (struct snapshot_row){metric, header->label_bytes};
    snapshot->values[header->row_count++] = value;
    for (unsigned i = 0; i < metric_label_count(metric); i++) {
        size_t length = strcspn(labels, "|");

        memcpy(snapshot->labels + header->label_bytes, labels, length);
        header->label_bytes += (uint32_t)length + 1;
        labels += length + (labels[length] == '|');
    }
}

static const char *encode(struct fixture *fixture, struct exposition_choice choice)
{
    size_t size;

    free(fixture->text);
    FILE *out = open_memstream(&fixture->text, &size);
    assert_int_equal(exposition_write(&fixture->snapshot, choice, exposition_to_file, out), 0);
    assert_int_equal(fclose(out), 0);
    return fixture->text;
}

static void each_format_has_its_own_metadata(void **state)
{
    add(*state, METRIC_GPU_INFO, "0|a\\b\"c\nd||panfrost", 1);
    add(*state, METRIC_BUSY_SECONDS, "0", 1.5);
    add(*state, METRIC_BUSY_SECONDS, "", 2);
#define INFO_ROW "mali_gpu_info{gpu=\"0\",model=\"a\\\\b\\\"c\\nd\",driver=\"panfrost\"} 1\n"
#define BUSY_ROWS "mali_gpu_busy_seconds_total{gpu=\"0\"} 1.5\nmali_gpu_busy_seconds_total 2\n"
    assert_string_equal(encode(*state, prometheus),
                        "# HELP mali_gpu_info The GPU and its driver.\n"
                        "# TYPE mali_gpu_info gauge\n" INFO_ROW
                        "# HELP mali_gpu_busy_seconds_total Time with any work running.\n"
                        "# TYPE mali_gpu_busy_seconds_total counter\n" BUSY_ROWS);
    assert_string_equal(encode(*state, openmetrics),
                        "# TYPE mali_gpu info\n"
                        "# HELP mali_gpu The GPU and its driver.\n" INFO_ROW
                        "# TYPE mali_gpu_busy_seconds counter\n"
                        "# UNIT mali_gpu_busy_seconds seconds\n"
                        "# HELP mali_gpu_busy_seconds Time with any work running.\n" BUSY_ROWS
                        "# EOF\n");
}

static void a_histogram_has_buckets_count_and_sum(void **state)
{
    add(*state, METRIC_FRAME_INTERVAL, "_sum|0.025", 3);
    add(*state, METRIC_FRAME_INTERVAL, "_sum|+Inf", 4);
    add(*state, METRIC_FRAME_INTERVAL, "_sum|" HISTOGRAM_COUNT, 4);
    add(*state, METRIC_FRAME_INTERVAL, "_sum|" HISTOGRAM_SUM, 0.1);
    assert_string_equal(
        strstr(encode(*state, prometheus), "# TYPE"),
        "# TYPE mali_display_frame_interval_seconds histogram\n"
        "mali_display_frame_interval_seconds_bucket{display=\"_sum\",le=\"0.025\"} 3\n"
        "mali_display_frame_interval_seconds_bucket{display=\"_sum\",le=\"+Inf\"} 4\n"
        "mali_display_frame_interval_seconds_count{display=\"_sum\"} 4\n"
        "mali_display_frame_interval_seconds_sum{display=\"_sum\"} 0.1\n");
}

static void only_what_is_chosen_is_written(void **state)
{
    struct exposition_choice choice = {FORMAT_PROMETHEUS, COLLECTOR_BIT(COLLECTOR_EXPORTER), true};

    add(*state, METRIC_GPUS, "", 1);
    add(*state, METRIC_PROCESS_CPU, "", 1);
    add(*state, METRIC_PROBLEM_DETAIL, "gpu|no_gpu|private", 1);
    assert_string_equal(encode(*state, choice), "");
    assert_non_null(strstr(encode(*state, prometheus), "\nprocess_cpu_seconds_total 1\n"));
    assert_null(strstr(encode(*state, prometheus), "private"));
}

static int refuse(void *calls, const char *bytes, size_t size)
{
    (void)bytes;
    (void)size;
    ++*(int *)calls;
    return -ENOSPC;
}

static void a_long_text_is_whole_or_fails(void **state)
{
    static const char row[] = "mali_gpu_busy_ratio{gpu=\"\\\"0\"} 0.123456789\n";
    struct fixture *fixture = *state;
    int calls = 0;

    for (unsigned i = 0; i < SNAPSHOT_MAX_ROWS; i++)
        add(fixture, METRIC_BUSY_RATIO, "\"0", 0.123456789);
    const char *at = strstr(encode(fixture, prometheus), row);
    for (unsigned i = 0; i < SNAPSHOT_MAX_ROWS; i++, at += strlen(row))
        assert_memory_equal(at, row, strlen(row));
    assert_string_equal(at, "");
    assert_int_equal(exposition_write(&fixture->snapshot, prometheus, refuse, &calls), -ENOSPC);
    assert_int_equal(calls, 1);
}

static void scrapers_of_one_snapshot_share_a_rendering(void **state)
{
    struct fixture *fixture = *state;
    struct renderings *renderings = renderings_new();
    struct variant plain = {prometheus, false}, packed = {prometheus, true};

    add(fixture, METRIC_GPUS, "", 1);
    struct rendering first = *renderings_get(renderings, &fixture->snapshot, plain);
    assert_ptr_not_equal(renderings_get(renderings, &fixture->snapshot, packed)->response,
                         first.response);
    for (unsigned i = 0; i < 1000; i++)
        add(fixture, METRIC_BUSY_RATIO, "0", 1);
    assert_int_equal(renderings_get(renderings, &fixture->snapshot, plain)->size, first.size);
    renderings_forget(renderings);
    assert_true(renderings_get(renderings, &fixture->snapshot, plain)->size > first.size);
    renderings_free(renderings);
}

static void numbers_are_exact_and_without_noise(void **state)
{
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        {0, "0"},
        {-0.0, "0"},
        {-1e-12, "0"},
        {1e-9, "0.000000001"},
        {0.1 + 0.2, "0.3"},
        {-12.5, "-12.5"},
        {0.9999999996, "1"},
        {99999.9999999996, "100000"},
        {4294967296.0, "4294967296"},
        {9007199254740993.0, "9007199254740992"},
        {1798900000.123, "1798900000.123"},
        {34560000.001, "34560000.001"},
        {-999999999999999872.0, "-999999999999999872"},
        {1e18, "1e+18"},
        {-1.7976931348623157e308, "-1.7976931348623157e+308"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[NUMBER_SIZE];

        text[number_format(text, cases[i].value)] = '\0';
        assert_string_equal(text, cases[i].text);
    }
}

static void a_rising_total_is_read_back_and_never_falls(void **state)
{
    (void)state;
    for (int exponent = -10; exponent < 22; exponent++) {
        double previous = 0;

        for (int step = -2000; step < 2000; step++) {
            double value = pow(10, exponent) * (1 + pow(step, 5) * 1e-17);
            char text[NUMBER_SIZE];

            text[number_format(text, value)] = '\0';
            double read = strtod(text, NULL);
            assert_true(fabs(read - value) <= GREATER(0.51e-9, value * 0.6e-14));
            assert_true(read >= previous);
            previous = read;
        }
    }
}

#define OPEN "application/openmetrics-text"

static void accept_goes_by_quality(void **state)
{
    static const char *const open[] = {
        OPEN,
        OPEN ";version=1.0.0," OPEN
             ";version=0.0.1;q=0.75,text/plain;version=0.0.4;q=0.5,*/*;q=0.1",
        OPEN ";version=1.0.0;escaping=allow-utf-8;q=0.6,text/plain;version=0.0.4;q=0.3,*/*;q=0.2",
        "text/plain;q=0.999, Application/OpenMetrics-Text ; Version=\"1.0.0\" ; Q=1.0",
        "text/plain;q=0,*/*," OPEN ";q=0.001",
        ",;=,a=b;;"
        "," OPEN,
    };
    static const char *const plain[] = {
        NULL,
        "",
        "*/*",
        "text/html",
        "\"\\",
        "text/plain;version=0.0.4;q=1,*/*;q=0.1",
        "application/vnd.google.protobuf;encoding=delimited;q=0.7,text/plain;version=0.0.4;q=0.3",
        OPEN ";q=0",
        OPEN ";q=nan",
        OPEN ";version=2.0.0",
        OPEN "ile",
        OPEN ";q=0.45,text/plain;q=0.5",
        OPEN ";q=0.5,*/*",
        "text/html;note=\"a\\\"," OPEN ",\"",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(open); i++)
        assert_int_equal(accept_format(open[i]), FORMAT_OPENMETRICS);
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        assert_int_equal(accept_format(plain[i]), FORMAT_PROMETHEUS);
}

static void gzip_is_sent_only_if_wanted(void **state)
{
    static const char *const yes[] = {"gzip", "deflate, GZIP, br", "*",
                                      "identity;q=0.1,gzip;q=0.5"};
    static const char *const no[] = {
        NULL, "", "identity", "gzip;q=0", "gzip; q=0.0, *", "gzipped", "identity,gzip;q=0.5"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(yes); i++)
        assert_true(accept_gzip(yes[i]));
    for (size_t i = 0; i < COUNT_OF(no); i++)
        assert_false(accept_gzip(no[i]));
}

#define WITH_SNAPSHOT(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SNAPSHOT(each_format_has_its_own_metadata),
        WITH_SNAPSHOT(a_histogram_has_buckets_count_and_sum),
        WITH_SNAPSHOT(only_what_is_chosen_is_written),
        WITH_SNAPSHOT(a_long_text_is_whole_or_fails),
        WITH_SNAPSHOT(scrapers_of_one_snapshot_share_a_rendering),
        cmocka_unit_test(numbers_are_exact_and_without_noise),
        cmocka_unit_test(a_rising_total_is_read_back_and_never_falls),
        cmocka_unit_test(accept_goes_by_quality),
        cmocka_unit_test(gzip_is_sent_only_if_wanted),
    };

    if (late_load(MICROHTTPD) < 0)
        return 1;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
