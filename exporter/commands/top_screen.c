#include "exporter/commands/top_screen.h"

#include "common/log.h"

#if WITH_NCURSES

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"
#include "common/units.h"

#define HISTORY 256
#define NAME_WIDTH 15
#define FACTS_WIDTH 29
#define FACT_ROWS 10
#define ROWS_FOR_GRAPHS 22

enum colour {
    PLAIN,
    CALM,
    WARM,
    HOT,
    TITLE
};

struct screen {
    SCREEN *terminal;
    bool utf8, colour;
    unsigned remembered;
    float history[ENGINE_COUNT][HISTORY];
};

struct screen *screen_open(void)
{
    struct screen *screen = isatty(STDOUT_FILENO) ? calloc(1, sizeof(*screen)) : NULL;

    if (!screen) {
        log_error("top needs a terminal; for a file or a pipe, add --json");
        return NULL;
    }
    (void)setlocale(LC_CTYPE, "");
    screen->terminal = newterm(NULL, stdout, stdin);
    if (!screen->terminal) {
        log_error("this system has no description of the terminal \"%s\"; try TERM=vt100",
                  getenv("TERM") ? getenv("TERM") : "");
        free(screen);
        return NULL;
    }
    screen->utf8 = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    screen->colour = has_colors() && !getenv("NO_COLOR") && start_color() == OK;
    if (screen->colour) {
        short background = use_default_colors() == OK ? -1 : COLOR_BLACK;

        (void)init_pair(CALM, COLOR_GREEN, background);
        (void)init_pair(WARM, COLOR_YELLOW, background);
        (void)init_pair(HOT, COLOR_RED, background);
        (void)init_pair(TITLE, COLOR_CYAN, background);
    }
    (void)cbreak();
    (void)noecho();
    (void)nodelay(stdscr, TRUE);
    (void)curs_set(0);
    return screen;
}

void screen_close(struct screen *screen)
{
    if (!screen)
        return;
    (void)endwin();
    delscreen(screen->terminal);
    free(screen);
}

int screen_key(void)
{
    int key = getch();

    /* A serial line picks up the kernel's messages, and ^L is the custom for a fresh start. */
    if (key == '\f')
        (void)clearok(stdscr, TRUE);
    return key;
}

void screen_remember(struct screen *screen, const struct top_view *view)
{
    for (unsigned i = 0; view && i < ENGINE_COUNT; i++)
        screen->history[i][screen->remembered % HISTORY] =
            i < view->load_count ? (float)view->loads[i].value : NAN;
    screen->remembered = view ? screen->remembered + 1 : 0;
}

static void set_style(const struct screen *screen, enum colour colour, attr_t attributes)
{
    (void)attr_set(attributes, (short)(screen->colour ? colour : PLAIN), NULL);
}

static enum colour colour_of(double share)
{
    return share >= 0.9 ? HOT : share >= 0.7 ? WARM : CALM;
}

/* All text passes here. No character takes more columns than bytes, so it cannot overrun. */
PRINTF_LIKE(5)
static void put(const struct screen *screen, int row, int column, int width, const char *format,
                ...)
{
    char raw[512], text[512];
    va_list arguments;

    width = LESSER(LESSER(width, COLS - column), (int)sizeof(text) - 1);
    if (width <= 0 || column < 0)
        return;
    va_start(arguments, format);
    (void)vsnprintf(raw, sizeof(raw), format, arguments);
    va_end(arguments);
    (void)text_make_printable(text, (size_t)width + 1, raw);
    for (char *c = text; *c && !screen->utf8; c++)
        if (*c & 0x80)
            *c = '?';
    (void)mvaddstr(row, column, text);
}

static void put_band(const struct screen *screen, int row, const char *text)
{
    set_style(screen, TITLE, A_REVERSE);
    put(screen, row, 0, COLS, "%-*s", LESSER(COLS, 500), text);
}

static void draw_bar(const struct screen *screen, int row, int width, const struct top_share *share)
{
    int inside = GREATER(width - NAME_WIDTH - (int)strlen("[] 100.0%"), 1);

    set_style(screen, PLAIN, A_NORMAL);
    put(screen, row, 0, width, "%-*s[%*s] %6s", NAME_WIDTH, share->name, inside, "",
        with_unit(share->value, UNIT_PERCENT).text);
    set_style(screen, colour_of(share->value), A_NORMAL);
    for (int i = 0; i + 0.5 < share->value * inside; i++)
        put(screen, row, NAME_WIDTH + 1 + i, 1, "|");
}

static void draw_facts(const struct screen *screen, const struct top_view *view, int column)
{
    char of_top[64];

    (void)text_format(of_top, sizeof(of_top), " of %s",
                      with_unit(view->top_hertz, UNIT_HERTZ).text);
    const struct {
        const char *name;
        double value;
        enum unit unit;
        const char *more;
    } facts[FACT_ROWS] = {
        {"clock", view->hertz, UNIT_HERTZ, isnan(view->top_hertz) ? "" : of_top},
        {"temp", view->celsius, UNIT_CELSIUS, view->cooling_state > 0 ? " THROTTLED" : ""},
        {"power", view->watts, UNIT_WATTS, ""},
        {"memory", view->memory_bytes, UNIT_MEMORY, ""},
        {"read", view->read_rate, UNIT_BYTES_PER_SECOND, ""},
        {"write", view->write_rate, UNIT_BYTES_PER_SECOND, ""},
        {"L2 miss", view->l2_miss_share, UNIT_PERCENT, ""},
        {"frames/s", round(view->frame_rate), UNIT_COUNT, ""},
        {"CPU busy", view->cpu_share, UNIT_PERCENT, ""},
        {"CPU IPC", view->ipc, UNIT_PLAIN, ""},
    };

    for (int i = 0; i < FACT_ROWS; i++) {
        set_style(screen, TITLE, A_NORMAL);
        put(screen, 1 + i, column, 9, "%s", facts[i].name);
        set_style(screen, PLAIN, A_NORMAL);
        put(screen, 1 + i, column + 9, FACTS_WIDTH, "%9s%s",
            with_unit(facts[i].value, facts[i].unit).text, facts[i].more);
    }
}

/* One cell of a column that is filled to this many eighths. */
static const char *cell(const struct screen *screen, long eighths, bool is_lowest)
{
    static const char *const blocks[] = {"\u2581", "\u2582", "\u2583", "\u2584",
                                         "\u2585", "\u2586", "\u2587", "\u2588"};

    if (eighths <= 0)
        return is_lowest ? "_" : " ";
    if (screen->utf8)
        return blocks[LESSER(eighths, 8) - 1];
    return eighths >= 6 ? "#" : eighths >= 3 ? ":" : ".";
}

static void draw_graph(const struct screen *screen, const float *history, int top, int height,
                       int left, int width)
{
    for (unsigned age = 0; age < LESSER(screen->remembered, HISTORY) && (int)age < width; age++) {
        double share = history[(screen->remembered - 1 - age) % HISTORY];

        set_style(screen, colour_of(share), A_NORMAL);
        for (int level = 0; level < height && !isnan(share); level++)
            (void)mvaddstr(top + height - 1 - level, left + width - 1 - (int)age,
                           cell(screen, lround((share * height - level) * 8), level == 0));
    }
}

/* Returns the first row below them. */
static int draw_graphs(const struct screen *screen, const struct top_view *view, int top)
{
    int height = LESSER(LINES / 6, 10), width = (COLS + 2) / (int)view->load_count - 2;

    if (LINES < ROWS_FOR_GRAPHS || width < 4)
        return top;
    for (int i = 0; i < (int)view->load_count; i++) {
        int left = i * (width + 2);

        set_style(screen, TITLE, A_NORMAL);
        (void)mvhline(top, left, screen->utf8 ? ACS_HLINE : '-', width);
        put(screen, top, left, width, "%s 0-100%% ", view->loads[i].name);
        draw_graph(screen, screen->history[i], top + 1, height, left, width);
    }
    return top + 1 + height;
}

static void draw_processes(const struct screen *screen, const struct top_view *view, int row)
{
    put_band(screen, row++, "    PID    GPU     MEMORY     CPU  APP              SERVICE");
    set_style(screen, PLAIN, A_NORMAL);
    for (unsigned i = 0; i < view->process_count && row < LINES - 1; i++, row++) {
        const struct top_process *process = &view->processes[i];

        put(screen, row, 0, 35, "%7d %6s %10s %7s", process->pid,
            with_unit(process->gpu_share, UNIT_PERCENT).text,
            with_unit(process->memory_bytes, UNIT_MEMORY).text,
            with_unit(process->cpu_share, UNIT_PERCENT).text);
        put(screen, row, 35, 16, "%s", process->app);
        put(screen, row, 52, COLS, "%s", process->service);
    }
}

static void draw_view(const struct screen *screen, const struct top_view *view, const char *note)
{
    int bars_width = GREATER(COLS - FACTS_WIDTH - 2, NAME_WIDTH + 10), row = 1;
    char title[256];

    (void)text_format(title, sizeof(title), " GPU %s  %s  %s  %s", view->gpu, view->model,
                      view->driver, view->device);
    put_band(screen, 0, title);
    put(screen, 0, COLS - (int)strlen(note) - 2, COLS, " %s ", note);
    for (unsigned i = 0; i < view->load_count; i++)
        draw_bar(screen, row++, bars_width, &view->loads[i]);
    row = GREATER(row, 1 + FACT_ROWS - TOP_UNITS);
    for (unsigned i = 0; i < TOP_UNITS; i++)
        draw_bar(screen, row++, bars_width, &view->units[i]);
    draw_facts(screen, view, bars_width + 2);
    draw_processes(screen, view, draw_graphs(screen, view, row));
}

void screen_draw(struct screen *screen, const struct top_view *view, const char *note)
{
    set_style(screen, PLAIN, A_NORMAL);
    (void)erase();
    if (view)
        draw_view(screen, view, note);
    else
        put(screen, 0, 0, COLS, "%s", note);
    set_style(screen, TITLE, A_NORMAL);
    (void)move(LINES - 1, 0);
    (void)clrtoeol();
    put(screen, LINES - 1, 0, COLS - 1,
        "q quit  m/g sort by memory/GPU  n next GPU    - is absent: see doctor");
    (void)refresh();
}

#else

struct screen *screen_open(void)
{
    log_error("this build has no ncurses, so top works only with --json");
    return NULL;
}

void screen_close(struct screen *screen)
{
    (void)screen;
}

void screen_remember(struct screen *screen, const struct top_view *view)
{
    (void)screen, (void)view;
}

void screen_draw(struct screen *screen, const struct top_view *view, const char *note)
{
    (void)screen, (void)view, (void)note;
}

int screen_key(void)
{
    return -1;
}

#endif
