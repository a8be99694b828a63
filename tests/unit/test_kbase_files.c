/* What kbase tells in sysfs and debugfs: its GPU, and memory by application. */
#include "tests/unit/support/fake_kbase.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "collectors/hwcnt/models.h"
#include "collectors/kbase/debugfs.h"
#include "collectors/kbase/properties.h"
#include "common/text.h"
#include "tests/unit/support/samples.h"

#define GPU0 LABELS("0")
#define ARM_HEAD "mali0                   5000\n"
#define ARM_ROW(pages) "  kctx-0xee0a1000 " #pages "\n"
#define ROCKCHIP_HEAD                                                                              \
    "<dev>                <pages>\n" ARM_HEAD                                                      \
    "  <kctx>                  <comm>               <pid>         <pages>\n"
#define ROCKCHIP_ROW "  kctx-0xffffffc012345000 %-20s %-10d %10u\n"

extern const struct collector kbase_memory_collector;

static int set_up(void **state)
{
    struct fake_kbase *kbase = *state =
        fake_kbase_new(OWN_KBASE_RECORDINGS, "g31-b43-vinstr-manual", "gpu");

    fake_kbase_add_process(kbase, 100, "weston");
    fake_kbase_add_process(kbase, 90, "kiosk");
    return 0;
}

static int tear_down(void **state)
{
    fake_kbase_free(*state);
    return 0;
}

static void gpuinfo_in_each_form(void **state)
{
    static const struct {
        const char *text;
        uint64_t id;
        unsigned cores;
    } good[] = {
        {"Mali-T62x 6 cores r0p1 0x0620\n", 0x06200010, 6},
        {"Mali-T60x MP4 r0p0 0x6956\n", 0x69560000, 4},
        {"Mali-G52 2 cores r1p0 0x07040002", 0x74021000, 2},
        {"(Unknown Mali GPU) 12 cores r1p2 0x10080001\n", UINT64_C(0x10080001f0010200), 12},
    };
    static const char *const bad[] = {"", "Mali-G52 2 cores", "Mali-G52 2 cores r1p0 0x74",
                                      "Mali-G52 2 cores r1p0 0x7402z", "Mali-G52 r1p0 0x7402"};
    uint64_t id;
    unsigned cores;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_int_equal(kbase_parse_gpuinfo(good[i].text, &id, &cores), 0);
        assert_int_equal(id, good[i].id);
        assert_int_equal(cores, good[i].cores);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(kbase_parse_gpuinfo(bad[i], &id, &cores), -EBADMSG);
}

/* The name and the cores that each starts with must be what its id leads to. */
static void gpuinfo_from_real_boards(void **state)
{
    const glob_t *samples = *state;

    for (size_t i = 0; i < samples->gl_pathc; i++) {
        FILE *file = fopen(samples->gl_pathv[i], "re");
        char text[128], start[64];
        uint64_t id;
        unsigned cores;

        assert_non_null(fgets(text, sizeof(text), file));
        (void)fclose(file);
        assert_int_equal(kbase_parse_gpuinfo(text, &id, &cores), 0);
        (void)text_format(start, sizeof(start), "%s %u cores",
                          gpu_model_name(gpu_model_find(id), cores, 0), cores);
        assert_non_null(text_after(text, start));
    }
}

static void show(struct rig *rig, const char *table, const char *const *contexts)
{
    char path[KERNEL_PATH_SIZE];

    rig_write(rig, KBASE_DEBUGFS "/gpu_memory", "%s", table);
    rig_remove(rig, KBASE_DEBUGFS "/ctx");
    rig_write(rig, KBASE_DEBUGFS "/ctx/defaults/infinite_cache", "N\n");
    for (; contexts && *contexts; contexts++) {
        (void)text_format(path, sizeof(path), KBASE_DEBUGFS "/ctx/%s/mem_view", *contexts);
        rig_write(rig, path, "-");
    }
    if (!rig->monitor)
        rig_start(rig, &kbase_memory_collector, NULL);
    rig_run(rig, 2 * SECOND);
}

/* -1 if they are absent. */
static int pages_of(const struct rig *rig, const char *app)
{
    if (!rig_has(rig, METRIC_APP_MEMORY, LABELS("0", app)))
        return -1;
    return (int)(rig_value(rig, METRIC_APP_MEMORY, LABELS("0", app)) / getpagesize());
}

static void arms_rows_are_named_by_their_order(void **state)
{
    struct rig *rig = ((struct fake_kbase *)*state)->rig;

    show(rig, ARM_HEAD ARM_ROW(300) ARM_ROW(2) ARM_ROW(4000) ARM_ROW(600),
         LABELS("100_9", "90_10", "77_11", "100_12"));
    assert_near(rig_value(rig, METRIC_MEMORY, GPU0), 5000.0 * getpagesize(), 0);
    assert_near(rig_value(rig, METRIC_CLIENTS, GPU0), 3, 0);
    assert_int_equal(pages_of(rig, "weston"), 900);
    assert_int_equal(pages_of(rig, "kiosk"), 4000);
    assert_int_equal(pages_of(rig, "mali-exporter"), -1);

    show(rig, ARM_HEAD ARM_ROW(2), LABELS("77_11"));
    assert_near(rig_value(rig, METRIC_CLIENTS, GPU0), 0, 0);
    assert_true(pages_of(rig, "kiosk") <= 0);
}

static void the_drivers_own_row_shifts_nobody(void **state)
{
    struct rig *rig = ((struct fake_kbase *)*state)->rig;

    show(rig, ARM_HEAD ARM_ROW(4000) ARM_ROW(5) ARM_ROW(2) ARM_ROW(600),
         LABELS("100_0", "77_1", "90_3"));
    assert_int_equal(pages_of(rig, "kiosk"), 4000);
    assert_int_equal(pages_of(rig, "weston"), 600);

    show(rig, ARM_HEAD ARM_ROW(3000) ARM_ROW(2) ARM_ROW(700) ARM_ROW(5),
         LABELS("100_1", "77_2", "90_3"));
    assert_int_equal(pages_of(rig, "kiosk"), 3000);
    assert_int_equal(pages_of(rig, "weston"), 700);

    /* Either application could be the one with 700 pages. */
    show(rig, ARM_HEAD ARM_ROW(2) ARM_ROW(5) ARM_ROW(700) ARM_ROW(5),
         LABELS("100_1", "90_2", "77_3"));
    assert_int_equal(pages_of(rig, "kiosk"), -1);
    assert_int_equal(pages_of(rig, "weston"), -1);
    assert_near(rig_value(rig, METRIC_CLIENTS, GPU0), 2, 0);
}

static void rockchips_rows_name_their_process(void **state)
{
    struct fake_kbase *kbase = *state;
    char table[1024];

    fake_kbase_add_process(kbase, 78, "mali-exporter");
    (void)text_format(table, sizeof(table),
                      ROCKCHIP_HEAD ROCKCHIP_ROW ROCKCHIP_ROW ROCKCHIP_ROW ROCKCHIP_ROW ROCKCHIP_ROW
                      "<dev>                <pages>\nmali1                      9\n" ROCKCHIP_ROW,
                      "mali-exporter", 77, 2U, "mali-exporter", 78, 2U, "Web Content 2", 90, 4000U,
                      "x\nmali0 1\n 1 2", 100, 600U, "[null comm]", 55, 70U, "kiosk", 90, 9U);
    show(kbase->rig, table, NULL);
    assert_near(rig_value(kbase->rig, METRIC_MEMORY, GPU0), 5000.0 * getpagesize(), 0);
    assert_near(rig_value(kbase->rig, METRIC_CLIENTS, GPU0), 3, 0);
    assert_int_equal(pages_of(kbase->rig, "kiosk"), 4000);
    assert_int_equal(pages_of(kbase->rig, "weston"), -1);
    assert_int_equal(pages_of(kbase->rig, "mali-exporter"), -1);
}

static void the_oldest_releases_give_the_total(void **state)
{
    struct rig *rig = ((struct fake_kbase *)*state)->rig;

    rig_write(rig, "/sys/kernel/debug/mali/gpu_memory", ARM_HEAD ARM_ROW(5000));
    rig_start(rig, &kbase_memory_collector, NULL);
    assert_near(rig_value(rig, METRIC_MEMORY, GPU0), 5000.0 * getpagesize(), 0);
    assert_false(rig_has(rig, METRIC_CLIENTS, GPU0));

    rig_write(rig, "/sys/kernel/debug/mali/gpu_memory", "mali0                   50");
    rig_run(rig, 2 * SECOND);
    assert_false(rig_has(rig, METRIC_MEMORY, GPU0));
    assert_true(rig_has_problem(rig, COLLECTOR_APPS, PROBLEM_BAD_DATA));
}

static void a_container_names_no_process(void **state)
{
    struct fake_kbase *kbase = *state;

    fake_kbase_add_process(kbase, 2, "sh");
    show(kbase->rig, ARM_HEAD ARM_ROW(5000), LABELS("90_1"));
    assert_true(rig_has(kbase->rig, METRIC_MEMORY, GPU0));
    assert_int_equal(pages_of(kbase->rig, "kiosk"), -1);
    assert_true(rig_has_problem(kbase->rig, COLLECTOR_APPS, PROBLEM_HIDDEN_PROCESSES));
}

static uint64_t next_token(void *count, uint64_t pointer)
{
    (void)pointer;
    return ++*(uint64_t *)count;
}

static void addresses_are_scrubbed_and_numbers_kept(void **state)
{
    char text[] = "mali0 12345678\n  kctx-0x80012000 7\n  kctx-0xffffffc012345000 9\nee0a1000";
    uint64_t count = 0;

    (void)state;
    kbase_scrub_memory(NULL, &(struct scrubbing){next_token, &count}, (uint8_t *)text,
                       strlen(text));
    assert_string_equal(
        text, "mali0 12345678\n  kctx-0x00000001 7\n  kctx-0x0000000000000002 9\n00000003");
}

int main(void)
{
    glob_t samples = {0};
    char pattern[1024];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gpuinfo_in_each_form),
        cmocka_unit_test_setup_teardown(arms_rows_are_named_by_their_order, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_drivers_own_row_shifts_nobody, set_up, tear_down),
        cmocka_unit_test_setup_teardown(rockchips_rows_name_their_process, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_oldest_releases_give_the_total, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_container_names_no_process, set_up, tear_down),
        cmocka_unit_test(addresses_are_scrubbed_and_numbers_kept),
    };
    const struct CMUnitTest optional[] = {
        cmocka_unit_test_prestate(gpuinfo_from_real_boards, &samples),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    (void)text_format(pattern, sizeof(pattern), "%s/gpuinfo/*", samples_folder());
    if (glob(pattern, 0, NULL, &samples) == 0)
        failed += cmocka_run_group_tests(optional, NULL, NULL);
    globfree(&samples);
    return failed;
}
