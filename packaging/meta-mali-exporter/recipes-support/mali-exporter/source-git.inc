# Builds the commit MALI_EXPORTER_SRCREV of the repository MALI_EXPORTER_GIT.

MALI_EXPORTER_SRCREV ??= "${AUTOREV}"
SRC_URI += "${MALI_EXPORTER_GIT};destsuffix=mali-exporter"
SRCREV = "${MALI_EXPORTER_SRCREV}"

# VERSION cannot be read before the fetch, so it takes the place of this 0 in the packages alone.
PV = "0+git${SRCPV}"

python mali_exporter_set_package_version() {
    with open(d.expand('${S}/VERSION')) as file:
        d.setVar('PKGV', file.read().strip() + d.getVar('PV')[1:])
}
do_package[prefuncs] += "mali_exporter_set_package_version"

python () {
    if not d.getVar('MALI_EXPORTER_GIT').startswith('git://'):
        bb.fatal('MALI_EXPORTER_GIT must have the form git://HOST/PATH;protocol=https;branch=main')
}
