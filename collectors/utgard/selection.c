#include "collectors/utgard/selection.h"

#include <inttypes.h>

#include "collectors/utgard/parse.h"
#include "common/text.h"

#define NOTHING_SELECTED "-1"
#define VALUE_SIZE 12

void counter_path(char path[KERNEL_PATH_SIZE], enum utgard_unit unit, unsigned instance,
                  const char *file, unsigned counter)
{
    if (unit == UNIT_L2)
        (void)text_format(path, KERNEL_PATH_SIZE, UTGARD_DEBUGFS "/l2/l2%u/%s%u", instance, file,
                          counter);
    else
        (void)text_format(path, KERNEL_PATH_SIZE, UTGARD_DEBUGFS "/profiling/%s/%s%u",
                          unit == UNIT_GP ? "gp" : "pp", file, counter);
}

static const char *as_text(uint32_t event, char text[VALUE_SIZE])
{
    (void)text_format(text, VALUE_SIZE, "%" PRIu32, event);
    return text;
}

void selection_release(struct selection *selection)
{
    while (selection->count > 0)
        switch_release(&selection->switches[--selection->count]);
}

static int acquire_all(struct selection *selection, const struct environment *env,
                       enum utgard_unit unit, unsigned instances, const uint32_t events[2])
{
    for (unsigned i = 0; i < 2 * instances; i++) {
        char path[KERNEL_PATH_SIZE], value[VALUE_SIZE];

        counter_path(path, unit, i / 2, "counter_src", i % 2);
        int error = switch_acquire(env, path, NOTHING_SELECTED, as_text(events[i % 2], value),
                                   &selection->switches[i]);
        if (error < 0) {
            selection_release(selection);
            return error;
        }
        selection->count++;
    }
    return 0;
}

int selection_acquire(struct selection *selection, const struct environment *env,
                      enum utgard_unit unit, unsigned instances, const uint32_t events[2])
{
    struct environment looking = *env;

    /* Someone who uses one counter would find the other changing under them. */
    looking.look_only = true;
    int error = acquire_all(selection, &looking, unit, instances, events);
    selection_release(selection);
    return error < 0 ? error : acquire_all(selection, env, unit, instances, events);
}

int selection_change(struct selection *selection, const uint32_t events[2])
{
    for (unsigned i = 0; i < selection->count; i++) {
        char value[VALUE_SIZE];
        int error = switch_set(selection->switches[i], as_text(events[i % 2], value));

        if (error < 0) {
            selection_release(selection);
            return error;
        }
    }
    return 0;
}
