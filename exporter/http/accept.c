#include "exporter/http/accept.h"

#include <string.h>
#include <strings.h>

#include "common/base.h"

#define FULL_QUALITY 1000
#define NOT_LISTED (-1)

struct word {
    const char *start;
    size_t length;
};

/* One element of the list, such as "text/plain;version=0.0.4;q=0.5". */
struct element {
    struct word name, version;
    int quality; /* in thousandths */
};

static bool word_is(struct word word, const char *text)
{
    return word.length == strlen(text) && strncasecmp(word.start, text, word.length) == 0;
}

/* Takes a token or a quoted string, and leaves the cursor on the next separator. */
static struct word take_word(const char **cursor)
{
    const char *at = *cursor + strspn(*cursor, " \t");
    struct word word = {at, strcspn(at, ",;= \t")};

    if (*at == '"') {
        for (word.start = ++at; *at && *at != '"'; at++)
            at += at[0] == '\\' && at[1] != '\0';
        word.length = (size_t)(at - word.start);
    }
    *cursor = at + strcspn(at, ",;=");
    return word;
}

static int parse_quality(struct word word)
{
    int quality = 0, weight = FULL_QUALITY;

    for (size_t i = 0; i < word.length; i++) {
        if (word.start[i] == '.' && i <= 1) {
            weight = FULL_QUALITY / 10;
            continue;
        }
        if (word.start[i] < '0' || word.start[i] > '9')
            return 0;
        quality += (word.start[i] - '0') * weight;
        weight /= 10;
    }
    return LESSER(quality, FULL_QUALITY);
}

static bool take_element(const char **cursor, struct element *element)
{
    if (!*cursor || **cursor == '\0')
        return false;
    *element = (struct element){take_word(cursor), {"", 0}, FULL_QUALITY};
    while (**cursor == ';' || **cursor == '=') {
        ++*cursor;
        struct word key = take_word(cursor);

        if (**cursor != '=')
            continue;
        ++*cursor;
        struct word value = take_word(cursor);

        if (word_is(key, "q"))
            element->quality = parse_quality(value);
        else if (word_is(key, "version"))
            element->version = value;
    }
    *cursor += **cursor == ',';
    return true;
}

static bool asks_for(const struct element *element, const char *type, const char *version)
{
    return word_is(element->name, type) &&
           (element->version.length == 0 || word_is(element->version, version));
}

enum exposition_format accept_format(const char *accept)
{
    int openmetrics = 0, text = NOT_LISTED, anything = 0;
    struct element element;

    while (take_element(&accept, &element)) {
        if (asks_for(&element, "application/openmetrics-text", "1.0.0"))
            openmetrics = GREATER(openmetrics, element.quality);
        else if (asks_for(&element, "text/plain", "0.0.4"))
            text = GREATER(text, element.quality);
        else if (word_is(element.name, "*/*") || word_is(element.name, "text/*"))
            anything = GREATER(anything, element.quality);
    }
    if (text == NOT_LISTED)
        text = anything;
    return openmetrics > 0 && openmetrics >= text ? FORMAT_OPENMETRICS : FORMAT_PROMETHEUS;
}

bool accept_gzip(const char *accept_encoding)
{
    int gzip = NOT_LISTED, identity = 0, anything = 0;
    struct element element;

    while (take_element(&accept_encoding, &element)) {
        if (word_is(element.name, "gzip") || word_is(element.name, "x-gzip"))
            gzip = element.quality;
        else if (word_is(element.name, "identity"))
            identity = element.quality;
        else if (word_is(element.name, "*"))
            anything = element.quality;
    }
    if (gzip == NOT_LISTED)
        gzip = anything;
    return gzip > 0 && gzip >= identity;
}
