#include "collectors/apps/process.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "collectors/apps/cgroup.h"
#include "common/text.h"

/* USER_HZ, which is the same on every Arm and x86 kernel. */
#define TICKS_PER_SECOND 100.0

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    FIELD_STATE = 3,
    FIELD_USER_TIME = 14,
    FIELD_AFTER_SYSTEM_TIME = 16,
    FIELD_START_TIME = 22
};

static const char *skip_fields(const char *cursor, int count)
{
    for (; count > 0; count--) {
        cursor += strspn(cursor, " ");
        cursor += strcspn(cursor, " ");
    }
    return cursor;
}

int process_parse_stat(const char *text, struct process *process)
{
    /* The name is not escaped and may hold anything, but no later field has a bracket. */
    const char *name = strchr(text, '('), *name_end = strrchr(text, ')');
    uint64_t user, system, start;

    if (!name || !name_end || name_end < name)
        return -EBADMSG;
    const char *cursor = skip_fields(name_end + 1, FIELD_USER_TIME - FIELD_STATE);
    if (!text_take_u64(&cursor, &user) || !text_take_u64(&cursor, &system))
        return -EBADMSG;
    cursor = skip_fields(cursor, FIELD_START_TIME - FIELD_AFTER_SYSTEM_TIME);
    if (!text_take_u64(&cursor, &start) || *cursor != ' ')
        return -EBADMSG;
    text_copy(process->app, LESSER(sizeof(process->app), (size_t)(name_end - name)), name + 1);
    process->start_ticks = start;
    process->cpu_seconds = ((double)user + (double)system) / TICKS_PER_SECOND;
    return 0;
}

static int read_stat(struct kernel *kernel, struct process *process)
{
    char text[PROCESS_STAT_SIZE];
    ssize_t length = kernel_read(kernel, text, sizeof(text), "/proc/%d/stat", process->pid);

    if (length < 0)
        return length == -ENOENT ? -ESRCH : (int)length;
    return process_parse_stat(text, process);
}

/* A status too long to read, as with thousands of groups, leaves the thread to stand for itself. */
int process_of_thread(struct kernel *kernel, int pid)
{
    char text[4096];
    uint64_t group;

    if (kernel_read(kernel, text, sizeof(text), "/proc/%d/status", pid) == -ENOENT)
        return -ESRCH;
    for (const char *line = text; line; line = text_next_line(line)) {
        const char *value = text_after(line, "Tgid:");

        if (value && text_take_u64(&value, &group) && group > 0 && group <= INT_MAX)
            return (int)group;
    }
    return pid;
}

void process_read_service(struct kernel *kernel, struct process *process)
{
    char text[8192];

    if (kernel_read(kernel, text, sizeof(text), "/proc/%d/cgroup", process->pid) >= 0)
        cgroup_service(text, process->service, sizeof(process->service));
}

int process_identify(struct kernel *kernel, int pid, struct process *process)
{
    int group = process_of_thread(kernel, pid);
    struct process found = {.pid = group > 0 ? group : pid};
    int error = read_stat(kernel, &found);

    if (error < 0)
        return error;
    process_read_service(kernel, &found);
    *process = found;
    return 0;
}

int process_refresh(struct kernel *kernel, struct process *process)
{
    struct process found = *process;
    int error = read_stat(kernel, &found);

    if (error < 0)
        return error;
    if (found.start_ticks != process->start_ticks)
        return -ESRCH;
    *process = found;
    return 0;
}

int process_own_pid(struct kernel *kernel)
{
    char path[KERNEL_PATH_SIZE];
    uint64_t pid;

    if (kernel_resolve(kernel, path, sizeof(path), "/proc/self") < 0)
        return 0;
    const char *name = text_basename(path);
    return text_take_u64(&name, &pid) && pid <= INT_MAX ? (int)pid : 0;
}

/* Process 2 is the parent of the kernel's threads. */
bool process_is_confined(struct kernel *kernel)
{
    struct process second;

    return process_own_pid(kernel) > 0 &&
           (process_identify(kernel, 2, &second) < 0 || strcmp(second.app, "kthreadd") != 0);
}
