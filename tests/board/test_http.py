"""The confined HTTP process, with TLS, on each architecture's own system calls."""

import pytest
from e2e.test_http_tls import LOGIN, curl, keys  # noqa: F401
from harness import wait_until

SCRIPT = """
    mali-exporter --web.tls-cert-file=server.crt --web.tls-key-file=server.key \\
        --web.tls-client-ca-file=ca.crt --web.auth-user=prometheus \\
        --web.auth-password-file=password 2>log &
    wait_until 30 grep -q listening log
    touch ready
    wait_for_host done
    child=$(dirname "$(grep -l mali-http /proc/[0-9]*/comm)")
    cat "$child/status" >status
    ls -l "$child/fd" >descriptors
    kill $!
"""


@pytest.mark.long
@pytest.mark.parametrize("arch", ["arm64", "armhf"])
def test_tls_under_confinement(board, keys, arch):  # noqa: F811
    files = {name: keys / name for name in ("server.crt", "server.key", "ca.crt", "password")}
    with board.start(SCRIPT, forward=9100, arch=arch, files=files) as guest:
        guest.wait_for("ready")
        wait_until(lambda: curl(guest, keys, *LOGIN, "--compressed", client="client") == 200)
        assert curl(guest, keys, *LOGIN, "--tls-max", "1.2", client="client") == 200
        assert curl(guest, keys, *LOGIN, client="stranger") == 0
        assert curl(guest, keys, client="client") == 401
        guest.signal("done")
        guest.finish()
    status = (guest.folder / "status").read_text()
    for line in ("Uid:\t65534", "CapPrm:\t" + "0" * 16, "NoNewPrivs:\t1", "Seccomp:\t2"):
        assert line in status
    descriptors = (guest.folder / "descriptors").read_text()
    assert "socket:" in descriptors and "/dev/dri" not in descriptors and "perf" not in descriptors
