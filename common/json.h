/* Writes JSON, and keeps track of the commas. Check the stream for errors at the end. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct json {
    FILE *out;
    bool needs_comma;
};

/* The key is NULL inside an array and at the top. A bracket is '{' or '[', or its opposite. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
/* Any bytes will do, up to 1 KiB of them. NULL gives null. */
void json_text(struct json *json, const char *key, const char *text);
/* What is not finite gives null. */
void json_number(struct json *json, const char *key, double number);
