"""The serialization of /metrics."""

from unittest.mock import Mock

from prometheus_client.exposition import generate_latest

from scheduleset.controller.exposition import CompactMetricFamily, iter_metric_chunks
from support.sandbox import build_entry


async def test_output_equals_that_of_the_library(operator):
    await operator.apply_and_reconcile(build_entry(owner="billing"))
    registry = operator.controller.metrics.registry
    family = CompactMetricFamily("escaped", "A \\ and a\nnewline.", ["text", "braces"], "counter")
    family.add_metric(['a"b\\c\né', "{0} %s"], 1.8e9)
    for number in range(2500):
        family.add_metric(["spans several chunks", str(number)], number)
    registry.register(Mock(spec=["collect"], collect=lambda: [family]))

    def list_lines(body):
        return [line for line in body.decode().splitlines() if not line.startswith("process_")]

    assert list_lines(b"".join(iter_metric_chunks(registry))) == list_lines(generate_latest(registry))
