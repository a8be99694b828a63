"""What the HTTP process is left with, as /proc tells it."""

import os
import pwd
import shutil
import signal
from pathlib import Path

import pytest
from harness import wait_until

OTHER_USER = 54321


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("only root can change user")


def http_process(exporter):
    (pid,) = exporter.children()
    return Path(f"/proc/{pid}")


def status_of(process):
    lines = (process / "status").read_text().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def assert_powerless(status):
    for name in ("CapInh", "CapPrm", "CapEff", "CapAmb"):
        assert int(status[name][0], 16) == 0, name
    assert status["NoNewPrivs"] == ["1"]
    assert status["Seccomp"] == ["2"]


def test_it_inherits_nothing(start_exporter, fake_root, tmp_path):
    with open(tmp_path / "leaked", "w") as leaked:
        environment = os.environ | {"TOKEN": "secret"}
        exporter = start_exporter(fake_root.flag, pass_fds=[leaked.fileno()], env=environment)
    process = http_process(exporter)
    status = status_of(process)
    assert_powerless(status)
    assert status["Threads"] == ["1"] and int(status["SigBlk"][0], 16) == 0
    assert b"TOKEN" not in (process / "environ").read_bytes()
    assert os.readlink(process / "cwd") == "/"

    def kinds():
        try:
            links = [os.readlink(fd) for fd in (process / "fd").iterdir() if int(fd.name) > 2]
        except FileNotFoundError:
            return None
        return sorted(link.partition(":")[0] if "socket" in link else link for link in links)

    wait_until(lambda: kinds() == ["anon_inode:[eventpoll]", "socket"], "only these", timeout=5)
    maps = [line.split() for line in (process / "maps").read_text().splitlines()]
    shared = [(fields[1], fields[-1]) for fields in maps if fields[1].endswith("s")]
    assert shared == [("r--s", str(exporter.runtime / "metrics"))]


@pytest.mark.optional
@pytest.mark.parametrize("name", ["", "daemon", str(OTHER_USER)])
def test_root_changes_user(as_root, start_exporter, fake_root, name):
    users = {entry.pw_name: entry.pw_uid for entry in pwd.getpwall()}
    wanted = users.get(name, name) if name else users.get("mali-exporter", 65534)
    status = status_of(http_process(start_exporter(fake_root.flag, f"--web.user={name}")))
    assert_powerless(status)
    assert status["Uid"] == [str(wanted)] * 4
    assert "0" not in status["Gid"] and status["Groups"] == []
    assert int(status["CapBnd"][0], 16) == 0


@pytest.mark.optional
def test_ambient_capabilities_are_dropped(as_root, start_exporter, fake_root):
    prefix = ["setpriv", f"--reuid={OTHER_USER}", f"--regid={OTHER_USER}", "--clear-groups"]
    prefix += ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
    exporter = start_exporter(fake_root.flag, prefix=prefix)
    assert int(status_of(Path(f"/proc/{exporter.pid}"))["CapAmb"][0], 16) != 0
    assert_powerless(status_of(http_process(exporter)))

    refused = start_exporter(fake_root.flag, "--web.user=daemon", prefix=prefix, wait=False)
    assert refused.process.wait(20) != 0 and "CAP_SETUID" in refused.log


def test_an_unknown_user_stops_the_start(start_exporter, fake_root):
    exporter = start_exporter(fake_root.flag, "--web.user=no-such-user", wait=False)
    assert exporter.process.wait(20) != 0
    assert "--web.user=no-such-user: there is no such user" in exporter.log


def test_it_is_replaced_after_an_upgrade(start_exporter, binary, fake_root, tmp_path):
    installed = shutil.copy(binary, tmp_path / "installed")
    run_the_copy = ["sh", "-c", f'shift; exec {installed} "$@"', "sh"]
    exporter = start_exporter(fake_root.flag, prefix=run_the_copy)
    os.rename(shutil.copy("/bin/false", tmp_path / "new"), installed)
    (old,) = exporter.children()
    os.kill(old, signal.SIGKILL)
    wait_until(lambda: set(exporter.children()) - {old})
    assert "mali_gpus" in exporter.scrape()
