/* The board, its kernel and its release. An update can change the release while we run. */
#include <errno.h>
#include <string.h>

#include "collectors/collector.h"
#include "collectors/system/release.h"
#include "common/text.h"

#define LABEL_SIZE 256
#define RELEASE_FILE_SIZE 16384

static void read_board(struct kernel *kernel, char *board)
{
    static const char *const paths[] = {
        "/sys/firmware/devicetree/base/model",
        "/proc/device-tree/model",
        "/sys/class/dmi/id/product_name",
    };

    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (kernel_read_line(kernel, board, LABEL_SIZE, "%s", paths[i]) > 0 && *board)
            return;
    *board = '\0';
}

static void read_os_release(struct kernel *kernel, char *release)
{
    char text[RELEASE_FILE_SIZE];
    ssize_t length = kernel_read(kernel, text, sizeof(text), "/etc/os-release");

    if (length == -ENOENT)
        length = kernel_read(kernel, text, sizeof(text), "/usr/lib/os-release");
    if (length >= 0)
        release_from_os_release(text, release, LABEL_SIZE);
}

/* It has no fallback, since the distribution's version would pass for the product's. */
static void read_named_release(const struct environment *env, struct report *report, char *release)
{
    const char *path = env->settings->system_release_file;
    char text[RELEASE_FILE_SIZE];
    ssize_t length = kernel_read(env->kernel, text, sizeof(text), "%s", path);

    if (length < 0)
        report_errno(report, (int)length, "system.release-file %s", path);
    else if (strlen(text) != (size_t)length)
        report_problem(report, PROBLEM_BAD_DATA, "%s is not UTF-8 text", path);
    else if (!release_from_any_file(text, release, LABEL_SIZE))
        report_problem(report, PROBLEM_BAD_DATA, "%s names no release", path);
}

static int sample_identity(void *state, const struct environment *env, struct report *report)
{
    char board[LABEL_SIZE], kernel[LABEL_SIZE], release[LABEL_SIZE] = "";

    (void)state;
    read_board(env->kernel, board);
    if (kernel_release(env->kernel, kernel, sizeof(kernel)) < 0)
        *kernel = '\0';
    if (*env->settings->system_release_file)
        read_named_release(env, report, release);
    else
        read_os_release(env->kernel, release);
    report_level(report, METRIC_SYSTEM_INFO, LABELS(board, kernel, release), 1);
    return 0;
}

const struct collector system_identity_collector = {
    .id = COLLECTOR_SYSTEM,
    .min_period_ns = 60 * SECOND,
    .sample = sample_identity,
};
