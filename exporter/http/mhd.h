/* libmicrohttpd, with what differs between 0.9.55 and 1.0 evened out. */
#pragma once

#include <microhttpd.h>

#if MHD_VERSION >= 0x00097002
typedef enum MHD_Result mhd_result;
#else
typedef int mhd_result;
#endif
