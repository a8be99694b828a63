#include "collectors/devfreq/attribute.h"

#include <errno.h>

void attribute_init(struct attribute *file, struct kernel *kernel, const char *folder,
                    const char *name)
{
    *file = (struct attribute){.kernel = kernel, .folder = folder, .name = name};
}

void attribute_close(struct attribute *file)
{
    source_close(&file->source);
}

bool attribute_exists(const struct attribute *file)
{
    return kernel_find(file->kernel, "%s/%s", file->folder, file->name) == 0;
}

static bool settle(struct attribute *file, ssize_t result)
{
    file->error = result < 0 ? (int)result : 0;
    if (result == -ENODEV)
        attribute_close(file);
    return result >= 0;
}

static bool ensure_open(struct attribute *file)
{
    return file->source || settle(file, source_open(file->kernel, &file->source, SOURCE_ATTRIBUTE,
                                                    "%s/%s", file->folder, file->name));
}

bool attribute_read(struct attribute *file, char *text, size_t size)
{
    return ensure_open(file) && settle(file, source_read(file->source, text, size));
}

bool attribute_read_number(struct attribute *file, int64_t *value)
{
    return ensure_open(file) && settle(file, source_read_number(file->source, value)) &&
           settle(file, *value < 0 ? -EBADMSG : 0);
}

bool attribute_check(const struct attribute *file, struct report *report)
{
    if (file->error)
        (void)report_errno(report, file->error, "%s/%s", file->folder, file->name);
    return !file->error;
}

bool take_turn(int64_t *next_ns, int64_t now_ns, int64_t period_ns)
{
    if (*next_ns && now_ns < *next_ns - period_ns / 10)
        return false;
    *next_ns = GREATER(*next_ns, now_ns) + period_ns;
    return true;
}
