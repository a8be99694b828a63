#include "collectors/system/cpus.h"

#include <errno.h>
#include <string.h>

#include "common/text.h"

#define LIST_SIZE 4096

static bool take_range(const char **cursor, struct cpu_list *list)
{
    uint64_t first, last;

    if (!text_take_u64(cursor, &first))
        return false;
    last = first;
    if (**cursor == '-') {
        ++*cursor;
        if (!text_take_u64(cursor, &last) || last < first)
            return false;
    }
    for (uint64_t cpu = first; cpu <= last && cpu < MAX_CPUS; cpu++)
        list->set |= CPU_BIT(cpu);
    list->beyond_limit |= last >= MAX_CPUS;
    return true;
}

int cpus_parse(const char *text, struct cpu_list *list)
{
    struct cpu_list found = {0, false};

    for (bool first = true; text[strspn(text, " \r\n")]; first = false)
        if ((!first && !strchr(", ", *text++)) || !take_range(&text, &found))
            return -EBADMSG;
    *list = found;
    return 0;
}

int cpus_read(struct kernel *kernel, struct cpu_list *list, const char *directory, const char *file)
{
    char text[LIST_SIZE];
    ssize_t length = kernel_read(kernel, text, sizeof(text), "%s/%s", directory, file);

    return length < 0 ? (int)length : cpus_parse(text, list);
}

int cpus_possible(struct kernel *kernel, struct cpu_list *list)
{
    return cpus_read(kernel, list, CPU_DIRECTORY, "possible");
}

int cpus_online(struct kernel *kernel, struct cpu_list *list)
{
    return cpus_read(kernel, list, CPU_DIRECTORY, "online");
}

int cpus_watch_online(struct kernel *kernel, struct source **source, struct cpu_list *list)
{
    char text[LIST_SIZE];
    ssize_t result =
        *source ? 0 : source_open(kernel, source, SOURCE_ATTRIBUTE, CPU_DIRECTORY "/online");

    if (result == 0)
        result = source_read(*source, text, sizeof(text));
    if (result < 0)
        source_close(source);
    return result < 0 ? (int)result : cpus_parse(text, list);
}

struct cpu_label cpu_label(int cpu)
{
    char tens = (char)('0' + cpu / 10), units = (char)('0' + cpu % 10);

    return cpu < 10 ? (struct cpu_label){{units}} : (struct cpu_label){{tens, units}};
}
