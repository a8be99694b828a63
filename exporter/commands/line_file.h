/* Writes lines so that the output never ends within one, even after a full disk or a kill. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct line_file {
    int fd;
    bool is_regular, appends;
    struct unfinished_write *unfinished; /* shared with the mender; NULL if there is none */
    pid_t mender;
    int lifeline;
};

/* The descriptor stays the caller's. */
void line_file_open(struct line_file *file, int fd);
/* The text must end with a newline. */
int line_file_write(struct line_file *file, const char *text, size_t length);
/* Puts text at the end of a regular file, where the next write will replace it. */
void line_file_end_for_now(struct line_file *file, const char *ending);
void line_file_close(struct line_file *file);
