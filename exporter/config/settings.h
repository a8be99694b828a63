/* Everything that flags and the configuration file decide. Plain data, so it can be copied. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collectors/metrics.h"

#define FIELD_SWITCH(field) bool field;
#define FIELD_DURATION(field) int64_t field;
#define FIELD_CHOICE(field) int field;
#define FIELD_SET(field) unsigned field;
#define FIELD_TEXT(field) char field[256];
#define FIELD_LIST(field) char field[2048];

struct settings {
#define OPTION(type, field, ...) FIELD_##type(field)
#include "exporter/config/options.def"
#undef OPTION
    bool collector_on[COLLECTOR_COUNT];
};

enum {
    DRIVERS_MALI,
    DRIVERS_ALL
};

enum {
    HOLD_AUTO,
    HOLD_ALWAYS
};

void settings_set_defaults(struct settings *settings);
