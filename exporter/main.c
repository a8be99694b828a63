#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"
#include "common/text.h"
#include "exporter/commands/commands.h"
#include "exporter/http/process.h"

#define MOST_TYPING_MISTAKES 2

static const struct command {
    const char *name;
    int (*run)(const struct invocation *invocation);
    bool takes_child;
    const char *flags; /* those without a dot that it uses, besides --replay */
    const char *help;
} commands[] = {
    {"doctor", doctor_main, false, "--output --json",
     "Say what works on this board, and the cure for what does not."},
    {"top", top_main, false, "--duration --output --json",
     "Show the GPU's load and its users, live."},
    {"stat", stat_main, true, "--duration --output --json --events --list",
     "Sum up what the GPU does while a program runs, as perf stat does."},
    {"record", record_main, true, "--duration --output --json --events --metrics",
     "Log metrics and counters as CSV, a row for each sample."},
    {"trace", trace_main, true, "--duration --output --json --events --metrics",
     "Write a timeline of jobs, frames and counters for Perfetto."},
    {"capture", capture_main, true, "--duration --output --print-metrics",
     "Save what the kernel answers, for --replay or a bug report."},
    {"restore", restore_main, false, "",
     "Put back the kernel switches that a killed process left set."},
};

static void print_help(enum help_format format)
{
    if (format != HELP_TEXT) {
        config_print_options(stdout, format);
        return;
    }
    (void)printf("Usage: mali-exporter [OPTION]...\n"
                 "       mali-exporter COMMAND [OPTION]... [-- PROGRAM [ARGUMENT]...]\n\n"
                 "With no command, serves the metrics of Arm Mali GPUs to Prometheus.\n\n"
                 "Commands:\n");
    for (const struct command *c = commands; c < commands + COUNT_OF(commands); c++) {
        (void)printf("  %-9s%s\n", c->name, c->help);
        if (*c->flags)
            (void)printf("%11s%s%s\n", "", c->flags, c->takes_child ? " -- PROGRAM" : "");
    }
    (void)printf("\nOptions:\n");
    config_print_help(stdout);
}

static const struct command *find_command(const char *name)
{
    const struct command *nearest = commands;

    for (const struct command *c = commands; c < commands + COUNT_OF(commands); c++) {
        if (strcmp(c->name, name) == 0)
            return c;
        if (text_distance(c->name, name) < text_distance(nearest->name, name))
            nearest = c;
    }
    if (text_distance(nearest->name, name) <= MOST_TYPING_MISTAKES)
        log_error("unknown command '%s'; did you mean '%s'?", name, nearest->name);
    else
        log_error("unknown command '%s'; see --help", name);
    return NULL;
}

/* Or `--once --output=FILE` would succeed, and write no file. */
static bool uses_every_flag(const struct invocation *invocation, const char *name,
                            const char *flags)
{
    FOR_EACH_OPTION (option) {
        char flag[OPTION_NAME_SIZE];

        if (!invocation->flagged[option - option_table] || strchr(option->flag, '.') ||
            option == &option_table[OPTION_FOR_replay])
            continue;
        (void)text_format(flag, sizeof(flag), "--%s", option->flag);
        if (!strstr(flags, flag)) {
            log_error("%s takes no %s; see --help", name, flag);
            return false;
        }
    }
    return true;
}

static int run(const struct invocation *invocation, int argc, char **argv)
{
    const struct command *command = invocation->command ? find_command(invocation->command) : NULL;
    const char *name = command                     ? command->name
                       : invocation->settings.once ? "--once"
                                                   : "the service";

    if (invocation->command && !command)
        return EXIT_USAGE;
    if (!uses_every_flag(invocation, name, command ? command->flags : "--once"))
        return EXIT_USAGE;
    if (invocation->child && !(command && command->takes_child)) {
        log_error("%s runs no program; see --help", name);
        return EXIT_USAGE;
    }
    if (invocation->child && invocation->settings.list) {
        log_error("--list runs no program; see --help");
        return EXIT_USAGE;
    }
    if (invocation->child && invocation->settings.duration > 0) {
        log_error("%s runs for --duration or for as long as a program, not both", name);
        return EXIT_USAGE;
    }
    if (command)
        return command->run(invocation);
    return invocation->settings.once ? once_main(invocation) : service_main(invocation, argc, argv);
}

/* Or the first files opened would take their numbers, and the log. Writing to them still fails. */
static void occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv)
{
    struct invocation invocation;
    char error[1024];

    occupy_closed_streams();
    if (argc == 2 && strcmp(argv[1], HTTP_PROCESS_ARGUMENT) == 0)
        return http_process_main();
    if (config_load(argc, argv, &invocation, error, sizeof(error)) < 0) {
        log_error("%s", error);
        return EXIT_USAGE;
    }
    if (invocation.help) {
        print_help(invocation.help_format);
        return EXIT_SUCCESS;
    }
    if (invocation.version) {
        (void)printf("mali-exporter %s\n", VERSION);
        return EXIT_SUCCESS;
    }
    log_configure((enum log_level)invocation.settings.log_level, invocation.settings.log_syslog);
    return run(&invocation, argc, argv);
}
