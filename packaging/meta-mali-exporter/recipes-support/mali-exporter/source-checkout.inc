# Builds the checkout or unpacked tarball that this layer is part of, as it is on disk.

MALI_EXPORTER_CHECKOUT := "${@os.path.realpath('${THISDIR}/../../../..')}"
FILESEXTRAPATHS =. "${MALI_EXPORTER_CHECKOUT}:"

# Named one by one, so that bitbake neither copies nor checksums .git and build folders.
MALI_EXPORTER_SOURCES = "LICENSE Makefile VERSION collectors common exporter packaging \
    demo tests/captures tests/tests.mk tests/unit"
SRC_URI += "${@' '.join('file://%s;subdir=mali-exporter' % name for name in d.getVar('MALI_EXPORTER_SOURCES').split())}"

def mali_exporter_checkout_version(d):
    path = os.path.join(d.getVar('MALI_EXPORTER_CHECKOUT'), 'VERSION')
    bb.parse.mark_dependency(d, path)
    if not os.path.isfile(path):
        return ''
    with open(path) as file:
        return file.read().strip()

PV := "${@mali_exporter_checkout_version(d) or '0'}"

python () {
    if not os.path.isfile(d.expand('${MALI_EXPORTER_CHECKOUT}/exporter/main.c')):
        raise bb.parse.SkipRecipe('meta-mali-exporter is not inside its source tree, and MALI_EXPORTER_GIT is not set')
}
