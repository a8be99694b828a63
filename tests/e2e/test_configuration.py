"""Flags, the file and the pages that are made from the options table."""

import re
import shutil
import subprocess

import pytest
from harness import ROOT

GENERATED = ["packaging/mali-exporter.conf", "packaging/mali-exporter.1", "docs/configuration.md"]


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_generated_files_are_current(binary, tmp_path):
    for name in GENERATED:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    subprocess.run([ROOT / "scripts/generate-option-docs", binary, tmp_path], check=True)
    for name in GENERATED:
        fresh = (tmp_path / name).read_text()
        assert "peak" in fresh
        assert fresh == (ROOT / name).read_text(), f"{name} is stale: run `make docs`"


def test_the_example_file_works_with_every_key_uncommented(binary, fake_root, tmp_path):
    text, keys = re.subn(r"(?m)^#(?=[a-z])", "", run(binary, "--help=config").stdout)
    assert keys > 15
    (tmp_path / "conf").write_text(text)
    flags = [fake_root.flag, f"--path.runtime={tmp_path}", "--sampling.interval=10ms"]
    result = run(binary, "--once", "--config.file", tmp_path / "conf", *flags)
    assert result.returncode == 0, result.stderr
    assert "mali_gpus 0" in result.stdout


def test_a_file_from_windows_configures_the_service(start_exporter, fake_root, tmp_path):
    fake_root.add_gpu()
    text = f'\ufeff[Path]\r\n  RootFS = "{fake_root.path}"  # the board\r\n'
    (tmp_path / "conf").write_bytes(text.encode())
    assert start_exporter(f"--config.file={tmp_path}/conf").scrape().value("mali_gpus") == 1


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("utf-8", ':3: unknown key "levle" in [log]; did you mean "level" in [log]?'),
        ("utf-16", ": saved as UTF-16"),
    ],
)
def test_a_bad_file_stops_the_start(binary, tmp_path, encoding, message):
    (tmp_path / "conf").write_text("[log]\n\nlevle = debug\n", encoding=encoding)
    result = run(binary, "--once", f"--config.file={tmp_path}/conf")
    assert result.returncode != 0
    assert f"{tmp_path}/conf{message}" in result.stderr
    assert result.stdout == ""


def test_the_manual_page_has_every_command(binary):
    listing = run(binary, "--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    commands = re.findall(r"(?m)^  (\w+)", listing)
    assert "capture" in commands
    page = (ROOT / "packaging/mali-exporter.1").read_text()
    assert [name for name in commands if f".TP\n.B {name}\n" not in page] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--once -o out", "--once takes no --output"),
        ("--duration=1s", "the service takes no --duration"),
        ("top --json -e GPU_ACTIVE", "top takes no --events"),
        ("capture -o out --metrics=default", "capture takes no --metrics"),
        ("doctor --once", "doctor takes no --once"),
        ("docter", "did you mean 'doctor'?"),
        ("help", "unknown command 'help'; see --help"),
    ],
)
def test_nothing_on_the_command_line_is_ignored(binary, fake_root, tmp_path, arguments, message):
    flags = [fake_root.flag, f"--path.runtime={tmp_path}", "--web.listen-address=none"]
    result = run(binary, *arguments.replace("out", str(tmp_path / "out")).split(), *flags)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
