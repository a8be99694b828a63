# For releases before honister. overrides-colon.inc says the same for later ones.

CONFFILES_${PN} = "${sysconfdir}/mali-exporter.conf"
FILES_${PN} += "${systemd_system_unitdir} ${nonarch_libdir}/tmpfiles.d"
# It is loaded with dlopen, which the scan for shared libraries cannot see.
RDEPENDS_${PN} += "libmicrohttpd"
SYSTEMD_SERVICE_${PN} = "mali-exporter.service"
USERADD_PARAM_${PN} = "--system --user-group --no-create-home --home-dir / --shell /bin/false mali-exporter"
