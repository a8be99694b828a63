/* What libmicrohttpd leaves to its user when it speaks TLS. */
#pragma once

#include "exporter/http/mhd.h"
#include "exporter/http/secrets.h"

#define TLS_PRIORITIES "NORMAL:-VERS-SSL3.0:-VERS-TLS1.0:-VERS-TLS1.1"

/* Whether this build can serve with this material. Logs why not. */
int tls_check(const struct settings *settings, const struct secrets *secrets);

/* Makes a new connection's handshake fail unless the client's certificate is valid and trusted. */
int tls_require_client_certificate(struct MHD_Connection *connection);
