/* hold-leases COMMAND...: runs it with leases on its own /proc files, which make readers wait. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static const char *const paths[] = {"/proc/self/stat", "/proc/self/status",
                                        "/proc/self/cgroup"};

    (void)signal(SIGIO, SIG_IGN);
    for (size_t i = 0; i < sizeof(paths) / sizeof(*paths); i++) {
        int fd = open(paths[i], O_RDONLY);

        if (fd < 0 || fcntl(fd, F_SETLEASE, F_WRLCK) < 0) {
            perror(paths[i]);
            return 1;
        }
    }
    if (argc > 1)
        (void)execvp(argv[1], argv + 1);
    return 127;
}
