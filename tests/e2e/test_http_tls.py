"""TLS, client certificates and basic authentication, with curl and Prometheus."""

import os
import shutil
import signal
import subprocess

import pytest
from harness import make, wait_until
from harness.prometheus import scrape_config

PASSWORD = "c\u00f6rrect: horse"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    (folder / "openssl.cnf").write_text("[req]\ndistinguished_name=name\n[name]\n")

    def openssl(*arguments):
        environment = os.environ | {"OPENSSL_CONF": "openssl.cnf"}
        command = ["openssl", *arguments]
        subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)

    def issue(name, issuer, *extensions, days=2):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        openssl("req", "-new", *key, "-keyout", f"{name}.key", "-subj", f"/CN={name}", "-out", "csr")
        (folder / "extensions").write_text("\n".join(extensions))
        signer = ["-CA", f"{issuer}.crt", "-CAkey", f"{issuer}.key", "-CAcreateserial"]
        signer = signer if issuer else ["-signkey", f"{name}.key"]
        rest = ["-days", str(days), "-extfile", "extensions", "-out", f"{name}.crt"]
        openssl("x509", "-req", "-in", "csr", *signer, *rest)

    for authority in ("ca", "other-ca"):
        issue(authority, None, "basicConstraints=critical,CA:true", "keyUsage=keyCertSign")
    for name, issuer in (("server", "ca"), ("renewed", "other-ca")):
        issue(name, issuer, "subjectAltName=IP:127.0.0.1", "extendedKeyUsage=serverAuth")
    issue("client", "ca", "extendedKeyUsage=clientAuth")
    issue("expired", "ca", "extendedKeyUsage=clientAuth", days=-1)
    issue("stranger", "other-ca", "extendedKeyUsage=clientAuth")
    (folder / "password").write_text(f"\ufeff{PASSWORD}\r\n", encoding="utf-8")
    (folder / "two-lines").write_text("one\ntwo\n")
    (folder / "wide").write_text(PASSWORD, encoding="utf-16")
    (folder / "empty").write_text("\n")
    os.mkfifo(folder / "pipe")
    return folder


def flags_for(folder, **files):
    return [f"--web.{flag.replace('_', '-')}-file={folder / name}" for flag, name in files.items()]


def curl(exporter, keys, *options, client=None, ca="ca", scheme="https"):
    """The status, which is 0 if no request got through."""
    command = ["curl", "-s", "-m", "20", "--noproxy", "*", "-o", os.devnull, "-w", "%{http_code}"]
    command += ["--cacert", f"{ca}.crt", *options]
    if client:
        command += ["--cert", f"{client}.crt", "--key", f"{client}.key"]
    command.append(f"{scheme}://{exporter.address}/metrics")
    return int(subprocess.run(command, cwd=keys, capture_output=True).stdout)


LOGIN = ("--user", f"prometheus:{PASSWORD}")


@pytest.fixture(scope="module")
def guarded(start_module_exporter, keys):
    flags = flags_for(keys, tls_cert="server.crt", tls_key="server.key", tls_client_ca="ca.crt")
    flags += ["--web.auth-user=prometheus", *flags_for(keys, auth_password="password")]
    exporter = start_module_exporter(f"--path.rootfs={keys}", *flags, wait=False)
    wait_until(lambda: curl(exporter, keys, *LOGIN, client="client") == 200)
    return exporter


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_only_a_valid_client_certificate_gets_in(guarded, keys, version):
    def status(client):
        return curl(guarded, keys, *LOGIN, f"--tlsv{version}", "--tls-max", version, client=client)

    assert status("client") == 200
    assert [status(client) for client in (None, "stranger", "expired", "server")] == [0] * 4


def test_plain_text_is_not_served(guarded, keys):
    assert curl(guarded, keys, *LOGIN, scheme="http") == 0


def test_only_the_right_password_gets_in(guarded, keys):
    assert curl(guarded, keys, client="client") == 401
    for user, password in [
        ("prometheus", ""),
        ("prometheus", PASSWORD[:-1]),
        ("prometheus", PASSWORD + "x"),
        ("prometheu", PASSWORD),
        ("", ""),
    ]:
        assert curl(guarded, keys, "--user", f"{user}:{password}", client="client") == 401
    assert curl(guarded, keys, "--anyauth", *LOGIN, client="client") == 200


def test_prometheus_gets_in(guarded, keys, start_prometheus):
    config = scrape_config(guarded.address)
    files = {"ca_file": "ca.crt", "cert_file": "client.crt", "key_file": "client.key"}
    config["scrape_configs"][0] |= {
        "scheme": "https",
        "tls_config": {key: str(keys / name) for key, name in files.items()},
        "basic_auth": {"username": "prometheus", "password": PASSWORD},
    }
    for prometheus in [start_prometheus(config=config, version=major) for major in (2, 3)]:
        assert prometheus.value("mali_exporter_build_info") == 1


PAIR = {"tls_cert": "server.crt", "tls_key": "server.key"}


@pytest.mark.parametrize(
    "user, files, says",
    [
        ("", {"tls_cert": "server.crt"}, "needs both"),
        ("", {"tls_key": "server.key"}, "needs both"),
        ("", {"tls_client_ca": "ca.crt"}, "needs --web.tls-cert-file"),
        ("", PAIR | {"tls_key": "client.key"}, "do not match"),
        ("", PAIR | {"tls_key": "missing"}, "missing: No such file"),
        ("", PAIR | {"tls_key": "pipe"}, "not a regular file"),
        ("", PAIR | {"tls_cert": "password"}, "must be a PEM certificate"),
        ("", PAIR | {"tls_client_ca": "server.key"}, "cannot use --web.tls-client-ca-file"),
        ("", PAIR | {"tls_client_ca": "empty"}, "it is empty"),
        ("me", {}, "needs both"),
        ("", {"auth_password": "password"}, "needs both"),
        ("a:b", {"auth_password": "password"}, "colon"),
        ("me", {"auth_password": "empty"}, "it is empty"),
        ("me", {"auth_password": "two-lines"}, "one line"),
        ("me", {"auth_password": "wide"}, "not plain text"),
    ],
)
def test_a_faulty_setup_refuses_to_start(start_exporter, fake_root, keys, user, files, says):
    flags = [f"--web.auth-user={user}", *flags_for(keys, **files)]
    exporter = start_exporter(fake_root.flag, *flags, wait=False)
    assert exporter.process.wait(20) != 0
    assert says in exporter.log and "listening" not in exporter.log


@pytest.mark.long
def test_a_build_without_tls_refuses_to_start(fake_root, keys, tmp_path):
    make(f"BUILD={tmp_path}", "WITH_TLS=0", "CFLAGS=-O0")
    command = [tmp_path / "mali-exporter", fake_root.flag, f"--path.runtime={tmp_path}/run"]
    command += ["--web.listen-address=127.0.0.1:0", *flags_for(keys, **PAIR)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=20)
    assert done.returncode != 0 and "built without TLS" in done.stderr


def test_sighup_takes_good_certificates_only(start_exporter, fake_root, keys, tmp_path):
    def install(name):
        shutil.copy(keys / name, tmp_path / name.partition(".")[2])

    install("server.crt")
    install("server.key")
    flags = flags_for(tmp_path, tls_cert="crt", tls_key="key")
    exporter = start_exporter(fake_root.flag, *flags, wait=False)
    wait_until(lambda: curl(exporter, keys) == 200)
    first = exporter.children()

    install("renewed.crt")
    os.kill(exporter.pid, signal.SIGHUP)
    wait_until(lambda: "not reloaded" in exporter.log)
    assert exporter.children() == first and curl(exporter, keys) == 200

    install("renewed.key")
    os.kill(exporter.pid, signal.SIGHUP)
    wait_until(lambda: curl(exporter, keys, ca="other-ca") == 200)
    assert curl(exporter, keys) == 0
