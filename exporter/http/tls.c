#include "exporter/http/tls.h"

#include <errno.h>
#include <string.h>

#include "common/log.h"

#if WITH_TLS

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>

/* Through libmicrohttpd, so that it is the same GnuTLS whose sessions we are given. */
#define gnutls_certificate_allocate_credentials                                                    \
    LATE(MICROHTTPD, gnutls_certificate_allocate_credentials)
#define gnutls_certificate_free_credentials LATE(MICROHTTPD, gnutls_certificate_free_credentials)
#define gnutls_certificate_server_set_request                                                      \
    LATE(MICROHTTPD, gnutls_certificate_server_set_request)
#define gnutls_certificate_set_x509_key_mem LATE(MICROHTTPD, gnutls_certificate_set_x509_key_mem)
#define gnutls_certificate_set_x509_trust_mem                                                      \
    LATE(MICROHTTPD, gnutls_certificate_set_x509_trust_mem)
#define gnutls_session_set_verify_cert2 LATE(MICROHTTPD, gnutls_session_set_verify_cert2)
#define gnutls_strerror LATE(MICROHTTPD, gnutls_strerror)

static gnutls_datum_t datum_of(char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

static int check_key_pair(gnutls_certificate_credentials_t credentials,
                          const struct settings *settings, const struct secrets *secrets)
{
    gnutls_datum_t certificate = datum_of(secrets->text[SECRET_CERTIFICATE]);
    gnutls_datum_t key = datum_of(secrets->text[SECRET_KEY]);
    int status =
        gnutls_certificate_set_x509_key_mem(credentials, &certificate, &key, GNUTLS_X509_FMT_PEM);

    if (status >= 0)
        return 0;
    log_error("cannot use --web.tls-cert-file=%s with --web.tls-key-file=%s, which must be a PEM "
              "certificate and its key without a passphrase: %s",
              settings->web_tls_cert_file, settings->web_tls_key_file, gnutls_strerror(status));
    return -EINVAL;
}

static int check_authorities(gnutls_certificate_credentials_t credentials,
                             const struct settings *settings, const struct secrets *secrets)
{
    gnutls_datum_t authorities = datum_of(secrets->text[SECRET_CLIENT_CA]);
    int count =
        gnutls_certificate_set_x509_trust_mem(credentials, &authorities, GNUTLS_X509_FMT_PEM);

    if (count > 0)
        return 0;
    log_error("cannot use --web.tls-client-ca-file=%s: %s", settings->web_tls_client_ca_file,
              count < 0 ? gnutls_strerror(count) : "it holds no PEM certificate");
    return -EINVAL;
}

int tls_check(const struct settings *settings, const struct secrets *secrets)
{
    gnutls_certificate_credentials_t credentials;

    if (late_load(MICROHTTPD) < 0)
        return -ELIBACC;
    if (!MHD_is_feature_supported(MHD_FEATURE_TLS)) {
        log_error("cannot use --web.tls-cert-file: this libmicrohttpd was built without TLS");
        return -ENOTSUP;
    }
    if (gnutls_certificate_allocate_credentials(&credentials) < 0) {
        log_error("cannot check the certificates: %s", strerror(ENOMEM));
        return -ENOMEM;
    }

    int error = check_key_pair(credentials, settings, secrets);

    if (error == 0 && secrets->text[SECRET_CLIENT_CA])
        error = check_authorities(credentials, settings, secrets);
    gnutls_certificate_free_credentials(credentials);
    return error;
}

int tls_require_client_certificate(struct MHD_Connection *connection)
{
    /* GnuTLS keeps the pointer, and only reads through it. */
    static const gnutls_typed_vdata_st purpose = {
        .type = GNUTLS_DT_KEY_PURPOSE_OID,
        .data = (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT,
    };
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);

    if (!info || !info->tls_session)
        return -ENOTSUP;
    gnutls_certificate_server_set_request(info->tls_session, GNUTLS_CERT_REQUIRE);
    gnutls_session_set_verify_cert2(info->tls_session, (gnutls_typed_vdata_st *)&purpose, 1, 0);
    return 0;
}

#else

int tls_check(const struct settings *settings, const struct secrets *secrets)
{
    (void)settings;
    (void)secrets;
    log_error("cannot use --web.tls-cert-file: this mali-exporter was built without TLS");
    return -ENOTSUP;
}

int tls_require_client_certificate(struct MHD_Connection *connection)
{
    (void)connection;
    return -ENOTSUP;
}

#endif
