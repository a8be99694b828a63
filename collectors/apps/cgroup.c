#include "collectors/apps/cgroup.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "common/text.h"

#define NAME_SIZE 256
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define SEPARATORS "-_.:"

/* Lines are "ID:CONTROLLERS:PATH". systemd's own hierarchy is best, then the unified one. */
static const char *best_path(const char *text)
{
    const char *best = "";
    int best_rank = 0;

    for (const char *line = text; line; line = text_next_line(line)) {
        const char *controllers = line + strspn(line, DIGITS);

        if (*controllers++ != ':')
            continue;
        const char *path = text_after(controllers + strcspn(controllers, ":\n"), ":/");
        int rank = text_after(controllers, "name=systemd:") ? 3 : *controllers == ':' ? 2 : 1;
        if (path && *path && *path != '\n' && rank > best_rank) {
            best = path;
            best_rank = rank;
        }
    }
    return best;
}

static const char *unit_suffix(const char *name)
{
    const char *dot = strrchr(name, '.');

    if (dot && strcmp(dot, ".service") == 0)
        return ".service";
    return dot && strcmp(dot, ".scope") == 0 ? ".scope" : "";
}

/* The innermost unit, or else the outermost group, which is where container engines put theirs. */
static void choose_group(const char *path, char chosen[NAME_SIZE])
{
    chosen[0] = '\0';
    while (*path && *path != '\n') {
        char name[NAME_SIZE];
        size_t length = strcspn(path, "/\n");

        text_copy(name, LESSER(length + 1, sizeof(name)), path);
        if (*unit_suffix(name) || (!chosen[0] && strcmp(name, "..") != 0))
            text_copy(chosen, NAME_SIZE, name);
        path += length + (path[length] == '/');
    }
}

/* systemd writes a dash that is part of a name as \x2d. */
static void unescape_dashes(char *name)
{
    for (char *at = name; (at = strstr(at, "\\x2d"));) {
        *at++ = '-';
        memmove(at, at + 3, strlen(at + 3) + 1);
    }
}

static size_t uuid_length(const char *text)
{
    static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

    for (size_t i = 0; shape[i]; i++)
        if (shape[i] == 'x' ? !isxdigit((unsigned char)text[i]) : text[i] != '-' && text[i] != '_')
            return 0;
    return sizeof(shape) - 1;
}

/* The length of the id that starts here, or 0. A tag is a letter before it, as in session-c2. */
static size_t id_length(const char *word, bool may_be_tagged)
{
    const char *after_pod = text_after(word, "pod");
    size_t length = strcspn(word, SEPARATORS);

    if (uuid_length(word))
        return uuid_length(word);
    if (after_pod && uuid_length(after_pod))
        return strlen("pod") + uuid_length(after_pod);
    if (strspn(word, DIGITS) == length)
        return length;
    if (strspn(word, HEX_DIGITS) == length && length >= (strcspn(word, DIGITS) < length ? 6 : 8))
        return length;
    if (may_be_tagged && strspn(word + 1, HEX_DIGITS) == length - 1 &&
        strcspn(word, DIGITS) < length)
        return length;
    return 0;
}

/* Each id goes with the separators before it. */
static void remove_ids(char *name, bool may_be_tagged)
{
    char *out = name;

    for (const char *in = name; *in;) {
        const char *word = in + strspn(in, SEPARATORS);
        size_t id = id_length(word, may_be_tagged);
        const char *end = word + (id ? id : strcspn(word, SEPARATORS));

        if (out == name)
            in = word;
        if (!id && end > word) {
            memmove(out, in, (size_t)(end - in));
            out += end - in;
        }
        in = end;
    }
    *out = '\0';
}

void cgroup_service(const char *text, char *service, size_t size)
{
    char name[NAME_SIZE];

    choose_group(best_path(text), name);
    const char *suffix = unit_suffix(name);
    name[strlen(name) - strlen(suffix)] = '\0';
    /* A template's instance is often a user's name or number. */
    char *instance = strchr(name, '@');
    if (instance)
        *instance = '\0';
    unescape_dashes(name);
    remove_ids(name, text_after(name, "session-") || text_after(name, "run-") ||
                         (!*suffix && name[0] == 'c'));
    text_format(service, size, "%s%s%s", name, instance ? "@" : "", suffix);
}
