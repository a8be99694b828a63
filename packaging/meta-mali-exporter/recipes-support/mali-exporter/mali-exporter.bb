# Every release parses this file, so it uses no override. Those are in overrides-*.inc.

SUMMARY = "Prometheus exporter for Arm Mali GPUs"
DESCRIPTION = "Samples the load, counters, clock and temperature of a Mali GPU, and the \
applications that use it, and serves them as Prometheus metrics."
SECTION = "console/network"
LICENSE = "MIT"
LIC_FILES_CHKSUM = "file://LICENSE;md5=b2b06c1faed519b410ab932855651aa3"

DEPENDS = "libdrm libinih libmicrohttpd zlib"
DEPENDS += "${@bb.utils.contains('PTEST_ENABLED', '1', 'cmocka', '', d)}"

SRC_URI = "file://run-ptest"
require ${@'source-git.inc' if d.getVar('MALI_EXPORTER_GIT') else 'source-checkout.inc'}
S = "${@d.getVar('UNPACKDIR') or d.getVar('WORKDIR')}/mali-exporter"

inherit pkgconfig ptest systemd update-rc.d useradd

HAS_CMOCKA = "${@bb.utils.contains_any('LAYERSERIES_CORENAMES', 'rocko sumo thud warrior zeus dunfell', '0', '1', d)}"
PTEST_ENABLED = "${@bb.utils.contains('DISTRO_FEATURES', 'ptest', '${HAS_CMOCKA}', '0', d)}"

OVERRIDE_SYNTAX = "${@'colon' if bb.utils.vercmp_string(bb.__version__, '1.52') >= 0 else 'underscore'}"
require overrides-${OVERRIDE_SYNTAX}.inc

PACKAGECONFIG ??= "ncurses tls ${@bb.utils.filter('DISTRO_FEATURES', 'seccomp systemd', d)}"
PACKAGECONFIG[ncurses] = "WITH_NCURSES=1,WITH_NCURSES=0,ncurses"
PACKAGECONFIG[seccomp] = "WITH_SECCOMP=1,WITH_SECCOMP=0,libseccomp"
PACKAGECONFIG[systemd] = "WITH_SYSTEMD=1,WITH_SYSTEMD=0,systemd,libsystemd"
PACKAGECONFIG[tls] = "WITH_TLS=1,WITH_TLS=0,gnutls"

# An empty directory leaves its files out. The useradd class does the work of sysusers.d.
EXTRA_OEMAKE = "${PACKAGECONFIG_CONFARGS} \
    PREFIX=${prefix} BINDIR=${bindir} SYSCONFDIR=${sysconfdir} MANDIR=${mandir} DOCDIR=${docdir}/${BPN} \
    UNITDIR=${@bb.utils.contains('DISTRO_FEATURES', 'systemd', '${systemd_system_unitdir}', '', d)} \
    TMPFILESDIR=${@bb.utils.contains('DISTRO_FEATURES', 'systemd', '${nonarch_libdir}/tmpfiles.d', '', d)} \
    INITDIR=${INIT_D_DIR} SYSUSERSDIR="

USERADD_PACKAGES = "${PN}"
INITSCRIPT_NAME = "mali-exporter"
INITSCRIPT_PARAMS = "defaults 90 10"

do_install() {
    oe_runmake install DESTDIR=${D}
}

do_compile_ptest() {
    oe_runmake ${PARALLEL_MAKE} unit-programs SANITIZE=
}

# The tests find their data where it is in the source.
do_install_ptest() {
    install -d ${D}${PTEST_PATH}/tests/unit
    for source in tests/unit/test_*.c; do
        install -m 755 build/${source%.c} ${D}${PTEST_PATH}/tests/unit
    done
    for file in $(find demo/*.capture tests/captures tests/unit/kbase-captures -type f); do
        install -D -m 644 $file ${D}${PTEST_PATH}/$file
    done
}
