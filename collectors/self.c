/* The exporter's own version, cost and mishaps. It looks at the real /proc, not at the seam. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collectors/collector.h"
#include "common/text.h"

#ifdef __clang__
#define COMPILER "clang " __clang_version__
#else
#define COMPILER "gcc " __VERSION__
#endif

/* /proc is slow, and these figures hardly move. */
#define PERIOD (15 * SECOND)

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_STATE = 3,
    STAT_THREADS = 20,
    STAT_VIRTUAL = 23,
    STAT_RESIDENT = 24
};

struct usage {
    double threads, virtual_bytes, resident_bytes;
};

struct self {
    int64_t read_again_ns;
    int http_pid, runtime_error;
    unsigned http_losses;
    int64_t sampled_ns, pause_ns;
    int64_t paused_until_ns, replaced_until_ns; /* how long each is shown */
};

static int add_usage(const char *process, struct usage *usage)
{
    char text[1024];
    int64_t fields[STAT_RESIDENT + 1];

    (void)text_format(text, sizeof(text), "/proc/%s/stat", process);
    int fd = open(text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    ssize_t length = read(fd, text, sizeof(text) - 1);
    (void)close(fd);
    text[GREATER(length, 0)] = '\0';

    const char *cursor = strrchr(text, ')');
    if (!cursor || strlen(cursor) < sizeof(") S"))
        return -EBADMSG;
    cursor += strlen(") S");
    for (int field = STAT_STATE + 1; field <= STAT_RESIDENT; field++)
        if (!text_take_i64(&cursor, &fields[field]))
            return -EBADMSG;
    usage->threads += (double)fields[STAT_THREADS];
    usage->virtual_bytes += (double)fields[STAT_VIRTUAL];
    usage->resident_bytes += (double)fields[STAT_RESIDENT] * getpagesize();
    return 0;
}

static bool report_memory(struct report *report, int http_pid)
{
    struct usage usage = {0};
    char http[16];

    (void)text_format(http, sizeof(http), "%d", http_pid);
    if (add_usage("self", &usage) < 0 || (http_pid > 0 && add_usage(http, &usage) < 0))
        return false;
    report_level(report, METRIC_PROCESS_RESIDENT, NO_LABELS, usage.resident_bytes);
    report_level(report, METRIC_PROCESS_VIRTUAL, NO_LABELS, usage.virtual_bytes);
    report_level(report, METRIC_PROCESS_THREADS, NO_LABELS, usage.threads);
    return true;
}

static void report_descriptors(struct report *report)
{
    DIR *directory = opendir("/proc/self/fd");
    struct rlimit limit;

    if (directory) {
        int count = -3; /* ".", ".." and the listing's own */

        while (readdir(directory))
            count++;
        (void)closedir(directory);
        report_level(report, METRIC_PROCESS_OPEN_FDS, NO_LABELS, count);
    }
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        report_level(report, METRIC_PROCESS_MAX_FDS, NO_LABELS, (double)limit.rlim_cur);
}

static int64_t cpu_time_ns(int http_pid)
{
    int64_t total_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    struct rusage ended;
    clockid_t http_clock;

    if (http_pid > 0 && clock_getcpuclockid(http_pid, &http_clock) == 0)
        total_ns += clock_ns(http_clock);
    if (getrusage(RUSAGE_CHILDREN, &ended) == 0)
        total_ns += (ended.ru_utime.tv_sec + ended.ru_stime.tv_sec) * SECOND +
                    (ended.ru_utime.tv_usec + ended.ru_stime.tv_usec) * MICROSECOND;
    return total_ns;
}

/* A mishap is shown for as long as a peak is, so that no scrape misses it. */
static void notice_mishaps(struct self *self, const struct environment *env, int64_t now_ns)
{
    int64_t shown_until_ns = now_ns + env->settings->sampling_peak_window;
    unsigned http_losses = env->service->http_losses;
    int runtime_error = env->service->runtime_error;

    if (self->sampled_ns &&
        now_ns - self->sampled_ns > longest_silence(env->settings->sampling_interval)) {
        self->pause_ns = now_ns - self->sampled_ns;
        self->paused_until_ns = shown_until_ns;
        self->read_again_ns = 0;
    }
    if (self->sampled_ns && http_losses != self->http_losses) {
        self->replaced_until_ns = shown_until_ns;
        self->read_again_ns = 0;
    }
    if (runtime_error != self->runtime_error)
        self->read_again_ns = 0;
    self->http_losses = http_losses;
    self->runtime_error = runtime_error;
    self->sampled_ns = now_ns;
}

static void report_mishaps(struct self *self, const struct environment *env, struct report *report)
{
    if (self->sampled_ns < self->paused_until_ns) {
        report_problem(report, PROBLEM_PAUSED, "no sample for %.0f s", to_seconds(self->pause_ns));
        self->read_again_ns = LESSER(self->read_again_ns, self->paused_until_ns);
    }
    if (self->sampled_ns < self->replaced_until_ns) {
        report_problem(report, PROBLEM_HTTP_REPLACED, "no total is lost");
        self->read_again_ns = LESSER(self->read_again_ns, self->replaced_until_ns);
    }
    if (self->runtime_error)
        (void)report_errno(report, self->runtime_error, "serving without %s",
                           env->settings->path_runtime);
}

static int sample(void *state, const struct environment *env, struct report *report)
{
    struct self *self = state;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    int http_pid = env->service ? env->service->http_pid : 0;

    if (env->service)
        notice_mishaps(self, env, now_ns);
    if (now_ns < self->read_again_ns && http_pid == self->http_pid) {
        report_unchanged(report);
        return 0;
    }
    self->read_again_ns = now_ns + PERIOD - 10 * MILLISECOND;
    self->http_pid = http_pid;
    report_level(report, METRIC_BUILD_INFO, LABELS(VERSION, COMPILER), 1);
    if (!env->service)
        return 0;
    report_level(report, METRIC_PROCESS_START, NO_LABELS, to_seconds(env->service->started_ns));
    report_own_total(report, METRIC_PROCESS_CPU, NO_LABELS, to_seconds(cpu_time_ns(http_pid)));
    if (!report_memory(report, http_pid))
        self->read_again_ns = now_ns + SECOND;
    report_descriptors(report);
    report_mishaps(self, env, report);
    return 0;
}

extern const struct collector self_collector;
const struct collector self_collector = {
    .id = COLLECTOR_EXPORTER,
    .state_size = sizeof(struct self),
    .sample = sample,
};
