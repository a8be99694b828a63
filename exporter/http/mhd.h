/* libmicrohttpd, with what differs between 0.9.55 and 1.0 evened out. */
#pragma once

#include <microhttpd.h>

#include "common/late.h"

#if MHD_VERSION >= 0x00097002
typedef enum MHD_Result mhd_result;
#else
typedef int mhd_result;
#endif

#define MICROHTTPD "libmicrohttpd.so.12"
#define MHD_add_connection LATE(MICROHTTPD, MHD_add_connection)
#define MHD_add_response_header LATE(MICROHTTPD, MHD_add_response_header)
#define MHD_basic_auth_get_username_password LATE(MICROHTTPD, MHD_basic_auth_get_username_password)
#define MHD_create_response_from_buffer LATE(MICROHTTPD, MHD_create_response_from_buffer)
#define MHD_destroy_response LATE(MICROHTTPD, MHD_destroy_response)
#define MHD_get_connection_info LATE(MICROHTTPD, MHD_get_connection_info)
#define MHD_get_connection_values LATE(MICROHTTPD, MHD_get_connection_values)
#define MHD_get_daemon_info LATE(MICROHTTPD, MHD_get_daemon_info)
#define MHD_get_timeout LATE(MICROHTTPD, MHD_get_timeout)
#define MHD_is_feature_supported LATE(MICROHTTPD, MHD_is_feature_supported)
#define MHD_lookup_connection_value LATE(MICROHTTPD, MHD_lookup_connection_value)
#define MHD_queue_response LATE(MICROHTTPD, MHD_queue_response)
#define MHD_quiesce_daemon LATE(MICROHTTPD, MHD_quiesce_daemon)
#define MHD_run LATE(MICROHTTPD, MHD_run)
#define MHD_start_daemon LATE(MICROHTTPD, MHD_start_daemon)
#define MHD_stop_daemon LATE(MICROHTTPD, MHD_stop_daemon)
