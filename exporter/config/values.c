/* Each type of option to and from text. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "collectors/pmu/events.h"
#include "common/text.h"
#include "exporter/config/duration.h"
#include "exporter/config/options.h"

#define WORD_SIZE 32

/* What is wrong with a value, as the rest of a sentence that starts with it. */
struct complaint {
    char text[256];
};

#define COMPLAIN(complaint, ...)                                                                   \
    (text_format((complaint)->text, sizeof((complaint)->text), __VA_ARGS__), -EINVAL)

/* Copies word number `index` of "a|b|c". False if there are fewer. */
static bool choice_at(const char *choices, int index, char word[WORD_SIZE])
{
    for (; index > 0 && choices; index--) {
        choices = strchr(choices, '|');
        choices = choices ? choices + 1 : NULL;
    }
    return choices && text_format(word, WORD_SIZE, "%.*s", (int)strcspn(choices, "|"), choices);
}

static int find_choice(const char *choices, const char *value, struct complaint *complaint)
{
    char word[WORD_SIZE], nearest[WORD_SIZE] = "";
    unsigned least = UINT_MAX;

    for (int i = 0; choice_at(choices, i, word); i++) {
        unsigned distance = text_distance(value, word);

        if (strcasecmp(value, word) == 0)
            return i;
        if (distance < least) {
            least = distance;
            text_copy(nearest, sizeof(nearest), word);
        }
    }
    if (least < strlen(nearest))
        return COMPLAIN(complaint, "is not one of %s; did you mean %s?", choices, nearest);
    return COMPLAIN(complaint, "is not one of %s", choices);
}

static int set_switch(const struct option_info *option, bool *field, const char *value,
                      struct complaint *complaint)
{
    int index = find_choice("yes|no|on|off|true|false|1|0", value, complaint);

    if (index < 0)
        return index;
    if (option->fixed && index % 2 != 0)
        return COMPLAIN(complaint, "is not possible; this collector cannot be switched off");
    *field = index % 2 == 0;
    return 0;
}

static int set_choice(const struct option_info *option, int *field, const char *value,
                      struct complaint *complaint)
{
    int index = find_choice(option->limits, value, complaint);

    if (index < 0)
        return index;
    *field = index;
    return 0;
}

static int set_choices(const struct option_info *option, unsigned *field, const char *value,
                       struct complaint *complaint)
{
    unsigned chosen = strcasecmp(value, "all") == 0 ? UINT_MAX : 0;

    while (chosen != UINT_MAX && *(value += strspn(value, ", \t"))) {
        char word[WORD_SIZE];
        size_t length = strcspn(value, ", \t");

        text_format(word, sizeof(word), "%.*s", (int)length, value);
        int index = find_choice(option->limits, word, complaint);
        if (index < 0)
            return index;
        chosen |= 1U << index;
        value += length;
    }
    if (!chosen)
        return COMPLAIN(complaint, "is empty; the default is %s", option->initial);
    *field = chosen;
    return 0;
}

static void get_choices(const struct option_info *option, unsigned chosen,
                        char out[OPTION_VALUE_SIZE])
{
    char word[WORD_SIZE];

    text_copy(out, OPTION_VALUE_SIZE, chosen == UINT_MAX ? "all" : "");
    for (int i = 0; chosen != UINT_MAX && choice_at(option->limits, i, word); i++) {
        size_t used = strlen(out);

        if (chosen & 1U << i)
            text_format(out + used, OPTION_VALUE_SIZE - used, "%s%s", used ? "," : "", word);
    }
}

static int set_duration(const struct option_info *option, int64_t *field, const char *value,
                        struct complaint *complaint)
{
    int least_length = (int)strcspn(option->limits, ".");
    const char *most_text = option->limits + least_length + strlen("..");
    char least_text[WORD_SIZE];
    int64_t duration = 0, least = 0, most = 0;
    const char *fault = duration_parse(value, &duration);

    if (fault)
        return COMPLAIN(complaint, "%s", fault);
    text_format(least_text, sizeof(least_text), "%.*s", least_length, option->limits);
    (void)duration_parse(least_text, &least);
    (void)duration_parse(most_text, &most);
    if (duration < least || duration > most)
        return COMPLAIN(complaint, "is not between %s and %s", least_text, most_text);
    *field = duration;
    return 0;
}

/* Leaves out empty items, and the blanks around each. */
static void copy_list(char *out, const char *list)
{
    size_t used = 0;

    while (*(list += strspn(list, ", \t"))) {
        size_t taken = strcspn(list, ","), length = taken;

        while (list[length - 1] == ' ' || list[length - 1] == '\t')
            length--;
        if (used > 0)
            out[used++] = ',';
        memcpy(out + used, list, length);
        used += length;
        list += taken;
    }
    out[used] = '\0';
}

static int set_text(const struct option_info *option, char *field, const char *value,
                    struct complaint *complaint)
{
    if (strlen(value) >= option->size)
        return COMPLAIN(complaint, "is longer than the limit of %zu bytes", option->size - 1);
    if (option->type == OPTION_TEXT && !*value && *option->initial)
        return COMPLAIN(complaint, "is empty; the default is %s", option->initial);
    memset(field, 0, option->size);
    if (option->type == OPTION_LIST)
        copy_list(field, value);
    else
        text_copy(field, option->size, value);
    return 0;
}

static int set_field(const struct option_info *option, void *field, const char *value,
                     struct complaint *complaint)
{
    switch (option->type) {
    case OPTION_SWITCH:
        return set_switch(option, field, value, complaint);
    case OPTION_CHOICE:
        return set_choice(option, field, value, complaint);
    case OPTION_SET:
        return set_choices(option, field, value, complaint);
    case OPTION_DURATION:
        return set_duration(option, field, value, complaint);
    default:
        return set_text(option, field, value, complaint);
    }
}

/* Values that their collector can already tell are wrong, without the board. */
static int check_meaning(const struct option_info *option, const struct settings *settings,
                         struct complaint *complaint)
{
    struct event_list events;

    if (option == &option_table[OPTION_FOR_pmu_events])
        return events_parse(settings->pmu_events, &events, complaint->text,
                            sizeof(complaint->text));
    return 0;
}

int option_set(const struct option_info *option, struct settings *settings, const char *value,
               char *fault, size_t size)
{
    struct complaint complaint = {""};
    int result = set_field(option, (char *)settings + option->offset, value, &complaint);

    if (result == 0)
        result = check_meaning(option, settings, &complaint);
    if (result < 0)
        text_format(fault, size, "\"%.60s%s\" %s", value, strlen(value) > 60 ? "..." : "",
                    complaint.text);
    return result;
}

void option_get(const struct option_info *option, const struct settings *settings,
                char out[OPTION_VALUE_SIZE])
{
    const void *field = (const char *)settings + option->offset;

    switch (option->type) {
    case OPTION_SWITCH:
        text_copy(out, OPTION_VALUE_SIZE, *(const bool *)field ? "yes" : "no");
        break;
    case OPTION_CHOICE:
        choice_at(option->limits, *(const int *)field, out);
        break;
    case OPTION_SET:
        get_choices(option, *(const unsigned *)field, out);
        break;
    case OPTION_DURATION:
        duration_format(out, OPTION_VALUE_SIZE, *(const int64_t *)field);
        break;
    default:
        text_copy(out, OPTION_VALUE_SIZE, field);
    }
}
