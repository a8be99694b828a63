"""The static programs, the container and the Debian packages for Arm, run on the board."""

import re

import pytest
from harness import ROOT
from harness.packaging import SCRAPE_LOADED, build_deb, build_static, lintian, run

pytestmark = pytest.mark.long

REFERENCE = SCRAPE_LOADED + """
    start_exporter
    scrape_loaded reference
    stop_exporter
"""

NEWER_THAN_LINUX_3_10 = ",".join(
    "?" + call
    for call in """
        sched_setattr sched_getattr renameat2 seccomp getrandom memfd_create bpf execveat membarrier
        mlock2 copy_file_range preadv2 pwritev2 statx rseq pidfd_send_signal pidfd_open clone3 close_range
        openat2 faccessat2 epoll_pwait2 clock_gettime64 clock_getres_time64 clock_nanosleep_time64
        timer_settime64 timerfd_gettime64 timerfd_settime64 utimensat_time64 pselect6_time64 ppoll_time64
        recvmmsg_time64 rt_sigtimedwait_time64 futex_time64
    """.split()
)


@pytest.mark.parametrize("arch, gpu", [("arm64", "t860"), ("armhf", "t628")])
def test_static_program(board, arch, gpu):
    static = build_static(arch)
    assert "There is no dynamic section" in run("readelf", "-d", static)
    guest = board.run(REFERENCE + f"""
        cp static /usr/local/bin/mali-exporter
        echo mali-exporter:x:990:990::/:/bin/false >>/etc/passwd
        printf 'passwd: compat systemd\\nhosts: mdns4 files\\n' >/etc/nsswitch.conf
        strace -D -f --seccomp-bpf -o calls -e trace={NEWER_THAN_LINUX_3_10} \\
            -e inject={NEWER_THAN_LINUX_3_10}:error=ENOSYS \\
            mali-exporter --web.listen-address=localhost:9100 2>static.log &
        exporter_pid=$!
        wait_until 60 exporter_is_healthy
        scrape_loaded static
        grep -h ^Uid: $(grep -ls "^PPid:.$exporter_pid$" /proc/[0-9]*/status) >http-user
        stop_exporter

        rm -r /lib/terminfo
        mount -t devpts devpts /dev/pts 2>/dev/null || {{ mkdir /dev/pts; mount -t devpts devpts /dev/pts; }}
        (sleep 6; echo q) | TERM=xterm-256color LANG=C.UTF-8 script -qec 'mali-exporter top' /dev/null >screen
    """, arch=arch, gpu=gpu, files={"static": static}, packages=["bsdutils"], timeout=900)
    assert set(guest.metrics("static").names) >= set(guest.metrics("reference").names)
    assert "INJECTED" in guest.text("calls")
    model = guest.metrics("static").labels("mali_gpu_info")["model"]
    assert guest.text("http-user").split()[1] == "990"
    assert "\x1b[?1049h" in guest.text("screen") and model in guest.text("screen")


@pytest.mark.parametrize("arch", ["arm64", "armhf"])
def test_debian_package(board, arch, tmp_path):
    deb = build_deb(arch)
    assert lintian(deb) == ""
    assert run("dpkg-deb", "-f", deb, "Architecture") == f"{arch}\n"
    assert "libmicrohttpd12" in run("dpkg-deb", "-f", deb, "Depends")
    run("dpkg-deb", "-x", deb, tmp_path / "root")
    guest = board.run("""
        cp -r root/. /
        /etc/init.d/mali-exporter start
        gpu-load -t 60 >/dev/null &
        wait_for_metric mali_gpu_pixels_total
        scrape served
    """, arch=arch, exporter=False, files={"root": tmp_path / "root"}, real_time=True)
    assert guest.metrics("served").labels("mali_gpu_info")["model"] == "Mali-T860"


def test_container_as_the_manual_runs_it(board):
    manual = (ROOT / "docs/install.md").read_text()
    commands = re.findall(r"^    (podman (?:build|run) (?:.*\\\n)*.*)", manual, re.MULTILINE)
    assert len(commands) == 2
    files = {"build/mali-exporter-arm64": build_static("arm64"), "packaging": ROOT / "packaging"}
    packages = ["podman", "crun", "conmon", "netavark", "golang-github-containers-common"]
    guest = board.run(REFERENCE + f"""
        mkdir -p /var/tmp /var/lib/containers /dev/shm
        mount -t tmpfs tmpfs /dev/shm
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        printf '[storage]\\ndriver = "vfs"\\nrunroot = "/run/containers"\\ngraphroot = "/var/lib/containers"\\n' \\
            >/etc/containers/storage.conf
        printf '[engine]\\ncgroup_manager = "cgroupfs"\\nevents_logger = "none"\\n' >/etc/containers/containers.conf
        touch /etc/os-release /etc/resolv.conf
        {commands[0]}
        {commands[1]} --sampling.interval=250ms --sampling.window=2s
        wait_until 60 exporter_is_healthy
        scrape_loaded container
        cat "$gpu/profiling" >switch
        podman logs mali-exporter >container.log 2>&1
        podman stop mali-exporter
        cat "$gpu/profiling" >>switch
    """, files=files, packages=packages, timeout=900)
    container, reference = guest.metrics("container"), guest.metrics("reference")
    assert set(container.names) >= set(reference.names)
    assert container.labels("mali_system_info") == reference.labels("mali_system_info")
    assert guest.text("switch").split() == ["1", "0"]
