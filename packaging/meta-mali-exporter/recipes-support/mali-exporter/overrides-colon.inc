# For honister and later. overrides-underscore.inc says the same for earlier releases.

CONFFILES:${PN} = "${sysconfdir}/mali-exporter.conf"
FILES:${PN} += "${systemd_system_unitdir} ${nonarch_libdir}/tmpfiles.d"
# It is loaded with dlopen, which the scan for shared libraries cannot see.
RDEPENDS:${PN} += "libmicrohttpd"
SYSTEMD_SERVICE:${PN} = "mali-exporter.service"
USERADD_PARAM:${PN} = "--system --user-group --no-create-home --home-dir / --shell /bin/false mali-exporter"
