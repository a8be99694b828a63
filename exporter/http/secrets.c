#include "exporter/http/secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/text.h"
#include "exporter/http/tls.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *const flags[SECRET_COUNT] = {
    [SECRET_CERTIFICATE] = "--web.tls-cert-file",
    [SECRET_KEY] = "--web.tls-key-file",
    [SECRET_CLIENT_CA] = "--web.tls-client-ca-file",
    [SECRET_PASSWORD] = "--web.auth-password-file",
};

static int check_complete(const struct settings *settings)
{
    const char *fault = NULL;

    if (!*settings->web_tls_cert_file != !*settings->web_tls_key_file)
        fault = "TLS needs both --web.tls-cert-file and --web.tls-key-file";
    else if (*settings->web_tls_client_ca_file && !*settings->web_tls_cert_file)
        fault = "--web.tls-client-ca-file needs --web.tls-cert-file and --web.tls-key-file";
    else if (!*settings->web_auth_user != !*settings->web_auth_password_file)
        fault = "authentication needs both --web.auth-user and --web.auth-password-file";
    else if (strchr(settings->web_auth_user, ':'))
        fault = "--web.auth-user cannot have a colon in it";
    if (!fault)
        return 0;
    log_error("%s", fault);
    return -EINVAL;
}

/* Returns what is wrong, or NULL. */
static const char *read_text(int fd, char **text)
{
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "not a regular file";
    if (status.st_size > MAX_SECRET_BYTES)
        return "larger than 1 MiB";
    *text = calloc(1, (size_t)status.st_size + 1);

    ssize_t size = *text ? read(fd, *text, (size_t)status.st_size) : -1;

    if (size < 0)
        return strerror(errno);
    if (size != status.st_size)
        return "it changed while it was read";
    return strlen(*text) == (size_t)size ? NULL : "not plain text";
}

/* What an editor may have put around the content is no part of it. */
static void strip(char *text)
{
    char *start = text_after(text, BYTE_ORDER_MARK) ? text + strlen(BYTE_ORDER_MARK) : text;

    start = text_trim(start);
    memmove(text, start, strlen(start) + 1);
}

static const char *check_text(enum secret secret, const char *text)
{
    if (*text == '\0')
        return "it is empty";
    if (secret == SECRET_PASSWORD && strpbrk(text, "\r\n"))
        return "it must hold one line, the password";
    if (secret == SECRET_PASSWORD && strlen(text) > MAX_PASSWORD_BYTES)
        return "the password is longer than 1024 bytes";
    return NULL;
}

static int load(enum secret secret, const char *path, char **text)
{
    /* Opening a pipe would otherwise stall the service. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    const char *fault = read_text(fd, text);

    if (fd >= 0)
        (void)close(fd);
    if (!fault && *text) {
        strip(*text);
        fault = check_text(secret, *text);
    }
    if (!fault)
        return 0;
    log_error("cannot use %s=%s: %s", flags[secret], path, fault);
    return -EINVAL;
}

int secrets_load(const struct settings *settings, struct secrets *secrets)
{
    const char *const paths[SECRET_COUNT] = {
        [SECRET_CERTIFICATE] = settings->web_tls_cert_file,
        [SECRET_KEY] = settings->web_tls_key_file,
        [SECRET_CLIENT_CA] = settings->web_tls_client_ca_file,
        [SECRET_PASSWORD] = settings->web_auth_password_file,
    };
    int error = check_complete(settings);

    *secrets = (struct secrets){{NULL}};
    for (enum secret secret = 0; error == 0 && secret < SECRET_COUNT; secret++)
        if (*paths[secret])
            error = load(secret, paths[secret], &secrets->text[secret]);
    if (error == 0 && secrets->text[SECRET_CERTIFICATE])
        error = tls_check(settings, secrets);
    if (error < 0)
        secrets_free(secrets);
    else if (secrets->text[SECRET_PASSWORD] && !secrets->text[SECRET_CERTIFICATE])
        log_warn("without --web.tls-cert-file the password crosses the network as plain text");
    return error;
}

void secrets_free(struct secrets *secrets)
{
    for (unsigned i = 0; i < SECRET_COUNT; i++) {
        if (secrets->text[i])
            explicit_bzero(secrets->text[i], strlen(secrets->text[i]));
        free(secrets->text[i]);
        secrets->text[i] = NULL;
    }
}

bool secret_matches(const char *expected, const char *given)
{
    volatile unsigned difference = 0;

    /* Each text stays on its terminator once it has reached it. */
    for (unsigned i = 0; i <= MAX_PASSWORD_BYTES; i++) {
        difference |= (unsigned char)(*expected ^ *given);
        expected += *expected != '\0';
        given += *given != '\0';
    }
    return difference == 0;
}
