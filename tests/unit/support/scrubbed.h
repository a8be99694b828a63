/* What a capture keeps of a driver's text, and what it must leave out. */
#pragma once

void assert_capture_is_scrubbed(const char *path, const char *kept, const char *secret);
