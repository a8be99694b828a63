/* The conventions of Prometheus and OpenMetrics, held against every row of the tables. */
#include <regex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "collectors/metrics.h"
#include "common/text.h"

#define FOR_EACH_METRIC(m)                                                                         \
    for (const struct metric_info *(m) = metric_table; (m) < metric_table + METRIC_COUNT; (m)++)

#define WORDS "[a-z][a-z0-9]*(_[a-z0-9]+)*"

static bool matches(const char *text, const char *pattern)
{
    regex_t expression;

    assert_int_equal(regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB), 0);
    bool found = regexec(&expression, text, 0, NULL, 0) == 0;
    regfree(&expression);
    return found;
}

static void require(bool holds, const struct metric_info *metric, const char *rule)
{
    if (!holds)
        fail_msg("%s: %s", metric->name, rule);
}

struct name {
    char text[128];
};

static struct name family_of(const struct metric_info *metric)
{
    bool has_suffix = metric->type == TYPE_COUNTER || metric->type == TYPE_INFO;
    struct name name;

    assert_true(text_copy(name.text, sizeof(name.text), metric->name));
    if (has_suffix)
        *strrchr(name.text, '_') = '\0';
    return name;
}

static void names_tell_the_type(void **state)
{
    (void)state;
    FOR_EACH_METRIC(m)
    {
        require(matches(m->name, "^(mali|process)_" WORDS "$"), m, "not lower-case words");
        require(matches(m->name, "_total$") == (m->type == TYPE_COUNTER), m,
                "_total is for counters");
        require(matches(m->name, "_info$") == (m->type == TYPE_INFO), m, "_info is for info");
        require(!matches(m->name, "_(count|sum|bucket|created)$"), m, "a reserved suffix");
    }
}

static void names_end_in_their_base_unit(void **state)
{
    (void)state;
    FOR_EACH_METRIC(m)
    {
        struct name family = family_of(m);
        char ending[64];

        assert_true(text_format(ending, sizeof(ending), "_%s$", m->unit));
        if (*m->unit)
            require(matches(family.text, ending) && m->type != TYPE_INFO, m, "the wrong unit");
        else
            require(
                !matches(family.text, "_(seconds|bytes|ratio|hertz|celsius|volts|watts|joules)$"),
                m, "its unit is not declared");
        require(
            !matches(m->name, "_((milli|micro|nano|kilo|mega)[a-z]+|percent|[mun]s|[km]?hz)(_|$)"),
            m, "not a base unit");
    }
}

static void no_family_can_be_taken_for_another(void **state)
{
    (void)state;
    FOR_EACH_METRIC(a)
    {
        struct name family = family_of(a);

        FOR_EACH_METRIC(b)
        {
            struct name other = family_of(b);
            const char *rest = text_after(other.text, family.text);

            if (a != b && rest)
                require(!matches(rest, "^(_total|_info|_created|_count|_sum|_bucket)?$"), a,
                        b->name);
        }
    }
}

static void labels_are_sound(void **state)
{
    (void)state;
    FOR_EACH_METRIC(m)
    {
        require(matches(m->labels, "^(" WORDS "(," WORDS ")*)?$"), m, "not a list of names");
        require(metric_label_count(m - metric_table) <= MAX_LABELS, m, "too many labels");
        require(!matches(m->labels, "(^|,)(job|instance|quantile)(,|$)|(^|,)le,"), m,
                "a reserved label");
        require(matches(m->labels, "(^|,)le$") == (m->type == TYPE_HISTOGRAM), m,
                "le ends a histogram's labels");
        if (text_after(m->name, "mali_gpu_"))
            require(metric_is_per_gpu(m - metric_table), m, "the first label must be gpu");
        if (!(m->flags & METRIC_PRIVATE))
            require(!matches(m->labels, "(^|,)(pid|uid|user|cmdline)(,|$)"), m,
                    "not for the network");
        for (const char *label = m->labels, *end; (end = strchr(label, ',')); label = end + 1) {
            char again[64];

            assert_true(text_format(again, sizeof(again), ",%.*s(,|$)", (int)(end - label), label));
            require(!matches(end, again), m, "a label is there twice");
        }
    }
}

/* The encoder and the page in docs/ write it as it is. */
static void help_needs_no_escaping(void **state)
{
    (void)state;
    FOR_EACH_METRIC(m)
    {
        require(!strpbrk(m->help, "\\\"\n|"), m, "help has a character that needs escaping");
        require(matches(m->help, "^[^ ].*\\.$"), m, "help is not a sentence");
    }
}

static void shares_add_up_to_the_budget(void **state)
{
    unsigned sum = 0;

    (void)state;
    for (unsigned id = 0; id < COLLECTOR_COUNT; id++)
        sum += collector_table[id].share;
    assert_int_equal(sum, SERIES_BUDGET);
}

static void reasons_differ(void **state)
{
    (void)state;
    for (unsigned i = 0; i < PROBLEM_COUNT; i++) {
        assert_true(matches(problem_table[i].reason, "^" WORDS "$"));
        for (unsigned j = 0; j < i; j++)
            assert_string_not_equal(problem_table[i].reason, problem_table[j].reason);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_tell_the_type),
        cmocka_unit_test(names_end_in_their_base_unit),
        cmocka_unit_test(no_family_can_be_taken_for_another),
        cmocka_unit_test(labels_are_sound),
        cmocka_unit_test(help_needs_no_escaping),
        cmocka_unit_test(shares_add_up_to_the_budget),
        cmocka_unit_test(reasons_differ),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
