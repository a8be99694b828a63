# Installing and packaging. docs/install.md describes the targets and these variables.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/mali-exporter
SYSCONFDIR ?= /etc
# An empty directory leaves its files out.
UNITDIR ?= $(PREFIX)/lib/systemd/system
TMPFILESDIR ?= $(PREFIX)/lib/tmpfiles.d
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
# A running systemd has no use for the script, and without update-rc.d then refuses to enable the unit.
INITDIR ?= $(if $(wildcard $(DESTDIR)/run/systemd/system),,$(SYSCONFDIR)/init.d)
STATIC_CFLAGS ?= -O2 -fstack-protector-strong

DIST := mali-exporter-$(VERSION)
TARBALL := $(BUILD)/$(DIST).tar.gz
CONFIGURATION = $(DESTDIR)$(SYSCONFDIR)/mali-exporter.conf
# The program finds /etc/mali-exporter.conf unasked, and does without it.
CONFIG_FLAG = $(if $(filter-out /etc,$(SYSCONFDIR)), --config.file=$(SYSCONFDIR)/mali-exporter.conf)
# A program without libsystemd cannot say that it is ready or alive, nor take a socket.
UNIT_EDITS = $(if $(filter 1,$(WITH_SYSTEMD)),,-e 's/^Type=notify/Type=simple/' -e '/^WatchdogSec=/d')

.PHONY: install uninstall dist deb static install-static

# $(call each_file,ACTION) calls ACTION with the mode, source and directory of each installed file.
define each_file
$(call $(1),755,$(PROGRAM),$(BINDIR))
$(call $(1),644,packaging/mali-exporter.1,$(MANDIR:=/man1))
$(call $(1),644,packaging/mali-exporter.conf,$(DOCDIR:=/examples))
$(call $(1),644,packaging/systemd/no-capabilities.conf,$(DOCDIR:=/examples))
$(call $(1),644,packaging/systemd/textfile.conf,$(DOCDIR:=/examples))
$(call $(1),644,packaging/systemd/mali-exporter.service.in,$(UNITDIR))
$(call $(1),644,packaging/systemd/mali-exporter.socket,$(if $(2),$(UNITDIR)))
$(call $(1),644,packaging/systemd/tmpfiles.d/mali-exporter.conf,$(TMPFILESDIR))
$(call $(1),644,packaging/systemd/sysusers.d/mali-exporter.conf,$(SYSUSERSDIR))
$(call $(1),755,packaging/sysvinit/mali-exporter.in,$(INITDIR))
endef
installed = '$(DESTDIR)$(2)/$(notdir $(1:.in=))'
fill_in = sed -e 's|@BINDIR@|$(BINDIR)|g' -e 's|@SYSCONFDIR@|$(SYSCONFDIR)|g' \
	-e 's|@CONFIG_FLAG@|$(CONFIG_FLAG)|g' $(UNIT_EDITS) $(1) >$(2)
install_file = $(if $(3),install -D -m $(1) $(2) $(call installed,$(2),$(3)) \
	$(if $(filter %.in,$(2)),&& $(call fill_in,$(2),$(call installed,$(2),$(3)))))
remove_file = $(if $(3),rm -f $(call installed,$(2),$(3)))

install: $(PROGRAM)
	$(call each_file,install_file,$(filter 1,$(WITH_SYSTEMD)))
	[ -e '$(CONFIGURATION)' ] || install -D -m 644 packaging/mali-exporter.conf '$(CONFIGURATION)'

# A configuration that was edited stays.
uninstall:
	! cmp -s packaging/mali-exporter.conf '$(CONFIGURATION)' || rm '$(CONFIGURATION)'
	$(call each_file,remove_file,1)
	$(if $(DOCDIR),rmdir '$(DESTDIR)$(DOCDIR)/examples' '$(DESTDIR)$(DOCDIR)' 2>/dev/null || true)

dist:
	@packaging/make-tarball $(TARBALL)
	@echo $(TARBALL)

deb: dist
	@for arch in $(or $(ARCH),$$(dpkg --print-architecture)); do \
		packaging/make-deb $$arch $(TARBALL) || exit; done

static: $(addprefix static-,$(or $(ARCH),arm64 armhf))

make_static = packaging/with-musl $(1) $(MAKE) BUILD=$(BUILD)/static/$(1) CFLAGS='$(STATIC_CFLAGS)' \
	LDFLAGS=-s WITH_SYSTEMD=0 WITH_TLS=0 WITH_NCURSES=1 WITH_SECCOMP=1

# Without the unit, which asks more of systemd and the kernel than the boards that need this have.
install-static:
	+@$(call make_static,$(or $(ARCH),$(error set ARCH))) install UNITDIR= TMPFILESDIR= SYSUSERSDIR=

static-%: always
	+@$(call make_static,$*)
	@cp -f $(BUILD)/static/$*/mali-exporter $(BUILD)/mali-exporter-$*
	@echo $(BUILD)/mali-exporter-$*
