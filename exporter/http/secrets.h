/* Key material and the password, read from the files that the settings name. */
#pragma once

#include "exporter/config/settings.h"

#define MAX_SECRET_BYTES (1 << 20)
#define MAX_PASSWORD_BYTES 1024

enum secret {
    SECRET_CERTIFICATE,
    SECRET_KEY,
    SECRET_CLIENT_CA,
    SECRET_PASSWORD,
    SECRET_COUNT
};

struct secrets {
    char *text[SECRET_COUNT]; /* NULL where none is configured */
};

/* Refuses, and logs why, whatever would not give the protection that was asked for. */
int secrets_load(const struct settings *settings, struct secrets *secrets);
void secrets_free(struct secrets *secrets);

/* The time that it takes tells nothing about `expected`, of up to MAX_PASSWORD_BYTES. */
bool secret_matches(const char *expected, const char *given);
