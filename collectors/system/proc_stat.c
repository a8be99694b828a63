#include "collectors/system/proc_stat.h"

#include <errno.h>
#include <string.h>

#include "common/text.h"

/* After these come steal, which is not our work, and guest time, which is in user and nice. */
enum column {
    USER,
    NICE,
    SYSTEM,
    IDLE,
    IOWAIT,
    IRQ,
    SOFTIRQ,
    COLUMN_COUNT
};

static bool parse_cpu(const char *cursor, struct cpu_times *times)
{
    uint64_t cpu, ticks[COLUMN_COUNT];

    if (!text_take_u64(&cursor, &cpu))
        return false;
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (!text_take_u64(&cursor, &ticks[column]))
            return false;
    if (cpu >= MAX_CPUS) {
        times->online.beyond_limit = true;
        return true;
    }
    /* Summed, not taken from the idle time: iowait can fall, and both stop while offline. */
    times->busy_ticks[cpu] =
        ticks[USER] + ticks[NICE] + ticks[SYSTEM] + ticks[IRQ] + ticks[SOFTIRQ];
    times->online.set |= CPU_BIT(cpu);
    return strchr(cursor, '\n') != NULL;
}

int proc_stat_parse(const char *text, struct cpu_times *times)
{
    times->online = (struct cpu_list){0, false};
    for (const char *line = text; line; line = text_next_line(line)) {
        const char *rest = text_after(line, "cpu");

        if (!rest)
            break;
        if (*rest != ' ' && !parse_cpu(rest, times))
            return -EBADMSG;
    }
    return times->online.set ? 0 : -EBADMSG;
}
