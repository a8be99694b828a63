/* Output that must end with a whole line. */
#include "tests/unit/support/rig.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "exporter/commands/line_file.h"

static void die(int number)
{
    (void)number;
    (void)raise(SIGKILL);
}

/* The file takes 10 bytes, so the second write stops within "three". Returns the wait status. */
static int write_past_the_limit(int fd, void (*at_the_limit)(int))
{
    struct line_file file;
    int status = 0;

    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    pid_t writer = fork();
    if (writer == 0) {
        (void)setrlimit(RLIMIT_FSIZE, &(struct rlimit){10, 10});
        (void)signal(SIGXFSZ, at_the_limit);
        line_file_open(&file, fd);
        (void)line_file_write(&file, "one\n", 4);
        _exit(-line_file_write(&file, "two\nthree\n", 10));
    }
    assert_int_equal(waitpid(writer, &status, 0), writer);
    assert_true(wait(NULL) > 0);
    return status;
}

static void check_and_close(FILE *file, const char *expected)
{
    char text[32] = "";

    assert_true(pread(fileno(file), text, sizeof(text) - 1, 0) > 0);
    assert_string_equal(text, expected);
    (void)fclose(file);
}

static void a_short_write_is_cut_back_to_its_last_line(void **state)
{
    FILE *file = tmpfile();
    int status = write_past_the_limit(fileno(file), SIG_IGN);

    (void)state;
    assert_int_equal(WEXITSTATUS(status), EFBIG);
    check_and_close(file, "one\ntwo\n");
}

static void a_kill_within_a_write_takes_that_write_back(void **state)
{
    FILE *file = tmpfile();
    int status = write_past_the_limit(fileno(file), die);

    (void)state;
    assert_int_equal(WTERMSIG(status), SIGKILL);
    check_and_close(file, "one\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_write_is_cut_back_to_its_last_line),
        cmocka_unit_test(a_kill_within_a_write_takes_that_write_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
