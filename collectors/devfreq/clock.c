#include "collectors/devfreq/clock.h"

#include "collectors/devfreq/parse.h"

#define TABLE_PERIOD (60 * SECOND)

const struct clock_files devfreq_clock_files = {"cur_freq", "target_freq", "available_frequencies",
                                                1};

void device_clock_open(struct device_clock *clock, struct kernel *kernel, const char *folder,
                       const struct clock_files *files)
{
    *clock = (struct device_clock){.files = files};
    attribute_init(&clock->clock, kernel, folder, files->clock);
    attribute_init(&clock->cached_clock, kernel, folder, files->cached_clock);
    attribute_init(&clock->table, kernel, folder, files->table);
    /* cur_freq was itself the cached number until target_freq was added. */
    if (files->cached_clock && !attribute_exists(&clock->cached_clock))
        clock->cached_clock.name = NULL;
}

void device_clock_close(struct device_clock *clock)
{
    attribute_close(&clock->clock);
    attribute_close(&clock->cached_clock);
    attribute_close(&clock->table);
}

static double to_hertz(const struct device_clock *clock, double value)
{
    double hertz = value * clock->files->hertz;

    return hertz >= LEAST_HERTZ ? hertz : 0;
}

double device_clock_read(struct device_clock *clock, bool may_be_off, struct report *report)
{
    struct attribute *file =
        may_be_off && clock->cached_clock.name ? &clock->cached_clock : &clock->clock;
    int64_t value = 0;

    (void)attribute_read_number(file, &value);
    if (!attribute_check(file, report))
        return 0;
    double hertz = to_hertz(clock, (double)value);
    /* Some vendor drivers say 0 while the device is off. */
    if (hertz == 0 && value != 0)
        report_problem(report, PROBLEM_NO_CLOCK, "%s/%s is in an unknown unit", file->folder,
                       file->name);
    return hertz;
}

static void read_table(struct device_clock *clock)
{
    char text[ATTRIBUTE_SIZE];
    struct clock_list list;

    if (!attribute_read(&clock->table, text, sizeof(text)))
        return;
    clock->table.error = parse_clock_list(text, &list);
    if (clock->table.error)
        return;
    clock->states = GREATER(clock->states, list.count);
    clock->top_hertz = GREATER(clock->top_hertz, to_hertz(clock, (double)list.top));
}

double device_clock_top(struct device_clock *clock, int64_t now_ns, struct report *report)
{
    if (!clock->table.name)
        return 0;
    if (take_turn(&clock->next_table_ns, now_ns, TABLE_PERIOD) || clock->table.error)
        read_table(clock);
    return attribute_check(&clock->table, report) ? clock->top_hertz : 0;
}

bool device_clock_is_gone(const struct device_clock *clock)
{
    char path[KERNEL_PATH_SIZE];

    return (clock->clock.error || clock->cached_clock.error) &&
           kernel_resolve(clock->clock.kernel, path, sizeof(path), "%s", clock->clock.folder) < 0;
}
