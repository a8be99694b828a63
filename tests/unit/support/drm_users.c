#include "tests/unit/support/drm_users.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

extern const struct collector drm_apps_collector;

static bool is_profiling(const struct drm_users *users)
{
    const char *value = rig_contents(users->rig, users->switch_path);

    return value && value[0] == '1';
}

static void work(struct drm_users *users)
{
    double seconds = to_seconds(users->rig->now_ns - users->worked_ns);

    for (unsigned i = 0; seconds > 0 && i < users->file_count; i++)
        if (users->files[i].load > 0 && is_profiling(users))
            users->files[i].busy_seconds += users->files[i].load * seconds;
    users->worked_ns = users->rig->now_ns;
}

static ssize_t answer_fdinfo(struct drm_users *users, const struct drm_file *file,
                             struct kernel_call *call)
{
    char time[128] = "", text[512];
    const struct drm_file *client = users->files;

    users->fdinfo_reads++;
    while (client->id != file->id)
        client++;
    if (client->error || client->text)
        return client->error ? client->error : rig_answer(call, client->text, strlen(client->text));
    if (users->keys_freeze || is_profiling(users))
        text_format(time, sizeof(time),
                    "drm-engine-fragment:\t%.0f ns\ndrm-engine-vertex-tiler:\t0 ns\n",
                    client->busy_seconds * 1e9);
    text_format(text, sizeof(text),
                "pos:\t0\ndrm-driver:\tpanfrost\ndrm-client-id:\t%u\n%s"
                "drm-shared-memory:\t%u KiB\ndrm-resident-memory:\t%u KiB\n",
                client->id, time, client->shared_kib, client->resident_kib);
    return rig_answer(call, text, strlen(text));
}

static ssize_t answer_descriptors(struct drm_users *users, int pid, struct kernel_call *call)
{
    char text[2048] = "", path[32];

    users->looks++;
    users->rig->now_ns += users->look_ns;
    text_format(path, sizeof(path), "/proc/%d/stat", pid);
    if (pid == users->denied_pid || !rig_contents(users->rig, path))
        return pid == users->denied_pid ? -EACCES : -ENOENT;
    for (unsigned i = 0; i < users->file_count; i++)
        if (users->files[i].pid == pid)
            text_format(text + strlen(text), sizeof(text) - strlen(text), "%d /dev/dri/%s\n",
                        users->files[i].fd, users->files[i].node);
    return rig_answer(call, text, strlen(text));
}

static ssize_t hook(struct rig *rig, struct kernel_call *call)
{
    struct drm_users *users = rig->context;
    const char *rest = text_after(call->name, "/proc/");
    uint64_t pid, fd;

    work(users);
    if (call->operation == KERNEL_READ_BYTES) {
        bool opened = users->opened;

        users->opened = false;
        return rig_answer(call, "event", opened ? 5 : 0);
    }
    if (!rest || !text_take_u64(&rest, &pid) || call->operation == KERNEL_CLOSE)
        return RIG_NOT_HANDLED;
    if (call->operation == KERNEL_GPU_DESCRIPTORS)
        return answer_descriptors(users, (int)pid, call);
    rest = text_after(rest, "/fdinfo/");
    if (!rest || !text_take_u64(&rest, &fd))
        return RIG_NOT_HANDLED;
    for (unsigned i = 0; i < users->file_count; i++)
        if (users->files[i].pid == (int)pid && users->files[i].fd == (int)fd)
            return call->operation == KERNEL_OPEN ? 0
                                                  : answer_fdinfo(users, &users->files[i], call);
    return -ENOENT;
}

int users_set_up(void **state)
{
    struct drm_users *users = calloc(1, sizeof(*users));

    assert_non_null(users);
    struct rig *rig = users->rig = rig_new();
    rig->hook = hook;
    rig->context = *state = users;
    users->worked_ns = rig->now_ns;
    users->look_ns = 200 * MICROSECOND;
    users->switch_path = PROFILING;
    text_copy(users->runtime, sizeof(users->runtime), "/tmp/mali-apps-XXXXXX");
    assert_non_null(mkdtemp(users->runtime));
    text_copy(rig->settings.path_runtime, sizeof(rig->settings.path_runtime), users->runtime);
    rig_write(rig, PROFILING, "0\n");
    users_spawn(users, 1, "init");
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

int users_tear_down(void **state)
{
    struct drm_users *users = *state;

    rig_free(users->rig);
    int result = nftw(users->runtime, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(users);
    return result;
}

void users_start(struct drm_users *users, const char *driver)
{
    rig_add_drm_gpu(users->rig, driver);
    users->opened = false;
    rig_start(users->rig, &drm_apps_collector, NULL);
}

void users_set_stat(struct drm_users *users, int pid, const char *name, int cpu_ticks, int start)
{
    char path[32];

    text_format(path, sizeof(path), "/proc/%d/stat", pid);
    rig_write(users->rig, path, "%d (%s) S 1 1 1 0 -1 0 0 0 0 0 %d 0 0 0 20 0 1 0 %d 4096 1\n", pid,
              name, cpu_ticks, start);
}

void users_spawn(struct drm_users *users, int pid, const char *name)
{
    char path[32];

    users_set_stat(users, pid, name, 0, pid);
    text_format(path, sizeof(path), "/proc/%d/status", pid);
    rig_write(users->rig, path, "Name:\tx\nTgid:\t%d\n", pid);
    text_format(path, sizeof(path), "/proc/%d/cgroup", pid);
    rig_write(users->rig, path, "0::/system.slice/%s.service\n", name);
    rig_write(users->rig, "/proc/loadavg", "0.00 0.00 0.00 1/100 %d\n", pid);
}

void users_exit(struct drm_users *users, int pid)
{
    char path[32];

    for (unsigned i = 0; i < users->file_count; i++)
        if (users->files[i].pid == pid)
            users->files[i].pid = 0;
    text_format(path, sizeof(path), "/proc/%d", pid);
    rig_remove(users->rig, path);
}

void users_share(struct drm_users *users, int pid, int fd, unsigned id)
{
    assert_true(users->file_count < MAX_TEST_FILES);
    work(users);
    users->files[users->file_count++] =
        (struct drm_file){.pid = pid, .fd = fd, .id = id, .node = "renderD128"};
}

struct drm_file *users_open(struct drm_users *users, int pid, int fd, unsigned id, double load)
{
    users_share(users, pid, fd, id);
    users->opened = true;
    users->files[users->file_count - 1].load = load;
    return &users->files[users->file_count - 1];
}

void users_list(struct drm_users *users, const int *pids)
{
    char text[1024] = "             command  tgid dev master a   uid      magic\n";

    for (; *pids; pids++)
        text_format(text + strlen(text), sizeof(text) - strlen(text),
                    "%20s %5d 128   n    n     0          0\n", "a\n  77 b", *pids);
    rig_write(users->rig, USER_LIST, "%s", text);
}

double users_app_busy(const struct drm_users *users, const char *name)
{
    char service[64];

    text_format(service, sizeof(service), "%s.service", name);
    const char *const *labels = LABELS("0", name, service, "fragment");
    return rig_has(users->rig, METRIC_APP_BUSY, labels)
               ? rig_value(users->rig, METRIC_APP_BUSY, labels)
               : -1;
}
