"""Plants samples of any date in a Prometheus or VictoriaMetrics on loopback."""

from __future__ import annotations

import functools
import http.client
import struct
from collections.abc import Iterable, Mapping

Samples = Iterable[tuple[int, float]]
"""Milliseconds since 1970, and value."""


@functools.cache
def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _series(labels: Mapping[str, str], samples: Samples) -> bytes:
    parts = [_field(1, _field(1, name.encode()) + _field(2, labels[name].encode())) for name in sorted(labels)]
    parts += [_field(2, struct.pack("<BdB", 0x09, value, 0x10) + _varint(time)) for time, value in samples]
    return _field(1, b"".join(parts))


def remote_write(
    port: int, series: Iterable[tuple[Mapping[str, str], Samples]], headers: Mapping[str, str] | None = None
) -> int:
    """Returns the HTTP status."""
    message = b"".join(_series(labels, samples) for labels, samples in series)
    one_snappy_literal = _varint(len(message)) + struct.pack("<BI", 63 << 2, len(message) - 1) + message
    required = {"Content-Encoding": "snappy", "Content-Type": "application/x-protobuf"}
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    try:
        connection.request("POST", "/api/v1/write", one_snappy_literal, {**required, **(headers or {})})
        return connection.getresponse().status
    finally:
        connection.close()
