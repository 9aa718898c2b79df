"""Serialization of metrics in Prometheus's text format.

The library builds a label dictionary for every sample and escapes each label again, which is most of the time of a
scrape of 10,000 schedules. A `CompactMetricFamily` produces the same text from tuples and one format string.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import batched
from typing import Literal

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.exposition import generate_latest
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample
from prometheus_client.utils import floatToGoString

_LABEL_VALUE_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})
_SAMPLES_PER_CHUNK = 1000


class CompactMetricFamily(Metric):
    """A gauge or counter family with at least one label. It builds `samples` only if they are read."""

    def __init__(
        self, name: str, documentation: str, labels: Sequence[str], metric_type: Literal["gauge", "counter"] = "gauge"
    ) -> None:
        super().__init__(name, documentation, metric_type)
        del self.samples
        self.label_names = tuple(labels)
        self._sample_name = f"{name}_total" if metric_type == "counter" else name
        self._rows: list[tuple[Sequence[str], float]] = []

    def add_metric(self, label_values: Sequence[str], value: float) -> None:
        self._rows.append((label_values, value))

    @cached_property
    def samples(self) -> list[Sample]:  # type: ignore[override]
        return [
            Sample(self._sample_name, dict(zip(self.label_names, label_values, strict=True)), value)
            for label_values, value in self._rows
        ]

    def iter_chunks(self, escape_label: Callable[[str], str], format_value: Callable[[float], str]) -> Iterator[bytes]:
        """Yield the lines of up to `_SAMPLES_PER_CHUNK` samples at a time, with their labels sorted by name."""
        for rows in batched(self._rows, _SAMPLES_PER_CHUNK, strict=False):
            # Working by column keeps every loop in C.
            label_rows, values = zip(*rows, strict=True)
            columns_by_name = dict(sorted(zip(self.label_names, zip(*label_rows, strict=True), strict=True)))
            template = self._sample_name + "{" + ",".join(f'{name}="%s"' for name in columns_by_name) + "} %s\n"
            columns = [map(escape_label, column) for column in columns_by_name.values()]
            yield "".join(map(template.__mod__, zip(*columns, map(format_value, values), strict=True))).encode()


@dataclass(frozen=True)
class _SingleMetricCollector(Collector):
    metric: Metric

    def collect(self) -> list[Metric]:
        return [self.metric]


def iter_metric_chunks(registry: CollectorRegistry) -> Iterator[bytes]:
    """Serialize `registry` in chunks, so that the text of a whole scrape, which can take megabytes, is never stored."""

    @lru_cache(_SAMPLES_PER_CHUNK * 4)
    def escape_label(value: str) -> str:
        return value.translate(_LABEL_VALUE_ESCAPES)

    format_value = lru_cache(_SAMPLES_PER_CHUNK)(floatToGoString)
    for family in registry.collect():
        if isinstance(family, CompactMetricFamily):
            yield generate_latest(_SingleMetricCollector(Metric(family.name, family.documentation, family.type)))
            yield from family.iter_chunks(escape_label, format_value)
        else:
            yield generate_latest(_SingleMetricCollector(family))
