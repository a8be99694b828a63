"""node_exporter and collectd, from Debian's packages, on loopback."""

import os

from harness import Server, free_port

COLLECTD_PLUGINS = ("cpu", "memory", "load", "irq", "vmem", "disk", "interface", "protocols")


def collectd_configuration(root, folder, port):
    return f"""
        Hostname "board"
        BaseDir "{folder}"
        PIDFile "{folder}/collectd.pid"
        PluginDir "{root}/usr/lib/collectd"
        TypesDB "{root}/usr/share/collectd/types.db"
        Interval 1
        {"".join(f"LoadPlugin {plugin}{os.linesep}" for plugin in COLLECTD_PLUGINS)}
        LoadPlugin write_prometheus
        <Plugin write_prometheus>
            Host "127.0.0.1"
            Port "{port}"
        </Plugin>
    """.rstrip() + "\n"


class Peers:
    def __init__(self, unpack, folder):
        self._unpack = unpack
        self._folder = folder
        self._servers = []

    def _start(self, name, command, port, **popen):
        self._servers.append(Server(command, self._folder / f"{name}.log", port, **popen))
        self._servers[-1].wait_ready("/metrics")
        return self._servers[-1]

    def node_exporter(self):
        program = self._unpack("sid", "prometheus-node-exporter") / "usr/bin/prometheus-node-exporter"
        port = free_port()
        return self._start("node", [program, f"--web.listen-address=127.0.0.1:{port}"], port)

    def collectd(self):
        root = self._unpack("bookworm", "collectd-core", "libprotobuf-c1")
        port = free_port()
        (self._folder / "collectd.conf").write_text(collectd_configuration(root, self._folder, port))
        libraries = os.pathsep.join(map(str, root.glob("usr/lib/*-linux-gnu*")))
        command = [root / "usr/sbin/collectd", "-f", "-C", self._folder / "collectd.conf"]
        return self._start("collectd", command, port, env={"LD_LIBRARY_PATH": libraries})

    def stop(self):
        for server in self._servers:
            server.stop()
