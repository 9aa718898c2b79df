"""`H` terms in the minute and hour of a five-field cron expression, which spread schedules over a range of times.

The hash is a stored format: a change to it would move every deployed schedule that uses `H`. Its inputs are the seed,
which `build_hash_seed` defines, and the field's name.
"""

import hashlib
import math
import re
from functools import lru_cache

from scheduleset.cron.expression import parse_cron
from scheduleset.cron.fields import HOUR_FIELD, MINUTE_FIELD, CronField, TimingError
from scheduleset.cron.translation import format_weekdays, to_platform_expression

_HASHED_FIELDS = (MINUTE_FIELD, HOUR_FIELD)
"""Their names are part of the hashed text."""
_TERM_START_PATTERN = re.compile(r"(?<![^\s,(])[Hh]")
_TERM_PATTERN = re.compile(r"H(?:\((?P<first>\d+)-(?P<last>\d+)\))?(?:/(?P<step>\d+))?", re.ASCII)
_MAX_HASH_VALUE_COUNT = 720
"""Bounds `list_possible_hours` for an hour with many `H` terms whose steps have no common factor."""


def build_hash_seed(scheduler_blob: str, alias: str) -> str:
    """Return the text from which the `H` terms of the entry `alias` are hashed.

    `scheduler_blob` is the blob's alias or id as the manifest writes it, without the organization, which may come from
    a Secret. The CLI and the operator therefore agree without a lookup.
    """
    return f"{scheduler_blob}/{alias}"


def has_hashed_term(expression: str) -> bool:
    """Return whether a term of `expression` starts with `H`."""
    return ("H" in expression or "h" in expression) and _TERM_START_PATTERN.search(expression) is not None


def expand_hashed_terms(expression: str, seed: str) -> str:
    """Return the six-field form of `expression`, with the values that `seed` selects, or raise `TimingError`."""
    return to_platform_expression(" ".join(_expand_fields(expression, seed)))


def validate_entry_cron(expression: str) -> str:
    """Return the six-field form of `expression` or, if it has an `H` term, `expression` with single spaces."""
    if not has_hashed_term(expression):
        return to_platform_expression(expression)
    # The seed selects the values, but has no effect on whether the expression is valid.
    expand_hashed_terms(expression, "")
    return " ".join(expression.split())


def restore_hashed_terms(expression: str, seed: str, platform_expression: str) -> str | None:
    """Return `platform_expression` in five fields, with each `H` field of `expression` that still has its values.

    Return None if no such field remains, or if five fields cannot express `platform_expression`.
    """
    written_fields, expanded_fields = expression.split(), _expand_fields(expression, seed)
    fields = platform_expression.upper().split()[:5]
    try:
        cron = parse_cron(platform_expression)
        is_weekly = cron.days.kind == "weekdays"
        fields[4] = format_weekdays(tuple(weekday - 1 for weekday in cron.days.values)) if is_weekly else "*"
        fields[2] = fields[2].replace("?", "*")
        for index, field in enumerate(_HASHED_FIELDS):
            if field.expand_values(expanded_fields[index]) == field.expand_values(fields[index]):
                fields[index] = written_fields[index]
        restored = " ".join(fields)
        is_equivalent = parse_cron(expand_hashed_terms(restored, seed)) == cron
    except TimingError:
        return None
    return restored if is_equivalent and has_hashed_term(restored) else None


@lru_cache(maxsize=1024)
def normalize_time_of_day(expression: str) -> str:
    """Return the minute and the hour of the valid `expression`, `H` unresolved, in a form that ignores their spelling.

    The result is hashed into job digests, so it must never change.
    """
    normalized_fields = []
    for field, text in zip(_HASHED_FIELDS, expression.upper().split(), strict=False):
        terms = text.split(",")
        hashed_ranges = {_parse_hashed_term(term, field) for term in terms if term.startswith("H")}
        fixed_values = {*field.expand_term(term) for term in terms if not term.startswith("H")}
        normalized_fields.append((sorted(hashed_ranges), sorted(fixed_values)))
    return str(normalized_fields)


@lru_cache(maxsize=1024)
def list_possible_hours(expression: str) -> frozenset[tuple[int, ...]]:
    """Return the values that the hour of the valid `expression` can have, one tuple for each result of the hash."""
    text = expression.upper().split()[1]
    steps = (_parse_hashed_term(term, HOUR_FIELD)[2] for term in text.split(",") if term.startswith("H"))
    hash_values = range(min(math.lcm(*steps), _MAX_HASH_VALUE_COUNT))
    return frozenset(HOUR_FIELD.expand_values(_expand_field(text, HOUR_FIELD, value)) for value in hash_values)


def _expand_fields(expression: str, seed: str) -> list[str]:
    """Return the five fields of `expression`, with each `H` term replaced by a term of Unix cron."""
    fields = expression.upper().split()
    if len(fields) != 5 or any(map(has_hashed_term, fields[len(_HASHED_FIELDS) :])):
        raise TimingError(f'H is valid only in the minute and the hour of five fields, not in "{expression}"')
    for index, field in enumerate(_HASHED_FIELDS):
        digest = hashlib.sha256(f"{seed}/{field.name}".encode()).digest()
        fields[index] = _expand_field(fields[index], field, int.from_bytes(digest[:8]))
    return fields


def _expand_field(text: str, field: CronField, hash_value: int) -> str:
    return ",".join(_expand_term(term, field, hash_value) for term in text.split(","))


def _expand_term(term: str, field: CronField, hash_value: int) -> str:
    """Return the value that `hash_value` selects for an `H` term, or a stepped range from it. Keep other terms."""
    if not term.startswith("H"):
        return term
    first, last, step = _parse_hashed_term(term, field)
    start = first + hash_value % step
    return str(start) if start + step > last else f"{start}-{last}/{step}"


def _parse_hashed_term(term: str, field: CronField) -> tuple[int, int, int]:
    """Return the first value, the last value and the step of the `H` term `term`, or raise `TimingError`."""
    if (match := _TERM_PATTERN.fullmatch(term)) is None:
        raise TimingError(f'the {field.name} must be H, H(a-b), H/n or H(a-b)/n, not "{term}"')
    first = field.parse_value(match["first"]) if match["first"] else field.min_value
    last = field.parse_value(match["last"]) if match["last"] else field.max_value
    if first > last:
        raise TimingError(f'the {field.name} range in "{term}" runs backwards')
    value_count = last - first + 1
    step = int(match["step"] or value_count)
    if not 1 <= step <= value_count:
        raise TimingError(f'the {field.name} step in "{term}" must be 1 to {value_count}')
    return first, last, step
