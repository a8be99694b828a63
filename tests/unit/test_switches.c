/* Switches on real files, with real locks and real kills. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectors/switches.h"
#include "common/text.h"
#include "tests/unit/support/rig.h"

#define KNOB "/sys/knob"

/* The test runs inside its folder, which is the root file system and holds `run`. */
struct bench {
    struct settings settings;
    struct environment env;
};

static void put(const char *value)
{
    int fd = open("." KNOB, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    assert_int_equal(write(fd, value, strlen(value)), strlen(value));
    assert_int_equal(close(fd), 0);
}

static void expect(const struct bench *bench, const char *wanted)
{
    char value[16];

    assert_true(kernel_read_line(bench->env.kernel, value, sizeof(value), KNOB) >= 0);
    assert_string_equal(value, wanted);
}

/* Counts the files that match, and gives the last one's name. */
static size_t find_files(const char *pattern, char name[64])
{
    glob_t found;

    if (glob(pattern, 0, NULL, &found) != 0)
        return 0;
    size_t count = found.gl_pathc;
    text_copy(name, 64, found.gl_pathv[count - 1]);
    globfree(&found);
    return count;
}

static int set_up(void **state)
{
    struct bench *bench = *state = calloc(1, sizeof(*bench));

    assert_non_null(bench);
    struct settings *settings = &bench->settings;
    text_copy(settings->path_rootfs, sizeof(settings->path_rootfs), "/tmp/mali-switch-XXXXXX");
    text_copy(settings->path_runtime, sizeof(settings->path_runtime), "run");
    assert_non_null(mkdtemp(settings->path_rootfs));
    assert_true(chdir(settings->path_rootfs) == 0 && mkdir("run", 0700) == 0 &&
                mkdir("sys", 0700) == 0);
    put("0\n");
    bench->env.settings = settings;
    return live_kernel_new(settings->path_rootfs, &bench->env.kernel);
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    char name[64];

    while (find_files("*/*", name) > 0)
        assert_int_equal(unlink(name), 0);
    assert_true(rmdir("run") == 0 && rmdir("sys") == 0 && chdir("/") == 0);
    assert_int_equal(rmdir(bench->settings.path_rootfs), 0);
    kernel_free(bench->env.kernel);
    free(bench);
    return 0;
}

static struct kernel_switch *acquire(const struct bench *bench, int expected)
{
    struct kernel_switch *held = NULL;

    assert_int_equal(switch_acquire(&bench->env, KNOB, "0", "1", &held), expected);
    return held;
}

static void set_and_be_killed(const struct bench *bench, const char *last_value)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        if (switch_set(acquire(bench, 0), last_value) == 0)
            (void)raise(SIGKILL);
        _exit(1);
    }
    assert_true(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    expect(bench, last_value);
}

static void the_last_user_puts_it_back(void **state)
{
    struct bench *bench = *state;
    struct kernel_switch *first = acquire(bench, 0), *second = acquire(bench, 0);
    char name[64];

    switch_release(&first);
    switches_restore(&bench->settings, false);
    expect(bench, "1");
    switch_release(&second);
    expect(bench, "0");
    assert_int_equal(find_files("run/switch-*", name), 0);
}

static void what_another_has_set_is_left_alone(void **state)
{
    struct bench *bench = *state;
    struct kernel_switch *held = acquire(bench, 0);

    put("7\n");
    assert_int_equal(switch_set(held, "2"), -EBUSY);
    switch_release(&held);
    expect(bench, "7");
    put("1\n");
    assert_null(acquire(bench, -EBUSY));
    switches_restore(&bench->settings, true);
    expect(bench, "1");
}

static void the_next_start_repairs_a_kill(void **state)
{
    struct bench *bench = *state;

    set_and_be_killed(bench, "5");
    switches_restore(&bench->settings, false);
    expect(bench, "0");

    set_and_be_killed(bench, "5");
    struct kernel_switch *heir = acquire(bench, 0);
    expect(bench, "1");
    switch_release(&heir);
    expect(bench, "0");
}

static void a_driver_that_is_bound_again_is_set_again(void **state)
{
    struct bench *bench = *state;
    struct kernel_switch *before = acquire(bench, 0);
    char name[64];

    put("0\n");
    struct kernel_switch *after = acquire(bench, 0);
    switch_release(&before);
    expect(bench, "1");
    assert_int_equal(unlink("." KNOB), 0);
    switch_release(&after);
    assert_int_equal(find_files("run/switch-*", name), 0);
}

static void exit_covers_a_stuck_collector_but_not_another_process(void **state)
{
    struct bench *bench = *state;
    int link[2];
    char byte = 0;

    assert_int_equal(pipe(link), 0);
    pid_t other = fork();
    if (other == 0) {
        if (acquire(bench, 0) && write(link[1], &byte, 1) == 1)
            (void)sleep(60);
        _exit(1);
    }
    assert_true(close(link[1]) == 0 && read(link[0], &byte, 1) == 1 && close(link[0]) == 0);
    struct kernel_switch *stuck = acquire(bench, 0);
    switches_restore(&bench->settings, true);
    expect(bench, "1");
    switch_release(&stuck);
    stuck = acquire(bench, 0);
    assert_true(kill(other, SIGKILL) == 0 && waitpid(other, NULL, 0) == other);
    switches_restore(&bench->settings, true);
    expect(bench, "0");
    put("1\n");
    switch_release(&stuck);
    expect(bench, "1");
}

static void links_are_not_followed(void **state)
{
    struct bench *bench = *state;
    struct kernel_switch *held = acquire(bench, 0);
    char record[64];

    assert_int_equal(find_files("run/switch-*", record), 1);
    switch_release(&held);
    assert_int_equal(symlink(".." KNOB, record), 0);
    assert_null(acquire(bench, -ELOOP));
    assert_true(unlink(record) == 0 && link("." KNOB, record) == 0);
    assert_null(acquire(bench, -EPERM));
    switches_restore(&bench->settings, true);
    expect(bench, "0");
}

static void it_is_not_set_if_the_old_value_cannot_be_saved(void **state)
{
    struct bench *bench = *state;
    struct kernel_switch *held = NULL;
    struct rlimit usual;

    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){16, usual.rlim_max}), 0);
    int error = switch_acquire(&bench->env, KNOB, "0", "1", &held);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(error, -ENOSPC);
    expect(bench, "0");
    switch_release(&held);
}

static void doctor_and_replay_write_nothing(void **state)
{
    struct bench *bench = *state;
    char name[64];

    for (int replay = 0; replay <= 1; replay++) {
        bench->env.replay = replay;
        bench->env.look_only = !replay;
        struct kernel_switch *held = acquire(bench, 0);
        assert_int_equal(switch_set(held, "2"), 0);
        expect(bench, "0");
        switch_release(&held);
        assert_int_equal(find_files("run/*", name), 0);
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(the_last_user_puts_it_back),
        TEST(what_another_has_set_is_left_alone),
        TEST(the_next_start_repairs_a_kill),
        TEST(a_driver_that_is_bound_again_is_set_again),
        TEST(exit_covers_a_stuck_collector_but_not_another_process),
        TEST(links_are_not_followed),
        TEST(it_is_not_set_if_the_old_value_cannot_be_saved),
        TEST(doctor_and_replay_write_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
