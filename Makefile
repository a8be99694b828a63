# `make` builds $(BUILD)/mali-exporter and installs nothing. See docs/development.md for the rest.

BUILD ?= build
PKG_CONFIG ?= pkg-config
AWK ?= awk
CFLAGS ?= $(OPTIMIZE) -g
VERSION := $(shell cat VERSION)

# Optional libraries are used when found. WITH_SYSTEMD=0 leaves one out and =1 insists on it.
found = $(shell $(PKG_CONFIG) --exists $(1) 2>/dev/null && echo 1 || echo 0)
ifndef WITH_SYSTEMD
WITH_SYSTEMD := $(call found,libsystemd)
endif
ifndef WITH_NCURSES
WITH_NCURSES := $(call found,ncursesw)
endif
ifndef WITH_SECCOMP
WITH_SECCOMP := $(call found,libseccomp)
endif
ifndef WITH_TLS
WITH_TLS := $(call found,gnutls)
endif
# libmicrohttpd and libsystemd are loaded by the one process that uses them (common/late.h), if they
# are the system's shared libraries. LOAD_LATE=0 leaves them to the linker.
ifndef LOAD_LATE
LOAD_LATE := $(if $(filter -static -static-pie,$(CC) $(LDFLAGS)),0,$(if \
	$(filter /%,$(shell $(CC) -print-file-name=libmicrohttpd.so 2>/dev/null)),1,0))
endif

if_on = $(if $(filter 1,$(1)),$(2))
PACKAGES := libmicrohttpd libdrm inih zlib \
	$(call if_on,$(WITH_SYSTEMD),libsystemd) $(call if_on,$(WITH_NCURSES),ncursesw) \
	$(call if_on,$(WITH_SECCOMP),libseccomp) $(call if_on,$(WITH_TLS),gnutls)
PACKAGE_CFLAGS := $(shell $(PKG_CONFIG) --cflags $(PACKAGES) 2>/dev/null)
PACKAGE_LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wundef -Wwrite-strings -Wpointer-arith $(call if_on,$(WERROR),-Werror)
PROJECT_CPPFLAGS := -I. -I$(BUILD)/generated -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
	-DVERSION='"$(VERSION)"' -DWITH_SYSTEMD=$(WITH_SYSTEMD) -DWITH_NCURSES=$(WITH_NCURSES) \
	-DWITH_SECCOMP=$(WITH_SECCOMP) -DWITH_TLS=$(WITH_TLS) -DLOAD_LATE=$(LOAD_LATE) \
	$(patsubst -I%,-isystem %,$(filter -I%,$(PACKAGE_CFLAGS)))
# Unwind tables would be a tenth of the program. Debuggers use those that -g gives.
SMALL := -ffunction-sections -fdata-sections -fno-asynchronous-unwind-tables -fno-unwind-tables
COMPILE = $(CC) -std=c11 -pthread $(SMALL) $(WARNINGS) $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) -pthread -Wl,--gc-sections -Wl,--as-needed $(CFLAGS) $(LDFLAGS)
LIBS = $(PACKAGE_LIBS) -lm $(call if_on,$(LOAD_LATE),-ldl) $(LDLIBS)

PROGRAM := $(BUILD)/mali-exporter
SOURCES := $(sort $(wildcard common/*.c collectors/*.c collectors/*/*.c exporter/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
GENERATED :=

.PHONY: all clean always
.DELETE_ON_ERROR:
all: $(PROGRAM)

# Adds to GENERATED, which is made before anything is compiled.
-include collectors/hwcnt/tables.mk

$(PROGRAM): $(BUILD)/exporter/main.o $(OBJECTS)
	$(LINK) $^ $(LIBS) -o $@

# Most code runs once a second from a cold cache, where small is fast. These run for each series,
# counter or trace event.
OPTIMIZE := -Os
HOT := common/number exporter/http/exposition exporter/commands/record collectors/jobs/tracker \
	$(addprefix exporter/core/,layout report snapshot_file store window) \
	$(addprefix collectors/hwcnt/,decoder kbase_lists kbase_prfcnt program signals sums) \
	$(addprefix collectors/trace/,records ring trace) collectors/kernel/kernel tests/bench/decode
$(HOT:%=$(BUILD)/%.o): private OPTIMIZE := -O2

$(BUILD)/%.o: %.c $(BUILD)/flags | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c $< -o $@

# Changes only when the compiler or its flags do, and then everything is compiled again.
$(BUILD)/flags: export FLAGS = $(COMPILE) $(LDFLAGS)
$(BUILD)/flags: always
	@$(PKG_CONFIG) --print-errors --exists $(PACKAGES) || \
		{ echo 'On Debian or Ubuntu, `make run` installs what is missing.' >&2; exit 1; }
	@mkdir -p $(@D)
	@printf '%s\n' "$$FLAGS" | cmp -s - $@ || printf '%s\n' "$$FLAGS" >$@

clean:
	rm -rf $(BUILD)

-include exporter/config/docs.mk
-include exporter/http/docs.mk
-include deploy/dashboards.mk
-include tests/tests.mk
-include tests/fuzz/fuzz.mk
-include packaging/packaging.mk
-include $(OBJECTS:.o=.d) $(BUILD)/exporter/main.d
