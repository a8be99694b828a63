"""What can be checked of packaging/meta-mali-exporter without bitbake. Its README has the rest."""

import hashlib
import re
import shutil
import subprocess

import pytest

from harness.build import ROOT
from harness.recipe import LAYER, RECIPE, Recipe

FILES = RECIPE.parent / "files"
KERNEL = LAYER / "recipes-kernel/linux"
DIRECTORIES = {
    "prefix": "/usr", "bindir": "/usr/bin", "sysconfdir": "/etc", "mandir": "/usr/share/man",
    "docdir": "/usr/share/doc", "nonarch_libdir": "/usr/lib", "INIT_D_DIR": "/etc/init.d",
    "systemd_system_unitdir": "/lib/systemd/system", "PTEST_PATH": "/usr/lib/mali-exporter/ptest",
}
# What OE-Core packages unasked, of the places that a service has any use for.
PACKAGED_BY_DEFAULT = ["/usr/bin", "/etc", "/usr/share/man", "/usr/share/doc"]


def recipe_for(features, image=""):
    return Recipe("source-checkout.inc", "overrides-colon.inc", DISTRO_FEATURES=features, D=str(image),
                  PN="mali-exporter", BPN="mali-exporter", PARALLEL_MAKE="", **DIRECTORIES)


def statements(path):
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


def yocto_environment(source):
    """The variables of wrynose, less those for the processor and the sysroot."""
    return {
        "CC": "gcc -fstack-protector-strong -O2 -D_FORTIFY_SOURCE=2 -Wformat -Wformat-security "
              "-Werror=format-security",
        "CFLAGS": f"-O2 -g -ffile-prefix-map={source}=/usr/src/debug/mali-exporter -pipe",
        "LDFLAGS": "-Wl,-O1 -Wl,--hash-style=gnu -Wl,--as-needed -Wl,-z,relro,-z,now",
    }


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Only what the recipe unpacks, compiled for a systemd image."""
    folder = tmp_path_factory.mktemp("workdir")
    recipe = recipe_for("systemd seccomp")
    subprocess.run(["cp", "-R", "--parents", *recipe["MALI_EXPORTER_SOURCES"].split(), folder], cwd=ROOT, check=True)
    recipe.run("oe_runmake", folder, yocto_environment(folder))
    return folder


def install(source, image, features):
    """The installed files. `-o` keeps the one compiled program, whatever the features."""
    recipe = recipe_for(features, image)
    recipe.run('make() { command make -o build/mali-exporter "$@"; }; do_install', source, {})
    return {"/" + str(path.relative_to(image)): path for path in image.rglob("*") if path.is_file()}


def test_both_override_syntaxes_say_the_same():
    colon = statements(RECIPE.parent / "overrides-colon.inc")
    assert colon and all(":${PN} " in line for line in colon)
    assert [line.replace(":${PN}", "_${PN}") for line in colon] == statements(
        RECIPE.parent / "overrides-underscore.inc")


def test_files_that_every_release_parses_use_no_override():
    files = [path for path in LAYER.rglob("*") if path.suffix in (".bb", ".bbappend", ".inc", ".conf")]
    shared = [path for path in files if not path.name.startswith("overrides-")]
    assert RECIPE in shared
    for path in shared:
        assert not re.findall(r"\w[:_](?:append|prepend|remove|\$\{PN\})", "\n".join(statements(path))), path


def test_licence_checksum():
    digest = hashlib.md5((ROOT / "LICENSE").read_bytes()).hexdigest()
    assert recipe_for("")["LIC_FILES_CHKSUM"] == f"file://LICENSE;md5={digest}"


def test_every_optional_library_is_decided_by_the_recipe():
    optional = set(re.findall(r"^ifndef (WITH_\w+)", (ROOT / "Makefile").read_text(), re.MULTILINE))
    assert optional == set(re.findall(r"(WITH_\w+)=", recipe_for("")["EXTRA_OEMAKE"]))


def test_claimed_releases_are_those_in_the_readme():
    claimed = re.search(r'LAYERSERIES_COMPAT\S+ = "([^"]+)"', (LAYER / "conf/layer.conf").read_text())[1]
    listed = re.findall(r"^\| ([a-z]+) \d", (LAYER / "README.md").read_text(), re.MULTILINE)
    assert re.findall(r"\w+", claimed) == listed


@pytest.mark.parametrize("features", ["systemd seccomp", "sysvinit", "systemd sysvinit"])
def test_every_installed_file_is_packaged(source, tmp_path, features):
    files = install(source, tmp_path, features)
    recipe = recipe_for(features)
    packaged = PACKAGED_BY_DEFAULT + recipe["FILES:${PN}"].split()
    assert [name for name in files if not name.startswith(tuple(f"{folder}/" for folder in packaged))] == []
    assert recipe["CONFFILES:${PN}"] in files
    assert "DAEMON=/usr/bin/" in files["/etc/init.d/" + recipe["INITSCRIPT_NAME"]].read_text()
    if "systemd" in features:
        unit = files["/lib/systemd/system/" + recipe["SYSTEMD_SERVICE:${PN}"]].read_text()
        assert "Type=notify\nExecStart=/usr/bin/mali-exporter\n" in unit
        assert "/usr/lib/tmpfiles.d/mali-exporter.conf" in files
    else:
        assert [name for name in files if name.startswith(("/lib/", "/usr/lib/"))] == []


def test_program_has_its_symbols_and_the_flags_but_no_build_path(source, tmp_path):
    files = install(source, tmp_path, "systemd seccomp")
    assert [name for name, path in files.items() if bytes(source.parent) in path.read_bytes()] == []
    program = files["/usr/bin/mali-exporter"]
    elf = subprocess.check_output(["readelf", "-W", "--sections", "--dynamic", "--dyn-syms", program], text=True)
    for wanted in (".symtab", ".debug_info", "GNU_HASH", "BIND_NOW", "__stack_chk_fail"):
        assert wanted in elf
    assert not re.search("RPATH|RUNPATH|TEXTREL", elf)
    assert (ROOT / "VERSION").read_text().strip() in subprocess.check_output([program, "--version"], text=True)


def test_libraries_that_the_linker_does_not_name_are_dependencies(source):
    program = source / "build/mali-exporter"
    named = set(re.findall(r"(lib\w+)\.so\.\d", program.read_bytes().decode("latin-1")))
    linked = set(re.findall(r"\[(lib\w+)\.so", subprocess.check_output(["readelf", "-d", program], text=True)))
    recipe = recipe_for("systemd seccomp")
    declared = recipe["RDEPENDS:${PN}"].split()
    for feature in recipe["PACKAGECONFIG"].split():
        declared += recipe[f"PACKAGECONFIG[{feature}]"].split(",")[3:]
    assert {"libmicrohttpd", "libsystemd", "libncursesw"} <= named
    assert named - linked == set(declared)


def test_kernel_fragment_has_what_doctor_asks_for():
    asked = re.findall(r"CONFIG_(?:\w*TRACE\w*|\w*PERF\w*|\w*PMU|DEBUG_FS)\b",
                       (ROOT / "exporter/commands/cures.c").read_text())
    assert asked and {f"{option}=y" for option in asked} <= set(statements(KERNEL / "files/mali-exporter.cfg"))


def test_run_ptest_reports_each_program(tmp_path):
    shutil.copy(FILES / "run-ptest", tmp_path)
    (tmp_path / "tests/unit").mkdir(parents=True)
    for name, script in {"crash": "echo '[       OK ] a'; kill -KILL $$", "good": "echo '[       OK ] a'",
                         "idle": "echo '[  SKIPPED ] a'"}.items():
        program = tmp_path / f"tests/unit/test_{name}"
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
    done = subprocess.run([tmp_path / "run-ptest"], capture_output=True, text=True)
    assert re.findall(r"^[A-Z]+: .*", done.stdout, re.MULTILINE) == [
        "FAIL: test_crash", "PASS: test_good", "SKIP: test_idle"]
    assert done.returncode == 1


@pytest.mark.long
def test_ptest_passes_where_it_is_installed(source, tmp_path):
    recipe = recipe_for("systemd seccomp ptest", tmp_path)
    recipe.run("do_compile_ptest; do_install_ptest", source, yocto_environment(source))
    runner = shutil.copy(FILES / "run-ptest", f"{tmp_path}{recipe['PTEST_PATH']}")
    done = subprocess.run([runner], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    reported = re.findall(r"^(?:PASS|SKIP): (.*)", done.stdout, re.MULTILINE)
    assert sorted(reported) == sorted(path.stem for path in ROOT.glob("tests/unit/test_*.c"))
