/* top on a terminal. */
#pragma once

#include "exporter/commands/top_view.h"

struct screen;

/* Logs why it fails, and then returns NULL. */
struct screen *screen_open(void);
void screen_close(struct screen *screen);

/* Adds the view's loads to the history. With NULL, forgets the history. */
void screen_remember(struct screen *screen, const struct top_view *view);
/* With no view it shows only the note, which otherwise ends the title. */
void screen_draw(struct screen *screen, const struct top_view *view, const char *note);
/* The next key that was pressed, or a negative number. It also takes up a change of size. */
int screen_key(void);
