"""Decoding one counter sample, and the size of the program."""

import re
import subprocess

import pytest

from harness import ROOT, cross_build, make

DECODE = "Decoding one sample, with every raw and derived value"


@pytest.fixture(scope="module")
def decode(binary):
    program = binary.parent / "tests/bench/decode"
    make(f"BUILD={binary.parent}", str(program))
    return program


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True, cwd=ROOT).stdout


def test_from_small_to_large_gpus(decode, table):
    table(DECODE, "", "bytes", "values", "decoding", "only summing")
    for line in output(decode).splitlines():
        *facts, ours, plain = line.split("\t")
        table(DECODE, *facts, f"{ours} ns", f"{plain} ns")


def test_instructions_for_an_rk3588(decode, table, tmp_path):
    # Counting stops again inside rig_call, which stands in for the kernel.
    toggles = ["--collect-atstart=no", "--toggle-collect=fetch_and_decode", "--toggle-collect=rig_call"]
    profile = tmp_path / "profile"
    samples = int(output("valgrind", "--tool=callgrind", f"--callgrind-out-file={profile}", *toggles, decode, "rk3588"))
    listing = output("callgrind_annotate", "--inclusive=yes", "--threshold=100", profile)
    instructions = int(re.search(r"([\d,]+) .*:fetch_and_decode", listing)[1].replace(",", ""))
    table("Fetching and decoding an RK3588's sample", f"{instructions // samples} instructions", "goal 7500")


def test_size(binary, board, table, tmp_path):
    programs = {"this machine": ("", binary), "arm64": ("aarch64-linux-gnu-", cross_build("arm64"))}
    programs["armhf"] = ("arm-linux-gnueabihf-", cross_build("armhf"))
    for name, (tools, program) in programs.items():
        output(f"{tools}strip", "-o", tmp_path / "stripped", program)
        table("The stripped program", name, f"{(tmp_path / 'stripped').stat().st_size / 1000:.0f} KB", "goal 500 KB")
