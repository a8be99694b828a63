/* What a request's Accept and Accept-Encoding headers ask for. */
#pragma once

#include "exporter/http/exposition.h"

/* NULL is an absent header. What is not understood gets plain text in the Prometheus format. */
enum exposition_format accept_format(const char *accept);
bool accept_gzip(const char *accept_encoding);
