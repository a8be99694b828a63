#include "collectors/devfreq/runtime_pm.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "common/text.h"

/* The longest timer tick, and a millisecond of rounding. */
#define ACCOUNTING_STEP (11 * MILLISECOND)

int runtime_pm_open(struct runtime_pm *pm, struct kernel *kernel, const char *device_path)
{
    int error =
        source_open(kernel, &pm->status, SOURCE_ATTRIBUTE, "%s/power/runtime_status", device_path);

    if (error >= 0)
        error = source_open(kernel, &pm->active_time, SOURCE_ATTRIBUTE,
                            "%s/power/runtime_active_time", device_path);
    if (error < 0)
        runtime_pm_close(pm);
    return error;
}

void runtime_pm_close(struct runtime_pm *pm)
{
    source_close(&pm->status);
    source_close(&pm->active_time);
    pm->state = POWER_UNKNOWN;
}

static int read_state(struct runtime_pm *pm, enum power_state *state)
{
    static const struct {
        const char *word;
        enum power_state state;
    } states[] = {
        {"suspended", POWER_OFF}, {"active", POWER_ON},           {"suspending", POWER_ON},
        {"resuming", POWER_ON},   {"unsupported", POWER_UNKNOWN}, {"error", POWER_UNKNOWN},
    };
    char text[32];
    ssize_t length = source_read(pm->status, text, sizeof(text));

    if (length < 0)
        return (int)length;
    const char *word = text_trim(text);
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        if (strcmp(word, states[i].word) == 0) {
            *state = states[i].state;
            return 0;
        }
    }
    return -EBADMSG;
}

enum power_state runtime_pm_state(struct runtime_pm *pm)
{
    enum power_state state = POWER_UNKNOWN;

    if (pm->status)
        (void)read_state(pm, &state);
    return state;
}

static void measure(const struct runtime_pm *before, const struct runtime_pm *now,
                    struct power_span *span)
{
    /* Old kernels print a signed 32-bit number, and no stretch is 49 days long. */
    int64_t powered_ns = (uint32_t)(now->active_ms - before->active_ms) * MILLISECOND;
    int64_t elapsed_ns = now->read_ns - before->read_ns;

    if (!increase_fits(powered_ns, elapsed_ns))
        return;
    span->measured = true;
    span->from_ns = before->read_ns;
    span->to_ns = now->read_ns;
    span->powered_ns = powered_ns;
    span->off_throughout = before->state == POWER_OFF && now->state == POWER_OFF && !powered_ns;
    span->on_throughout = before->state == POWER_ON && now->state == POWER_ON &&
                          powered_ns >= elapsed_ns - ACCOUNTING_STEP;
}

int runtime_pm_read(struct runtime_pm *pm, struct power_span *span)
{
    const struct runtime_pm before = *pm;
    int64_t active_ms;

    *span = (struct power_span){.state = POWER_UNKNOWN};
    pm->state = POWER_UNKNOWN;
    if (!pm->status)
        return 0;
    int error = source_read_number(pm->active_time, &active_ms);
    if (error >= 0)
        error = read_state(pm, &pm->state);
    if (error < 0)
        return error;
    pm->active_ms = (uint32_t)active_ms;
    pm->read_ns = source_time(pm->active_time);
    span->state = pm->state;
    if (before.state != POWER_UNKNOWN && pm->state != POWER_UNKNOWN)
        measure(&before, pm, span);
    return 0;
}
