"""Reads the Yocto recipe without bitbake: the small part of its language that the recipe uses."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

from .build import ROOT

LAYER = ROOT / "packaging/meta-mali-exporter"
RECIPE = LAYER / "recipes-support/mali-exporter/mali-exporter.bb"

_ASSIGNMENT = re.compile(r'^(\S+) (=|:=|\?\?=|\+=) "(.*)"$', re.MULTILINE)
_SHELL_FUNCTION = re.compile(r"^(\w+)\(\) \{\n(.*?)^\}", re.MULTILINE | re.DOTALL)


class Recipe:
    """The recipe with some of its includes, under a configuration that gives `variables`."""

    def __init__(self, *includes: str, **variables: str) -> None:
        files = [RECIPE, *(RECIPE.parent / name for name in includes)]
        text = "".join(file.read_text() for file in files).replace("\\\n", "")
        self._functions = dict(_SHELL_FUNCTION.findall(text))
        self._values = variables
        for name, operator, value in _ASSIGNMENT.findall(text):
            if operator == "+=":
                value = f"{self._values.get(name, '')} {value}"
            if operator != "??=" or name not in self._values:
                self._values[name] = value

    def __getitem__(self, name: str) -> str:
        if name == "PACKAGECONFIG_CONFARGS":
            return " ".join(self._feature_arguments())
        return self._expand(self._values[name])

    def _feature_arguments(self) -> list[str]:
        chosen = self["PACKAGECONFIG"].split()
        features = re.findall(r"PACKAGECONFIG\[(\w+)\]", " ".join(self._values))
        return [self[f"PACKAGECONFIG[{name}]"].split(",")[name not in chosen] for name in features]

    def _expand(self, text: str) -> str:
        utils = SimpleNamespace(
            contains=lambda name, word, yes, no, _: yes if word in self[name].split() else no,
            filter=lambda name, words, _: " ".join(w for w in words.split() if w in self[name].split()),
        )
        scope = {"bb": SimpleNamespace(utils=utils), "d": SimpleNamespace(getVar=self.__getitem__)}
        text = re.sub(r"\$\{(\w+)\}", lambda found: self[found[1]], text)
        return re.sub(r"\$\{@(.*?)\}", lambda found: str(eval(found[1], scope)), text)

    def run(self, script: str, folder: Path, environment: dict[str, str]) -> str:
        """Runs shell code that may call the recipe's functions. As under bitbake, little is inherited."""
        functions = {"oe_runmake": 'make -s ${EXTRA_OEMAKE} "$@"\n', **self._functions}
        called = {name: body for name, body in functions.items() if name == "oe_runmake" or name in script}
        text = "".join(f"{name}() {{\n{self._expand(body)}}}\n" for name, body in called.items())
        done = subprocess.run(["sh", "-ec", text + script], cwd=folder, text=True, capture_output=True,
                              env={"PATH": os.environ["PATH"], **environment})
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
