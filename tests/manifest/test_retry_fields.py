"""The `retry` and `due_time_input` fields of entries and of `defaults`."""

from datetime import timedelta

import pytest

from scheduleset.manifest.model import RetryPolicy
from scheduleset.manifest.parser import parse_manifest
from scheduleset.manifest.schema import ManifestSpec
from scheduleset.manifest.serializer import to_long_entry, to_short_entry
from support.sandbox import build_entry


def parse_entries(*entries, **defaults):
    return parse_manifest({"blob": "acme/ops", "defaults": defaults, "schedules": list(entries)}, ManifestSpec)[0]


def test_entry_inherits_retry_unless_it_has_own_or_limit_0():
    manifest = parse_entries(
        build_entry("inherits"),
        build_entry("overrides", retry={"limit": 10}),
        build_entry("opts_out", retry={"limit": 0}),
        retry={"limit": 3, "backoff": "30s"},
    )
    expected_policies = [RetryPolicy(3, timedelta(seconds=30)), RetryPolicy(10, timedelta(minutes=1)), None]
    assert [entry.retry for entry in manifest.schedules] == expected_policies


def test_fields_survive_serialization_and_are_not_sent_to_blobhub():
    (entry,) = parse_entries(build_entry(retry={"limit": 2, "backoff": "90s"}, due_time_input="run_for")).schedules
    (reparsed_entry,) = parse_entries(to_short_entry(entry)).schedules
    assert (reparsed_entry.retry, reparsed_entry.due_time_input) == (RetryPolicy(2, timedelta(seconds=90)), "run_for")
    assert to_long_entry(entry).keys().isdisjoint({"retry", "due_time_input"})


@pytest.mark.parametrize(
    ("retry", "expected_error"),
    [
        ({"limit": 11}, "retry.limit: must be less than or equal to 10, not 11"),
        ({"limit": -1}, "retry.limit: must be greater than or equal to 0, not -1"),
        ({"backoff": "1m"}, "retry.limit: is required"),
        ({"limit": 1, "backoff": "0s"}, "retry.backoff: must be at least 1s, not 0s"),
        ({"limit": 1, "backof": "1m"}, 'retry.backof: unknown key; did you mean "backoff"?'),
        (3, "retry: must be a mapping"),
    ],
)
def test_invalid_retry_is_refused_with_field_name(retry, expected_error):
    (error,) = parse_entries(build_entry(retry=retry)).field_errors
    assert expected_error in str(error)
