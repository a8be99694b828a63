"""The routes from the source to an installed program that serves."""

import os
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness import ROOT, Exporter, Metrics, make
from harness.packaging import VERSION, build_deb, lintian, run

CAPTURE = ROOT / "demo/t860.capture"
OPTIONAL_LIBRARIES = {"SYSTEMD": "libsystemd", "NCURSES": "libncursesw", "SECCOMP": "libseccomp", "TLS": "libgnutls"}

# The machine's own root under an overlay, with its own processes and network. $1 is a script to run there.
IN_THROW_AWAY_ROOT = """
    mkdir layers
    mount -t tmpfs tmpfs layers
    mkdir layers/upper layers/work layers/root
    mount -t overlay -o "lowerdir=/,upperdir=$PWD/layers/upper,workdir=$PWD/layers/work" overlay layers/root
    mount -t proc proc layers/root/proc
    mount -t tmpfs tmpfs layers/root/run
    mount --rbind /dev layers/root/dev
    mount --bind . layers/root/mnt
    ip link set lo up
    chroot layers/root sh -exc "cd /mnt; $1"
"""

DEB_LIFE = """
    leftovers() {
        find /etc /usr/bin /usr/lib/*.d /lib/systemd /usr/share/doc /var/lib /run -name '*mali-exporter*'
    }
    rm -f /var/lib/man-db/auto-update
    dpkg --purge mali-exporter
    leftovers >before
    dpkg -i old.deb
    getent passwd mali-exporter >user
    find /etc/systemd/system /etc/rc2.d -name '*mali-exporter*' >enabled

    /etc/init.d/mali-exporter stop
    sed -i 's/^#listen-address.*/listen-address = 127.0.0.1:9177/' /etc/mali-exporter.conf
    cp /etc/mali-exporter.conf edited
    dpkg -i new.deb </dev/null
    cp /etc/mali-exporter.conf upgraded
    /etc/init.d/mali-exporter restart
    curl -sf --noproxy '*' --retry 20 --retry-all-errors --retry-delay 1 http://127.0.0.1:9177/metrics >metrics
    /etc/init.d/mali-exporter stop

    touch /var/lib/mali-exporter/pmu-crash-marker
    dpkg --remove mali-exporter
    cp /etc/mali-exporter.conf removed
    dpkg --purge mali-exporter
    leftovers >after
"""


def files_below(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}


def optional_libraries_of(program):
    """Whether linked or loaded late."""
    content = program.read_bytes()
    return {name for name, library in OPTIONAL_LIBRARIES.items() if f"{library}.so.".encode() in content}


def assert_serves(program, folder):
    exporter = Exporter(program, folder, f"--replay={CAPTURE}", cwd="/")
    try:
        exporter.wait_ready("/-/healthy")
        exporter.scrape_until(lambda metrics: "mali_gpu_busy_seconds_total" in metrics)
    finally:
        assert exporter.stop() == 0


def install_from(source, folder, *options):
    """Leaves nothing of the source behind."""
    run("make", "-s", "-C", source, "install", "CFLAGS=-O0", "WERROR=1", f"DESTDIR={folder}/root", *options)
    run("rm", "-rf", source)
    return folder / "root/usr/local/bin/mali-exporter"


class TestInstall:
    def test_files_go_where_the_variables_say(self, binary, tmp_path):
        make("install", f"DESTDIR={tmp_path}", "BINDIR=/b", "SYSCONFDIR=/c", "UNITDIR=/u", "TMPFILESDIR=/t",
             "SYSUSERSDIR=", "INITDIR=/i", "MANDIR=/m", "DOCDIR=")
        assert files_below(tmp_path) == {
            "b/mali-exporter", "c/mali-exporter.conf", "i/mali-exporter", "m/man1/mali-exporter.1",
            "t/mali-exporter.conf", "u/mali-exporter.service", "u/mali-exporter.socket",
        }
        assert (tmp_path / "b/mali-exporter").read_bytes() == binary.read_bytes()
        unit, script = (tmp_path / "u/mali-exporter.service").read_text(), (tmp_path / "i/mali-exporter").read_text()
        assert "\nExecStart=/b/mali-exporter --config.file=/c/mali-exporter.conf\n" in unit
        assert "\nDAEMON=/b/$NAME\n" in script and "--config.file=/c/mali-exporter.conf" in script

    def test_uninstall_leaves_nothing(self, tmp_path):
        make("install", f"DESTDIR={tmp_path}")
        assert "usr/local/bin/mali-exporter" in files_below(tmp_path)
        make("uninstall", f"DESTDIR={tmp_path}")
        assert files_below(tmp_path) == set()

    def test_an_edited_configuration_is_kept(self, tmp_path):
        configuration = tmp_path / "etc/mali-exporter.conf"
        make("install", f"DESTDIR={tmp_path}")
        configuration.write_text("[log]\nlevel = debug\n")
        make("install", f"DESTDIR={tmp_path}")
        make("uninstall", f"DESTDIR={tmp_path}")
        assert configuration.read_text() == "[log]\nlevel = debug\n"


class TestSource:
    def test_tarball_builds_without_git_or_optional_libraries(self, tmp_path):
        tarball = ROOT / make("dist").strip()
        with tarfile.open(tarball) as archive:
            assert not [name for name in archive.getnames() if "/.git/" in name or "/build/" in name]
        run("tar", "-C", tmp_path, "-xf", tarball)
        source = tmp_path / f"mali-exporter-{VERSION}"
        run("make", "-s", "-C", source, "dist")
        assert (source / "build" / tarball.name).read_bytes() == tarball.read_bytes()

        program = install_from(source, tmp_path, *(f"WITH_{name}=0" for name in OPTIONAL_LIBRARIES))
        assert run(program, "--version") == f"mali-exporter {VERSION}\n"
        assert not optional_libraries_of(program)
        unit = (tmp_path / "root/usr/local/lib/systemd/system/mali-exporter.service").read_text()
        assert "Type=simple" in unit and "WatchdogSec" not in unit
        assert_serves(program, tmp_path)

    @pytest.mark.optional
    @pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
    def test_clone(self, tmp_path):
        run("git", "clone", "-q", "--depth=1", ROOT.as_uri(), tmp_path / "clone")
        assert_serves(install_from(tmp_path / "clone", tmp_path), tmp_path)


@pytest.mark.download
class TestDeb:
    @pytest.fixture(scope="class")
    def deb(self):
        return build_deb(quick=True)

    @pytest.fixture(scope="class")
    def life(self, deb, tmp_path_factory):
        if os.geteuid() != 0:
            pytest.skip("a throw-away root takes root")
        folder = tmp_path_factory.mktemp("deb")
        run("cp", deb, folder / "old.deb")
        run("dpkg-deb", "-R", deb, folder / "new")
        run("sed", "-i", "s/^Version:.*/&.1/", folder / "new/DEBIAN/control")
        run("dpkg-deb", "-b", folder / "new", folder / "new.deb")
        namespaces = ("unshare", "--mount", "--net", "--pid", "--fork", "--kill-child")
        subprocess.run([*namespaces, "sh", "-ec", IN_THROW_AWAY_ROOT, "sh", DEB_LIFE], cwd=folder, check=True)
        return lambda name: (folder / name).read_text()

    def test_is_clean_under_lintian(self, deb):
        assert lintian(deb) == ""

    def test_depends_on_the_libraries_that_it_loads_late(self, deb):
        depends = run("dpkg-deb", "-f", deb, "Depends")
        assert all(name in depends for name in ("libmicrohttpd", "libgnutls", "libsystemd"))

    @pytest.mark.optional
    def test_install_makes_the_user_and_enables_the_service_alone(self, life):
        assert life("user").startswith("mali-exporter:x:")
        assert {Path(link).name for link in life("enabled").split()} == {"S01mali-exporter", "mali-exporter.service"}

    @pytest.mark.optional
    def test_upgrade_keeps_and_uses_an_edited_configuration(self, life):
        assert life("upgraded") == life("removed") == life("edited")
        assert "mali_gpus" in Metrics(life("metrics"))

    @pytest.mark.optional
    def test_purge_leaves_nothing(self, life):
        assert life("after") == life("before")


@pytest.mark.long
class TestUnitTestsInOtherBuilds:
    def check(self, folder, *options, prefix=()):
        output = run(*prefix, "make", "-s", f"BUILD={folder}", "all", "unit", "SANITIZE=", "WERROR=1", *options)
        assert output.endswith(" passed, 0 failed\n") and "\n0 passed" not in output
        assert_serves(folder / "mali-exporter", folder)

    @pytest.mark.parametrize("name", OPTIONAL_LIBRARIES)
    def test_without(self, tmp_path, name):
        self.check(tmp_path, "CFLAGS=-O0", f"WITH_{name}=0")
        assert optional_libraries_of(tmp_path / "mali-exporter") <= set(OPTIONAL_LIBRARIES) - {name}

    def test_clang(self, tmp_path):
        run("scripts/install-dependencies", "fuzz")
        self.check(tmp_path, "CC=clang", "CFLAGS=-O2")

    def test_musl(self, tmp_path):
        run("scripts/install-dependencies", "static")
        self.check(tmp_path, "CFLAGS=-O1", prefix=("packaging/with-musl", run("dpkg", "--print-architecture").strip()))
