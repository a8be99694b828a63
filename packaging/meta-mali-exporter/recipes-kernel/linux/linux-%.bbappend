# MALI_EXPORTER_KERNEL_FEATURES = "1" turns on tracing and the PMU in any kernel recipe named
# linux-*. Without it, this file changes nothing.

MALI_EXPORTER_KERNEL_FEATURES ??= "0"
MALI_EXPORTER_KERNEL_FILES := "${THISDIR}/files"

python () {
    switch = d.getVar('MALI_EXPORTER_KERNEL_FEATURES')
    if switch not in ('', '0', '1'):
        bb.fatal('MALI_EXPORTER_KERNEL_FEATURES must be "0" or "1", not "%s"' % switch)
    if switch == '1' and bb.data.inherits_class('kernel', d):
        d.prependVar('FILESEXTRAPATHS', '${MALI_EXPORTER_KERNEL_FILES}:')
        d.appendVar('SRC_URI', ' file://mali-exporter.cfg')
        d.appendVarFlag('do_configure', 'postfuncs', ' mali_exporter_check_kernel')
}

# Some vendors' recipes take no fragments, and say nothing about it.
mali_exporter_check_kernel() {
    for option in CONFIG_EVENT_TRACING CONFIG_PERF_EVENTS CONFIG_DEBUG_FS; do
        grep -qx "$option=y" ${B}/.config ||
            bbfatal "MALI_EXPORTER_KERNEL_FEATURES is set, but $option is off." \
                "Add the lines of meta-mali-exporter's mali-exporter.cfg to this kernel's defconfig."
    done
}
