#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "common/clock.h"
#include "common/text.h"
#include "exporter/config/config.h"
#include "exporter/config/duration.h"
#include "exporter/config/file.h"

struct outcome {
    struct invocation invocation;
    int result;
    char error[1024];
    char words[512], *argv[32];
};

#define assert_says(message, part)                                                                 \
    do {                                                                                           \
        if (!strstr(message, part))                                                                \
            fail_msg("\"%s\" lacks \"%s\"", message, part);                                        \
    } while (0)

/* Loads a file with this text, and flags that are separated by blanks. */
static const struct settings *load(struct outcome *outcome, const char *text, const char *flags)
{
    char path[] = "/tmp/mali-config-XXXXXX", *rest;
    int fd = mkstemp(path), argc = 0;

    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    close(fd);
    text_format(outcome->words, sizeof(outcome->words), "program --config.file %s %s", path, flags);
    for (char *word = strtok_r(outcome->words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        outcome->argv[argc++] = word;
    outcome->argv[argc] = NULL;
    outcome->error[0] = '\0';
    outcome->result = config_load(argc, outcome->argv, &outcome->invocation, outcome->error,
                                  sizeof(outcome->error));
    unlink(path);
    return &outcome->invocation.settings;
}

static void assert_refused(const char *text, const char *flags, const char *message)
{
    struct outcome outcome;

    load(&outcome, text, flags);
    assert_says(outcome.error, message);
    assert_true(outcome.result < 0);
}

static void test_durations(void **state)
{
    static const struct {
        const char *text;
        int64_t ns;
    } good[] = {
        {"0", 0},
        {"500ms", 500 * MILLISECOND},
        {"1.5s", 1500 * MILLISECOND},
        {".25S", 250 * MILLISECOND},
        {"1m30s", 90 * SECOND},
        {"1h 2m", 3720 * SECOND},
        {"2 s", 2 * SECOND},
        {"1d", 86400 * SECOND},
        {"0.29s", 290 * MILLISECOND},
    };
    static const char *const bad[][2] = {
        {"15", "no unit"},       {"1m30", "no unit"},
        {"1,5s", "comma"},       {"1,000ms", "comma"},
        {"", "no duration"},     {"-1s", "no duration"},
        {"1e3s", "no duration"}, {"1.s", "no duration"},
        {"1sec", "no duration"}, {"30s1m", "largest"},
        {"1s1s", "once"},        {"300y", "too long"},
        {"291y99w", "too long"}, {"99999999999999999999s", "too long"},
    };
    int64_t ns;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_null(duration_parse(good[i].text, &ns));
        assert_int_equal(ns, good[i].ns);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_says(duration_parse(bad[i][0], &ns), bad[i][1]);
}

static void test_every_default_is_valid_and_survives_as_text(void **state)
{
    struct settings defaults, copy = {.once = false};
    char value[OPTION_VALUE_SIZE], fault[384];

    (void)state;
    settings_set_defaults(&defaults);
    FOR_EACH_OPTION (option) {
        assert_ptr_equal(option_find(option->flag), option);
        if (option_set(option, &copy, option->initial, fault, sizeof(fault)) < 0)
            fail_msg("%s: %s", option->flag, fault);
        option_get(option, &defaults, value);
        assert_int_equal(option_set(option, &copy, value, fault, sizeof(fault)), 0);
        assert_memory_equal((char *)&copy + option->offset, (char *)&defaults + option->offset,
                            option->size);
    }
    assert_string_equal(defaults.web_listen_address, ":9100");
    assert_int_equal(defaults.sampling_window, 15 * SECOND);
}

static void test_forms_of_flags(void **state)
{
    struct outcome outcome;
    const struct settings *settings =
        load(&outcome, "",
             "--sampling.interval 2s stat --hwcnt.hold=always --no-collector.pmu --pmu.force "
             "-e A -eB,C -o - --json -- ls --once");

    (void)state;
    assert_int_equal(outcome.result, 0);
    assert_int_equal(settings->sampling_interval, 2 * SECOND);
    assert_int_equal(settings->hwcnt_hold, HOLD_ALWAYS);
    assert_false(settings->collector_on[COLLECTOR_PMU] || settings->once);
    assert_true(settings->collector_on[COLLECTOR_JOBS] && settings->pmu_force && settings->json);
    assert_string_equal(settings->events, "A,B,C");
    assert_string_equal(settings->output, "-");
    assert_string_equal(outcome.invocation.command, "stat");
    assert_string_equal(outcome.invocation.child[1], "--once");
    assert_null(outcome.invocation.child[2]);
}

static void test_flags_win_over_the_file(void **state)
{
    struct outcome outcome;
    const struct settings *settings =
        load(&outcome, "[pmu]\nforce=yes\nevents=a\n[collector]\napps=no\njobs=no\n",
             "--no-pmu.force --pmu.events=b --collector.apps");

    (void)state;
    assert_int_equal(outcome.result, 0);
    assert_false(settings->pmu_force || settings->collector_on[COLLECTOR_JOBS]);
    assert_true(settings->collector_on[COLLECTOR_APPS]);
    assert_string_equal(settings->pmu_events, "b");
}

static void test_help_needs_no_working_file(void **state)
{
    struct outcome outcome;

    (void)state;
    load(&outcome, "nonsense", "-h -V");
    assert_int_equal(outcome.result, 0);
    assert_true(outcome.invocation.help && outcome.invocation.version);
}

static void test_bad_flags(void **state)
{
    static const char *const cases[][2] = {
        {"--sampling.intervall=1s", "did you mean --sampling.interval?"},
        {"--interval=1s", "did you mean --sampling.interval?"},
        {"--no-collector.pnu", "did you mean --no-collector.pmu?"},
        {"-once", "did you mean --once?"},
        {"--verson", "did you mean --version?"},
        {"--replay", "--replay needs a value"},
        {"--output --once", "--output needs a value"},
        {"--no-replay", "takes a value"},
        {"--no-pmu.force=yes", "takes no value"},
        {"--no-collector.gpu", "cannot be switched off"},
        {"--hwcnt.hold=allways", "did you mean always?"},
        {"--sampling.interval=2h", "not between 1ms and 1h"},
        {"--path.runtime=", "is empty"},
        {"stat ls", "goes after \"--\""},
        {"stat --", "no command follows"},
        {"--help=pdf", "config, man or markdown"},
        {"--config.file=/", "/: Is a directory"},
        {"--config.file=/dev/zero", "larger than 256 KiB"},
        {"--config.file=/no/such/file", "No such file"},
        {"--x\033[2J", "unknown flag --x?[2J"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused("", cases[i][0], cases[i][1]);
}

static void test_windows_and_interval(void **state)
{
    struct outcome outcome;
    const struct settings *settings = load(&outcome, "", "--sampling.interval=30s");

    (void)state;
    assert_int_equal(settings->sampling_window, 30 * SECOND);
    assert_int_equal(settings->sampling_peak_window, 60 * SECOND);
    assert_refused("[sampling]\nwindow=15s", "--sampling.interval=30s",
                   ":2: sampling.window: 15s is shorter than sampling.interval, 30s");
    assert_refused("", "--sampling.peak-window=500ms", "--sampling.peak-window: 500ms is shorter");
    assert_refused("", "--sampling.interval=9ms", "the service takes, 10ms");
    load(&outcome, "", "record --sampling.interval=1ms");
    assert_int_equal(outcome.result, 0);
}

static void test_files_as_people_save_them(void **state)
{
    static const char *const files[] = {
        "[web]\nlisten-address=[::1]:91\n[pmu]\nforce=yes\nevents=a,b\n",
        "\xef\xbb\xbf[web]\r\nlisten-address = [::1]:91\r\n[pmu]\r\nforce = on\r\nevents = a, b",
        "[web]\rlisten-address: [::1]:91\r[pmu]\rforce: 1\revents: a ,b,\r",
        "  [ WEB ]\n\tListen_Address = \"[::1]:91\"\n [Pmu]\n  FORCE = True\n    events = 'a,b'\n",
        "#a=b\n[web];c\nlisten-address=[::1]:91 #d\n[pmu]\nforce=\"ON\";e\nevents=a, ;f\nb #h:",
        "[web]\nlisten-address =\xc2\xa0[::1]:91\xc2\xa0\n[pmu]\nforce=yes\nevents=a,b\n",
        "web.listen-address = [::1]:91\n[pmu]\nforce=yes\n[log]\n[pmu]\nevents=a,b\n",
    };
    struct outcome outcome;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const struct settings *settings = load(&outcome, files[i], "");

        assert_string_equal(outcome.error, "");
        assert_string_equal(settings->web_listen_address, "[::1]:91");
        assert_true(settings->pmu_force);
        assert_string_equal(settings->pmu_events, "a,b");
    }
    assert_string_equal(load(&outcome, "[path]\nrootfs=\"/a ;b #c\"", "")->path_rootfs, "/a ;b #c");
    assert_string_equal(load(&outcome, "[path]\nrootfs=/a#b;c", "")->path_rootfs, "/a#b;c");
    assert_string_equal(load(&outcome, "[pmu]\nevents = # none", "")->pmu_events, "");
}

static void test_long_lines_are_never_cut(void **state)
{
    char text[4 * OPTION_VALUE_SIZE], value[OPTION_VALUE_SIZE] = "";
    struct outcome outcome;

    (void)state;
    memset(value, 'x', sizeof(value) - 1);
    text_format(text, sizeof(text), "[hwcnt]\n#%s hold=always\nraw=%s\n", value, value);
    const struct settings *settings = load(&outcome, text, "");
    assert_string_equal(settings->hwcnt_raw, value);
    assert_int_equal(settings->hwcnt_hold, HOLD_AUTO);
    text_format(text, sizeof(text), "[hwcnt]\nraw=%sx\n", value);
    assert_refused(text, "", "longer than the limit of 2047 bytes");
    text_format(text, sizeof(text), "[hwcnt]\nhold%300s=always\n", "x");
    assert_refused(text, "", ":2: unknown key");
}

static void test_bad_files(void **state)
{
    static const char *const cases[][2] = {
        {"\n\r\n[samplng]\n", ":3: unknown section [samplng]; did you mean [sampling]?"},
        {"[]", ":1: unknown section"},
        {"[sampling]\nintervl=1s", ":2: unknown key \"intervl\" in [sampling]; did you mean "
                                   "\"interval\" in [sampling]?"},
        {"[web]\ninterval=1s", "did you mean \"interval\" in [sampling]?"},
        {"hold=always", "outside any section; did you mean \"hold\" in [hwcnt]?"},
        {"[sampling]\ninterval=5", ":2: sampling.interval: \"5\" has no unit"},
        {"[pmu]\nforce=ture", ":2: pmu.force: \"ture\" is not one of"},
        {"[pmu]\nforce=yes\n\nFORCE=no", ":4: pmu.force is already set on line 2"},
        {"[pmu]\nforce", ":2: expected \"key = value\""},
        {"[pmu]\nevents=a\n  b", ":3: expected"},
        {"[pmu]\nevents=\"a", ":2: the quote is not closed"},
        {"[pmu]\nevents=\"a\", \"b\"", ":2: text follows the closing quote"},
        {"[pmu] force=yes", ":1: a section's heading"},
        {"[pmu]\n=yes", ":2: unknown key"},
        {"once=yes", ":1: --once is for the command line only"},
        {"[pmu]\nforse=yes\nbroken", ":2: unknown key"},
        {"\xff\xfe[", "UTF-16"},
    };
    struct config_file file = {.path = "f"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], "", cases[i][1]);
    assert_refused("[pmu]\nforce=ture", "--pmu.force", ":2: pmu.force");
    assert_int_equal(config_file_parse(&file, "[\0w\0", 4), -EILSEQ);
    assert_says(file.error, "UTF-16");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_durations),
        cmocka_unit_test(test_every_default_is_valid_and_survives_as_text),
        cmocka_unit_test(test_forms_of_flags),
        cmocka_unit_test(test_flags_win_over_the_file),
        cmocka_unit_test(test_help_needs_no_working_file),
        cmocka_unit_test(test_bad_flags),
        cmocka_unit_test(test_windows_and_interval),
        cmocka_unit_test(test_files_as_people_save_them),
        cmocka_unit_test(test_long_lines_are_never_cut),
        cmocka_unit_test(test_bad_files),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
