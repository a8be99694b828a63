#include "collectors/pmu/perf_sysfs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/system/cpus.h"
#include "common/text.h"

int perf_format_place(const char *format, uint64_t value, struct event_code *code)
{
    static const char *const words[COUNT_OF(code->config)] = {"config:", "config1:", "config2:"};

    for (size_t word = 0; word < COUNT_OF(words); word++) {
        const char *ranges = text_after(format, words[word]);
        struct cpu_list bits; /* bits are listed just as CPUs are */

        if (!ranges || cpus_parse(ranges, &bits) < 0 || bits.beyond_limit)
            continue;
        for (uint64_t left = bits.set; left; left &= left - 1, value >>= 1)
            code->config[word] |= (value & 1) << __builtin_ctzll(left);
        return value ? -EBADMSG : 0;
    }
    return -EBADMSG;
}

int perf_sysfs_type(struct kernel *kernel, const char *pmu, uint32_t *type)
{
    int64_t number;
    int result = kernel_read_number(kernel, &number, PMU_DIRECTORY "/%s/type", pmu);

    if (result < 0)
        return result;
    if (number < 0 || number > UINT32_MAX)
        return -EBADMSG;
    *type = (uint32_t)number;
    return 0;
}

/* A term is "field=number", or a bare field that stands for 1. */
static int place_term(struct kernel *kernel, const char *pmu, char *term, struct event_code *code)
{
    char format[128], *number = strchr(term, '='), *end;
    uint64_t value = 1;

    if (number) {
        *number++ = '\0';
        value = strtoull(number, &end, 0);
        if (end == number || *end)
            return -EBADMSG;
    }
    ssize_t length =
        kernel_read_line(kernel, format, sizeof(format), PMU_DIRECTORY "/%s/format/%s", pmu, term);
    return length < 0 ? (int)length : perf_format_place(format, value, code);
}

int perf_sysfs_event(struct kernel *kernel, const char *pmu, const char *event,
                     struct event_code *code)
{
    struct event_code found = {.type = code->type};
    char terms[256], *rest = terms;
    ssize_t result =
        kernel_read_line(kernel, terms, sizeof(terms), PMU_DIRECTORY "/%s/events/%s", pmu, event);

    if (result == 0)
        return -EBADMSG;
    while (result >= 0 && rest)
        result = place_term(kernel, pmu, strsep(&rest, ","), &found);
    if (result < 0)
        return (int)result;
    *code = found;
    return 0;
}
