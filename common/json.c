#include "common/json.h"

#include <math.h>

#include "common/number.h"
#include "common/text.h"

static void put_string(FILE *out, const char *text)
{
    char repaired[1024];

    (void)text_repair(repaired, sizeof(repaired), text);
    (void)putc('"', out);
    for (const unsigned char *c = (unsigned char *)repaired; *c; c++) {
        /* C1 controls are legal as they are, but a terminal would obey them. */
        if (*c == 0xc2 && c[1] < 0xa0)
            (void)fprintf(out, "\\u%04x", *++c);
        else if (*c < 0x20 || *c == 0x7f)
            (void)fprintf(out, "\\u%04x", *c);
        else if (*c == '"' || *c == '\\')
            (void)fprintf(out, "\\%c", *c);
        else
            (void)putc(*c, out);
    }
    (void)putc('"', out);
}

static void begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        (void)putc(',', json->out);
    json->needs_comma = true;
    if (key) {
        put_string(json->out, key);
        (void)putc(':', json->out);
    }
}

void json_open(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    (void)putc(bracket, json->out);
    json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
    (void)putc(bracket, json->out);
    json->needs_comma = true;
}

void json_text(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    if (text)
        put_string(json->out, text);
    else
        (void)fputs("null", json->out);
}

void json_number(struct json *json, const char *key, double number)
{
    char text[NUMBER_SIZE];

    begin_value(json, key);
    if (isfinite(number))
        (void)fwrite(text, 1, number_format(text, number), json->out);
    else
        (void)fputs("null", json->out);
}
