#include "collectors/system/cores.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

/* An x86 CPU takes about 2 KB. */
#define CPUINFO_SIZE ((size_t)1024 * 1024)
#define IMPLEMENTER_ARM 0x41

static const struct {
    unsigned part;
    const char *name;
} arm_parts[] = {
    {0xc05, "Cortex-A5"},   {0xc07, "Cortex-A7"},   {0xc08, "Cortex-A8"},    {0xc09, "Cortex-A9"},
    {0xc0d, "Cortex-A12"},  {0xc0e, "Cortex-A17"},  {0xc0f, "Cortex-A15"},   {0xd03, "Cortex-A53"},
    {0xd04, "Cortex-A35"},  {0xd05, "Cortex-A55"},  {0xd07, "Cortex-A57"},   {0xd08, "Cortex-A72"},
    {0xd09, "Cortex-A73"},  {0xd0a, "Cortex-A75"},  {0xd0b, "Cortex-A76"},   {0xd0c, "Neoverse-N1"},
    {0xd0d, "Cortex-A77"},  {0xd41, "Cortex-A78"},  {0xd42, "Cortex-A78AE"}, {0xd44, "Cortex-X1"},
    {0xd46, "Cortex-A510"}, {0xd47, "Cortex-A710"}, {0xd48, "Cortex-X2"},    {0xd4b, "Cortex-A78C"},
    {0xd4d, "Cortex-A715"}, {0xd4e, "Cortex-X3"},   {0xd80, "Cortex-A520"},  {0xd81, "Cortex-A720"},
    {0xd82, "Cortex-X4"},   {0xd85, "Cortex-X925"}, {0xd87, "Cortex-A725"},
};

static void name_arm_core(char *name, unsigned long implementer, unsigned long part)
{
    text_format(name, CORE_NAME_SIZE, "0x%02lx:0x%03lx", implementer, part);
    for (size_t i = 0; i < COUNT_OF(arm_parts) && implementer == IMPLEMENTER_ARM; i++)
        if (arm_parts[i].part == part)
            text_copy(name, CORE_NAME_SIZE, arm_parts[i].name);
}

/* The value of a line "key<blanks>: value", or NULL if it has another key. */
static const char *value_of(const char *line, const char *key)
{
    const char *rest = text_after(line, key);

    if (!rest)
        return NULL;
    rest += strspn(rest, " \t");
    return *rest == ':' ? rest + 1 + strspn(rest + 1, " \t") : NULL;
}

void cores_parse(const char *cpuinfo, struct cores *cores)
{
    uint64_t cpu = MAX_CPUS;
    unsigned long implementer = 0;
    /* Old kernels list all CPUs and then describe one, without saying which. */
    unsigned undescribed = 0;

    cores->arm = strstr(cpuinfo, "CPU implementer") != NULL;
    for (const char *line = cpuinfo; line; line = text_next_line(line)) {
        const char *value = value_of(line, "processor");

        if (value) {
            undescribed++;
            if (!text_take_u64(&value, &cpu))
                cpu = MAX_CPUS;
        }
        value = value_of(line, "CPU implementer");
        if (value)
            implementer = strtoul(value, NULL, 16);
        value = value_of(line, cores->arm ? "CPU part" : "model name");
        if (!value || cpu >= MAX_CPUS || undescribed != 1 || !strchr(value, '\n'))
            continue;
        undescribed = 0;
        if (cores->arm)
            name_arm_core(cores->names[cpu], implementer, strtoul(value, NULL, 16));
        else
            text_format(cores->names[cpu], CORE_NAME_SIZE, "%.*s", (int)strcspn(value, "\n"),
                        value);
    }
}

int cores_read(struct kernel *kernel, struct cores *cores)
{
    char *text = malloc(CPUINFO_SIZE);
    ssize_t length = text ? kernel_read(kernel, text, CPUINFO_SIZE, "/proc/cpuinfo") : -ENOMEM;

    if (length >= 0)
        cores_parse(text, cores);
    free(text);
    return length < 0 ? (int)length : 0;
}

bool cores_are_mixed(const struct cores *cores, uint64_t cpus)
{
    const char *first = NULL;

    FOR_EACH_CPU (cpu, cpus) {
        const char *name = cores->names[cpu];

        if (*name && first && strcmp(name, first) != 0)
            return true;
        if (*name)
            first = name;
    }
    return false;
}
