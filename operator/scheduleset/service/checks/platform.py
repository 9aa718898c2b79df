"""Checks of the API key and of a scheduler blob. They read a sample, so their cost does not grow with the revision."""

import asyncio
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime

from scheduleset.blobhub.errors import ForbiddenError, PlatformError, RequestRejectedError, ThrottledError
from scheduleset.blobhub.models import SCHEDULES_LIMIT_ID, Blob, ScheduleRecord
from scheduleset.blobhub.pagination import CursorLoopError
from scheduleset.blobhub.probe_client import ProbeClient
from scheduleset.blobhub.transport import ConnectionPool, PlatformRequest, Transport, TransportOptions
from scheduleset.engine.findings import BlockedError
from scheduleset.engine.lookup_cache import LookupCache
from scheduleset.engine.targets import ResolvedRevision, describe_revision_phase, resolve_revision
from scheduleset.manifest.model import RevisionRef, to_json
from scheduleset.service.checks.results import CheckResult, CheckStatus, Outcome, build_skipped_results
from scheduleset.service.checks.run_records import check_run_records
from scheduleset.service.credentials import Credentials
from scheduleset.service.formatting import format_count, format_truncated_list
from scheduleset.service.progress import ProgressReporter

_MAX_PAGE_COUNT = 3
_MAX_STATE_DISPLAY_LENGTH = 32
_SKIPPED_WITHOUT_RECORDS: Outcome = CheckStatus.SKIP, "the revision has no schedule to examine"
_WRITE_BEHAVIOR_RESULT = CheckResult(
    "write-behavior",
    CheckStatus.SKIP,
    "only a write shows whether the key may write, whether aliases are unique, how long a listing lags, which fields "
    "an update stores, and how past dates are handled",
)


async def check_platform(
    credentials: Credentials, scheduler: RevisionRef | None, progress: ProgressReporter
) -> list[CheckResult]:
    """Check the key and, if `scheduler` is given, how BlobHub answers reads of that revision. Nothing is written."""
    request_outcomes = Counter[str]()

    def on_response(request: PlatformRequest, outcome: str, seconds: float) -> None:
        request_outcomes[outcome] += 1
        progress.log_detail(f"{request.command}: {outcome} in {seconds * 1000:.0f} ms")

    async with ConnectionPool(credentials.url, TransportOptions(), on_response) as pool:
        client = ProbeClient(Transport(pool, credentials.api_key))
        key_result = CheckResult("key", *await _check_key(client, pool.url))
        if key_result.status is CheckStatus.FAIL:
            return [key_result]
        if scheduler is None:
            cause = "to check how BlobHub answers reads, name a scheduler blob: scheduleset check ORG/BLOB"
            return [key_result, *build_skipped_results(("scheduler-blob",), cause)]
        results = [result async for result in _check_scheduler(client, scheduler)]
    return [
        key_result,
        *results,
        CheckResult("rate-limit", *_check_rate_limit(request_outcomes)),
        _WRITE_BEHAVIOR_RESULT,
    ]


async def _check_key(client: ProbeClient, url: str) -> Outcome:
    """Request a blob that does not exist. Only a bad key gets HTTP 401, so this needs access to no blob."""
    try:
        await client.get_blob(RevisionRef(None, str(uuid.uuid4())))
    except ForbiddenError:
        return CheckStatus.PASS, f"{url} accepts the key"
    except RequestRejectedError as error:
        if error.code.endswith("_not_found"):
            return CheckStatus.PASS, f"{url} accepts the key"
        return CheckStatus.WARN, f"{error} for an absent blob, so a misspelled blob name gets a less precise error"
    except PlatformError as error:
        return CheckStatus.FAIL, f"{error}; check BLOBHUB_API_KEY and BLOBHUB_API_URL"
    return CheckStatus.FAIL, f"{url} returned a blob that cannot exist; check BLOBHUB_API_URL"


async def _check_scheduler(client: ProbeClient, ref: RevisionRef) -> AsyncIterator[CheckResult]:
    """Yield the checks of the revision `ref`, stopping at one that the others depend on if it fails."""
    lookup_cache = LookupCache(client, {}, max_age=0)
    try:
        scheduler = await resolve_revision(lookup_cache, ref)
    except (BlockedError, PlatformError) as error:
        yield CheckResult("scheduler-blob", CheckStatus.FAIL, str(error))
        return
    yield CheckResult("scheduler-blob", *_check_revision_phase(ref, scheduler))

    revision_id = scheduler.revision.id
    try:
        pages, has_more_pages = await _read_first_pages(client, revision_id)
    except PlatformError as error:
        yield CheckResult("schedule-listing", CheckStatus.FAIL, f"{error}; no set can be compared or synced")
        return
    records = list({record.id: record for page in pages for record in page}.values())
    yield CheckResult("schedule-listing", CheckStatus.PASS, _describe_listing(pages, has_more_pages))

    limits, cursor, lookup, run_results = await asyncio.gather(
        _check_limits(client, scheduler.blob),
        _check_unknown_cursor(client, revision_id, records),
        _check_schedule_lookup(client, revision_id, records),
        check_run_records(client, lookup_cache, revision_id, records, datetime.now(UTC)),
    )
    outcomes = {
        "unknown-cursor": cursor,
        "schedule-records": _check_records(records),
        "schedule-times": _check_record_times(records),
        "schedule-lookup": lookup,
        "limits": limits,
    }
    for result in (*(CheckResult(name, *outcome) for name, outcome in outcomes.items()), *run_results):
        yield result


def _check_revision_phase(ref: RevisionRef, scheduler: ResolvedRevision) -> Outcome:
    description = describe_revision_phase(ref, scheduler.revision)
    if scheduler.revision.is_writable:
        return CheckStatus.PASS, description
    return CheckStatus.WARN, f"{description}; it cannot be written, so only Observe mode works, and no pause does"


async def _read_first_pages(client: ProbeClient, revision_id: str) -> tuple[list[list[ScheduleRecord]], bool]:
    """Return the first pages of the revision's schedules, and whether more follow."""
    pages: list[list[ScheduleRecord]] = []
    cursors: list[str | None] = [None]
    while len(pages) < _MAX_PAGE_COUNT:
        page, next_cursor = await client.get_schedule_page(revision_id, cursors[-1])
        pages.append(page)
        if next_cursor is None:
            return pages, False
        if next_cursor in cursors:
            raise CursorLoopError
        cursors.append(next_cursor)
    return pages, True


def _describe_listing(pages: Sequence[Sequence[ScheduleRecord]], has_more_pages: bool) -> str:
    schedule_count = format_count(sum(map(len, pages)), "schedule")
    page_size = f", at up to {max(map(len, pages))} a page" if len(pages) > 1 else ""
    return f"read {schedule_count}{page_size}{'; the others were not read' if has_more_pages else ''}"


async def _check_unknown_cursor(client: ProbeClient, revision_id: str, records: Sequence[ScheduleRecord]) -> Outcome:
    """Report how BlobHub treats a cursor that names no schedule, as after a deletion. Each answer is handled."""
    if not records:
        return _SKIPPED_WITHOUT_RECORDS
    try:
        page, _ = await client.get_schedule_page(revision_id, str(uuid.uuid4()))
    except ForbiddenError, RequestRejectedError:
        return CheckStatus.PASS, "a cursor that names no schedule is refused, and a listing then restarts"
    except PlatformError as error:
        return CheckStatus.WARN, f"{error} for an unknown cursor; a listing can fail after a schedule is deleted"
    if page and page[0].id == records[0].id:
        return CheckStatus.PASS, "a cursor that names no schedule returns the first page, and a listing then restarts"
    return CheckStatus.PASS, "a cursor that names no schedule is followed"


def _check_records(records: Sequence[ScheduleRecord]) -> Outcome:
    if not records:
        return _SKIPPED_WITHOUT_RECORDS
    if unreadable := [record for record in records if record.parse_error]:
        return CheckStatus.WARN, (
            f"{len(unreadable)} of {format_count(len(records), 'schedule')} cannot be read, such as "
            f"{unreadable[0].id} ({unreadable[0].parse_error}); those can be paused and pruned, but not updated"
        )
    alias_counts = Counter(record.alias for record in records if record.alias)
    if repeated_aliases := sorted(alias for alias, count in alias_counts.items() if count > 1):
        return CheckStatus.WARN, (
            f"several schedules share an alias ({format_truncated_list(repeated_aliases)}); BlobHub does not keep "
            "aliases unique, so two clusters that sync one revision can each create a schedule"
        )
    if unparsed := [record for record in records if isinstance(record.schedule.timing, str)]:
        return CheckStatus.WARN, (
            f"the cron expression {to_json(unparsed[0].schedule.cron)} of {unparsed[0].name} is not understood; "
            "its next runs cannot be predicted, and its missed runs are not detected"
        )
    states = sorted({to_json(record.state[:_MAX_STATE_DISPLAY_LENGTH]) for record in records})
    return CheckStatus.PASS, f"every schedule read has the expected fields; states: {format_truncated_list(states)}"


def _check_record_times(records: Sequence[ScheduleRecord]) -> Outcome:
    if not (readable_records := [record for record in records if not record.parse_error]):
        return _SKIPPED_WITHOUT_RECORDS
    if all(record.created_at and record.updated_at for record in readable_records):
        return CheckStatus.PASS, "schedules have created_at and updated_at"
    return CheckStatus.WARN, (
        "schedules lack created_at or updated_at; a run that was missed before the operator first saw its schedule "
        "cannot be detected, and after an outage of the operator a schedule that git had disabled is held"
    )


async def _check_schedule_lookup(client: ProbeClient, revision_id: str, records: Sequence[ScheduleRecord]) -> Outcome:
    if not records:
        return _SKIPPED_WITHOUT_RECORDS
    consequence = "commands about one schedule, and manual runs, are slower or fail"
    try:
        record = await client.get_schedule(revision_id, records[0].id)
    except PlatformError as error:
        return CheckStatus.WARN, f"get_schedule failed: {error}; {consequence}"
    if record.id != records[0].id:
        return CheckStatus.WARN, f"get_schedule returned another schedule; {consequence}"
    return CheckStatus.PASS, "get_schedule returns a listed schedule"


async def _check_limits(client: ProbeClient, blob: Blob) -> Outcome:
    consequence = "a change that exceeds the quota fails partway, instead of being refused before its first write"
    try:
        limit = (await client.get_limits(blob)).get(SCHEDULES_LIMIT_ID)
    except PlatformError as error:
        return CheckStatus.WARN, f"the limits cannot be read: {error}; {consequence}"
    if limit is None:
        return CheckStatus.WARN, f"the limits lack {SCHEDULES_LIMIT_ID}; {consequence}"
    return CheckStatus.PASS, f"a revision holds up to {format_count(limit, 'schedule')}"


def _check_rate_limit(request_outcomes: Counter[str]) -> Outcome:
    requests = format_count(request_outcomes.total(), "request")
    if throttled_count := request_outcomes[ThrottledError.outcome]:
        return (
            CheckStatus.WARN,
            f"{throttled_count} of {requests} got HTTP 429; syncs and pauses of large sets are slower",
        )
    return CheckStatus.PASS, f"none of {requests} was throttled"
