"""The fixtures of the end-to-end and board tests. docs/development.md lists them."""

from __future__ import annotations

import contextlib
import os
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Board, Exporter, FakeRoot, Prometheus, Promtool, build  # noqa: E402
from harness.process import high_priority  # noqa: E402
from harness.prometheus import scrape_config  # noqa: E402

MARKER_OF_FIXTURE = {"board": "board", "unpack": "download", "read_trace": "download"}
# Started first, so that no long file is left to run by itself at the end.
SLOWEST_FILES = ("test_hwcnt", "test_init_systems", "test_board", "test_jobs", "test_http_hostile")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture in MARKER_OF_FIXTURE.keys() & item.fixturenames:
            item.add_marker(MARKER_OF_FIXTURE[fixture])
    items.sort(key=lambda item: (item.path.stem not in SLOWEST_FILES, item.path.parent.name != "board"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    with high_priority() if item.get_closest_marker("alone") else contextlib.nullcontext():
        yield


def forbid_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"in CI a skip is a failure: {report.longrepr[2]}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if not item.get_closest_marker("optional"):
        forbid_skip_in_ci(report)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    forbid_skip_in_ci((yield).get_result())


def pytest_unconfigure(config):
    """Ends the output with the same line as the unit tests do."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and reporter.stats and not hasattr(config, "workerinput"):
        passed, failed, errors = (
            {report.nodeid for report in reporter.stats.get(outcome, [])}
            for outcome in ("passed", "failed", "error")
        )
        print(f"{len(passed - errors)} passed, {len(failed | errors)} failed")


@contextlib.contextmanager
def started_servers():
    """Gives start(create, ready_path). All that it started is stopped at the end."""
    with contextlib.ExitStack() as stack:

        def start(create, ready_path):
            # Not pytest's folder, which may be too long for the address of a Unix socket.
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mali-")))
            folder.chmod(0o755)
            server = create(folder)
            stack.callback(lambda: print(f"--- log of {server.process.args}\n{server.log}"))
            stack.callback(server.stop)
            if ready_path:
                server.wait_ready(ready_path)
            return server

        yield start


def exporter_starter(binary):
    with started_servers() as start:
        yield lambda *flags, wait=True, **options: start(
            lambda folder: Exporter(binary, folder, *flags, **options), wait and "/-/healthy"
        )


def prometheus_starter():
    with started_servers() as start:

        def start_prometheus(*targets, version=2, interval="1s", config=None, flags=()):
            config = config or scrape_config(*targets, interval=interval)
            return start(lambda folder: Prometheus(version, folder, config, *flags), "/-/ready")

        yield start_prometheus


@pytest.fixture(scope="session")
def binary():
    return build.native_build()


@pytest.fixture
def start_exporter(binary):
    yield from exporter_starter(binary)


@pytest.fixture(scope="module")
def start_module_exporter(binary):
    yield from exporter_starter(binary)


@pytest.fixture
def fake_root(tmp_path):
    return FakeRoot(tmp_path / "root")


@pytest.fixture(scope="session")
def board(tmp_path_factory):
    return Board(lambda: tmp_path_factory.mktemp("board"))


@pytest.fixture(scope="session")
def unpack():
    return build.unpack_packages


@pytest.fixture(scope="session")
def read_trace():
    return build.read_trace


@pytest.fixture
def start_prometheus(unpack):
    yield from prometheus_starter()


@pytest.fixture(scope="module")
def start_module_prometheus(unpack):
    yield from prometheus_starter()


@pytest.fixture(scope="session", params=[2, 3], ids="promtool{}".format)
def promtool(request, unpack):
    return Promtool(request.param)
