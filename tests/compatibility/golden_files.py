"""Comparison with the files in `tests/compatibility/golden/`. `UPDATE_GOLDEN=1` rewrites them."""

import difflib
import json
import os
import re
from collections import defaultdict
from pathlib import Path

import pytest
import yaml

GOLDEN_DIRECTORY = Path(__file__).parent / "golden"
# Keys whose values are prose or random. Only their JSON type is recorded.
_TYPE_ONLY_KEYS = frozenset(
    {
        "advice",
        "cause",
        "error",
        "fingerprint",
        "fix",
        "hint",
        "last",
        "leader",
        "message",
        "timing",
        "warnings",
        "words",
    }
)
_VERSION_KEYS = frozenset({"apiVersion", "schema_version", "version"})
_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z_]*")
_JSON_TYPES = {dict: "object", list: "array", str: "string", int: "number", float: "number"}


def assert_matches_golden(name, actual):
    """Compare `actual`, as YAML with sorted keys, with the golden file `name`."""
    path = GOLDEN_DIRECTORY / f"{name}.yaml"
    actual_text = yaml.safe_dump(json.loads(json.dumps(actual)), width=1000)
    if os.environ.get("UPDATE_GOLDEN") == "1":
        path.write_text(actual_text)
    expected_text = path.read_text()
    if actual_text != expected_text:
        diff = difflib.unified_diff(
            expected_text.splitlines(), actual_text.splitlines(), path.name, "actual", lineterm=""
        )
        pytest.fail(
            "\n".join(["Public interface changed. If intended, rerun with UPDATE_GOLDEN=1.", *diff]), pytrace=False
        )


def describe_json(document):
    """Map each key path of `document` to its JSON types, or to its values if they are booleans, null or identifiers."""
    descriptions = defaultdict(set)

    def visit_value(value, path, key):
        if value is None or isinstance(value, bool) or key in _VERSION_KEYS or is_identifier(value, key):
            descriptions[path].add(json.dumps(value))
        else:
            descriptions[path].add(_JSON_TYPES[type(value)])
        if isinstance(value, dict):
            for child_key, child in value.items():
                visit_value(child, f"{path}.{child_key}", child_key)
        elif isinstance(value, list):
            for item in value:
                visit_value(item, f"{path}[]", key)

    def is_identifier(value, key):
        return isinstance(value, str) and key not in _TYPE_ONLY_KEYS and _IDENTIFIER.fullmatch(value)

    visit_value(document, "$", None)
    return {path: " | ".join(sorted(path_descriptions)) for path, path_descriptions in descriptions.items()}


def remove_schema_prose(schema):
    """Return `schema` without descriptions, titles and validation messages. Properties with those names are kept."""
    if isinstance(schema, list):
        return [remove_schema_prose(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    prose_keys = ("description", "title", "message", "messageExpression")
    return {
        key: remove_schema_prose(value)
        for key, value in schema.items()
        if not (key in prose_keys and isinstance(value, str))
    }


class JsonRecorder:
    """Runs commands with `--json`, and records each exit code and the structure of stdout and stderr."""

    def __init__(self, cli):
        self.cli = cli
        self.results = {}

    def record_command(self, label, *arguments, **options):
        """Return the parsed stdout, or None if it is empty. The random org name, which occurs in keys, is replaced."""
        assert label not in self.results
        process = self.cli("--json", *arguments, code=None, **options)
        result = self.results[label] = {"exit_code": process.returncode}
        output = json.loads(process.stdout.replace(self.cli.organization.org, "test-org")) if process.stdout else None
        if output is not None:
            result["stdout"] = describe_json(output)
        if process.returncode in (1, 2) and process.stderr:
            result["stderr"] = describe_json(json.loads(process.stderr.splitlines()[-1]))
        return output
