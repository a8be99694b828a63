#include "exporter/config/config.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "common/clock.h"
#include "common/text.h"
#include "exporter/config/duration.h"
#include "exporter/config/file.h"

#define SHORTEST_SERVICE_INTERVAL (10 * MILLISECOND)

struct loader {
    struct invocation *invocation;
    char **next, **end; /* the arguments that are left */
    struct config_file file;
    char error[1024];
};

static PRINTF_LIKE(2) int fail(struct loader *loader, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(loader->error, sizeof(loader->error), format, arguments);
    va_end(arguments);
    return -EINVAL;
}

static int refuse_flag(struct loader *loader, const char *argument, const char *name)
{
    const char *positive = text_after(name, "no-");
    const struct option_info *nearest = option_nearest(positive ? positive : name, false);
    const char *meant = text_distance(name, "help") <= 1      ? "help"
                        : text_distance(name, "version") <= 2 ? "version"
                                                              : nearest->flag;

    return fail(loader, "unknown flag %.*s; did you mean --%s%s?",
                (int)LESSER(strcspn(argument, "="), OPTION_NAME_SIZE), argument,
                positive && nearest->type == OPTION_SWITCH ? "no-" : "", meant);
}

/* Without a value of its own, a switch is turned on and any other flag takes the next word. */
static int set_flag(struct loader *loader, const struct option_info *option, const char *value)
{
    struct settings *settings = &loader->invocation->settings;
    char fault[384], list[2 * OPTION_VALUE_SIZE];

    if (!value && option->type == OPTION_SWITCH)
        value = "yes";
    if (!value && loader->next < loader->end && !text_after(*loader->next, "--"))
        value = *loader->next++;
    if (!value)
        return fail(loader, "--%s needs a value", option->flag);
    if (option->type == OPTION_LIST && loader->invocation->flagged[option - option_table]) {
        option_get(option, settings, list);
        text_format(list + strlen(list), sizeof(list) - strlen(list), ",%s", value);
        value = list;
    }
    if (option_set(option, settings, value, fault, sizeof(fault)) < 0)
        return fail(loader, "--%s: %s", option->flag, fault);
    loader->invocation->flagged[option - option_table] = true;
    return 0;
}

static int ask_for_help(struct loader *loader, const char *format)
{
    if (format && !help_format_find(format, &loader->invocation->help_format))
        return fail(loader, "--help takes config, man or markdown, not \"%.60s\"", format);
    loader->invocation->help = true;
    return 0;
}

static int take_long_flag(struct loader *loader, const char *argument, const char *name)
{
    const char *equals = strchr(argument, '='), *value = equals ? equals + 1 : NULL;
    const char *positive = text_after(name, "no-");
    const struct option_info *option = option_find(positive ? positive : name);

    if (strcmp(name, "help") == 0)
        return ask_for_help(loader, value);
    if (strcmp(name, "version") == 0) {
        loader->invocation->version = true;
        return 0;
    }
    if (!option)
        return refuse_flag(loader, argument, name);
    if (!positive)
        return set_flag(loader, option, value);
    if (option->type != OPTION_SWITCH)
        return fail(loader, "--%s takes a value, so there is no --%s", option->flag, name);
    return value ? fail(loader, "--%s takes no value", name) : set_flag(loader, option, "no");
}

static int take_flag(struct loader *loader, const char *argument)
{
    const char *start = argument + (argument[1] == '-' ? 2 : 1), *attached = argument + 2;
    char name[OPTION_NAME_SIZE];

    text_format(name, sizeof(name), "%.*s", (int)strcspn(start, "="), start);
    if (argument[1] == '-')
        return take_long_flag(loader, argument, name);
    if (strcmp(argument, "-h") == 0 || strcmp(argument, "-V") == 0)
        return take_long_flag(loader, argument, argument[1] == 'h' ? "help" : "version");
    /* "-once" is a long flag that lacks a dash, not "-o nce". */
    const struct option_info *option = option_find_short(argument[1]);
    if (!option || option_find(name))
        return refuse_flag(loader, argument, name);
    return set_flag(loader, option, *attached ? attached + (*attached == '=') : NULL);
}

static int take_arguments(struct loader *loader)
{
    struct invocation *invocation = loader->invocation;
    int result = 0;

    while (result == 0 && loader->next < loader->end) {
        const char *argument = *loader->next++;

        if (strcmp(argument, "--") == 0) {
            invocation->child = loader->next;
            return loader->next < loader->end ? 0 : fail(loader, "no command follows \"--\"");
        }
        if (argument[0] == '-' && argument[1])
            result = take_flag(loader, argument);
        else if (invocation->command)
            result =
                fail(loader, "unexpected \"%.60s\"; a program to run goes after \"--\"", argument);
        else
            invocation->command = argument;
    }
    return result;
}

static int take_file(struct loader *loader)
{
    struct settings *settings = &loader->invocation->settings;
    struct config_file *file = &loader->file;
    bool named = loader->invocation->flagged[OPTION_FOR_config_file];

    file->path = named ? settings->config_file : DEFAULT_CONFIG_FILE;
    if (!*file->path)
        return 0;
    int result = config_file_read(file);
    if (result < 0)
        return result == -ENOENT && !named ? 0 : fail(loader, "%s", file->error);
    FOR_EACH_OPTION (option)
        if (file->line[option - option_table] &&
            !loader->invocation->flagged[option - option_table])
            memcpy((char *)settings + option->offset, (char *)&file->settings + option->offset,
                   option->size);
    return 0;
}

/* Names the flag, or the file and line, that the value came from. */
static int refuse_value(struct loader *loader, enum option_id id, const char *why, int64_t limit_ns)
{
    const struct option_info *option = &option_table[id];
    char value[OPTION_VALUE_SIZE], limit[32];

    option_get(option, &loader->invocation->settings, value);
    duration_format(limit, sizeof(limit), limit_ns);
    if (loader->invocation->flagged[id])
        return fail(loader, "--%s: %s is %s, %s", option->flag, value, why, limit);
    return fail(loader, "%s:%u: %s: %s is %s, %s", loader->file.path, loader->file.line[id],
                option->flag, value, why, limit);
}

static bool was_given(const struct loader *loader, enum option_id id)
{
    return loader->invocation->flagged[id] || loader->file.line[id];
}

static int fit_window(struct loader *loader, enum option_id id, int64_t *window_ns)
{
    int64_t interval_ns = loader->invocation->settings.sampling_interval;

    if (*window_ns < interval_ns && was_given(loader, id))
        return refuse_value(loader, id, "shorter than sampling.interval", interval_ns);
    *window_ns = GREATER(*window_ns, interval_ns);
    return 0;
}

static int check_timing(struct loader *loader)
{
    struct settings *settings = &loader->invocation->settings;
    bool service = !loader->invocation->command && !settings->once;

    if (service && settings->sampling_interval < SHORTEST_SERVICE_INTERVAL)
        return refuse_value(loader, OPTION_FOR_sampling_interval,
                            "under the least that the service takes", SHORTEST_SERVICE_INTERVAL);
    int result = fit_window(loader, OPTION_FOR_sampling_window, &settings->sampling_window);
    if (result < 0)
        return result;
    return fit_window(loader, OPTION_FOR_sampling_peak_window, &settings->sampling_peak_window);
}

static int load(struct loader *loader)
{
    struct settings *settings = &loader->invocation->settings;
    int result = take_arguments(loader);

    /* Help must be there for someone whose file is broken. */
    if (result < 0 || loader->invocation->help || loader->invocation->version)
        return result;
    result = take_file(loader);
    /* Whoever wants a textfile runs node_exporter, which has the default port. */
    if (*settings->textfile_directory && !was_given(loader, OPTION_FOR_web_listen_address))
        (void)text_copy(settings->web_listen_address, sizeof(settings->web_listen_address), "none");
    return result < 0 ? result : check_timing(loader);
}

int config_load(int argc, char **argv, struct invocation *invocation, char *error, size_t size)
{
    struct loader loader = {.invocation = invocation, .next = argv + 1, .end = argv + argc};

    memset(invocation, 0, sizeof(*invocation));
    settings_set_defaults(&invocation->settings);
    int result = load(&loader);
    if (result < 0)
        text_make_printable(error, size, loader.error);
    return result;
}
