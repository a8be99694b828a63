"""Looks series up in the text of a scrape."""

from __future__ import annotations

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample


class Metrics:
    """Labels given to a lookup must match; a series may have more. `name in metrics` works too."""

    def __init__(self, text: str):
        self.text = text
        families = text_string_to_metric_families(text)  # type: ignore[no-untyped-call]
        self.samples = [sample for family in families for sample in family.samples]
        self.names = {sample.name for sample in self.samples}
        self.series = {(s.name, tuple(sorted(s.labels.items()))) for s in self.samples}
        assert len(self.series) == len(self.samples), f"a series appears twice:\n{text}"

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __repr__(self) -> str:
        return f"<{len(self.samples)} series>"

    def select(self, name: str, /, **labels: str) -> list[Sample]:
        return [s for s in self.samples if s.name == name and labels.items() <= s.labels.items()]

    def get(self, name: str, /, **labels: str) -> float | None:
        """The value of the one matching series, or None."""
        return self.value(name, **labels) if self.select(name, **labels) else None

    def value(self, name: str, /, **labels: str) -> float:
        return float(self._only(name, labels).value)

    def labels(self, name: str, /, **labels: str) -> dict[str, str]:
        return dict(self._only(name, labels).labels)

    def total(self, name: str, /, **labels: str) -> float:
        """The sum of the matching series, of which there must be some."""
        found = self.select(name, **labels)
        assert found, f"no {name}{labels}"
        return float(sum(sample.value for sample in found))

    def by(self, name: str, label: str, /, **labels: str) -> dict[str, float]:
        """Like `sum by (label)`."""
        keys = {sample.labels[label] for sample in self.select(name, **labels)}
        return {key: self.total(name, **labels | {label: key}) for key in keys}

    def _only(self, name: str, labels: dict[str, str]) -> Sample:
        found = self.select(name, **labels)
        assert len(found) == 1, (
            f"{len(found)} series match {name}{labels} among {self.select(name)}; "
            f"problems: {[s.labels for s in self.select('mali_exporter_collector_problem')]}"
        )
        return found[0]
