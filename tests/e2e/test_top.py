"""top, as a terminal shows it."""

import json
import shlex
import subprocess

import pytest

from harness import wait_until

REPLAY = "--replay=demo/t860.capture"


class Terminal:
    def __init__(self, folder):
        self.folder = folder

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.folder / "tmux", *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=30).stdout

    def start(self, environment, *command):
        line = f"sleep 0.2; {environment} {shlex.join(map(str, command))}; echo status $?; sleep 120"
        self.tmux("new", "-d", "-x", "80", "-y", "24", line)
        self.tmux("pipe-pane", f"cat >{self.folder / 'bytes'}")

    def wait_for(self, text):
        return wait_until(lambda: text in (screen := self.tmux("capture-pane", "-p")) and screen, repr(text))

    @property
    def written(self):
        return (self.folder / "bytes").read_bytes()


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    terminal.tmux("kill-server")


def test_it_fits_80x24_resizes_and_quits(terminal, binary, tmp_path):
    terminal.start("LC_ALL=C.UTF-8", binary, "top", REPLAY, f"--path.runtime={tmp_path / 'run'}")
    lines = terminal.wait_for("kiosk-ui").splitlines()
    assert lines[0].startswith(" GPU 0  Mali-T860") and lines[23].startswith("q quit")
    assert lines[3].split()[-2:] == ["power", "-"]

    terminal.tmux("resize-window", "-x", "120", "-y", "40")
    wait_until(lambda: terminal.wait_for("q quit").splitlines()[-1].startswith("q quit"), "the footer to move")
    assert len(terminal.wait_for("replay").splitlines()[0]) > 110
    terminal.tmux("resize-window", "-x", "10", "-y", "3")
    terminal.wait_for("q quit")
    terminal.tmux("send-keys", "q")
    terminal.wait_for("status 0")


def test_a_serial_console_gets_no_colour_and_only_ascii(terminal, binary, tmp_path):
    terminal.start("LC_ALL=C TERM=vt100", binary, "top", REPLAY, f"--path.runtime={tmp_path / 'run'}")
    terminal.wait_for("[||")
    assert b"busy" in terminal.written and terminal.written.isascii()
    assert not any(b"\x1b[3%dm" % colour in terminal.written for colour in range(8))


def test_names_cannot_steer_the_terminal(terminal, binary, fake_root, tmp_path):
    name = b"\x1b]2;x\x07\xc2\x9b2J"
    fake_root.add_gpu()
    fake_root.write("/dev/dri/renderD128", "")
    fake_root.write("/proc/1/stat", "1 (init) S" + " 0" * 49 + "\n")
    fake_root.write("/proc/7/stat", b"7 (" + name + b") S" + b" 0" * 49 + b"\n")
    fake_root.write("/proc/7/status", "Tgid:\t7\n")
    fake_root.write("/proc/7/fdinfo/3", "drm-driver:\tpanfrost\ndrm-client-id:\t1\ndrm-total-memory:\t4 KiB\n")
    fake_root.mkdir("/proc/7/fd")
    (fake_root / "/proc/7/fd/3").symlink_to("/dev/dri/renderD128")
    terminal.start("LC_ALL=C.UTF-8", binary, "top", fake_root.flag, f"--path.runtime={tmp_path / 'run'}")
    terminal.wait_for("?]2;x??2J")
    assert b"]2;x" in terminal.written
    assert b"\x1b]2;" not in terminal.written and b"\xc2\x9b" not in terminal.written


def test_it_follows_the_service_and_shows_nothing_stale(terminal, binary, start_exporter, fake_root):
    fake_root.add_gpu()
    flags = [fake_root.flag, "--sampling.interval=100ms"]
    exporter = start_exporter(*flags)
    terminal.start("", binary, "top", f"--path.runtime={exporter.runtime}")
    terminal.wait_for("from the service")
    exporter.stop()
    assert "busy" not in terminal.wait_for("No fresh samples")
    start_exporter(*flags, f"--path.runtime={exporter.runtime}")
    terminal.wait_for("from the service")


def test_without_a_terminal_it_points_to_json(binary, tmp_path):
    command = [binary, "top", REPLAY, f"--path.runtime={tmp_path / 'run'}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1 and "--json" in result.stderr


def test_the_shortest_duration_still_gives_a_line(binary, tmp_path):
    command = [binary, "top", "--json", "--duration=1ms", REPLAY, f"--path.runtime={tmp_path / 'run'}"]
    (line,) = subprocess.run(command, capture_output=True, check=True, timeout=30).stdout.splitlines()
    assert json.loads(line)["model"] == "Mali-T860"
