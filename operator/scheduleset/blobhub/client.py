"""BlobHub's API operations, except deletion, which is isolated in the `deletion` module."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import aclosing, suppress
from datetime import datetime
from typing import Any
from urllib.parse import quote

from scheduleset.blobhub import wire
from scheduleset.blobhub.errors import (
    ForbiddenError,
    InvalidResponseError,
    PlatformError,
    RequestRejectedError,
    WriteFencedError,
)
from scheduleset.blobhub.models import (
    Blob,
    Execution,
    ExecutionEvent,
    Fire,
    Revision,
    ScheduleRecord,
    Session,
    parse_blob,
    parse_execution,
    parse_fire,
    parse_revision,
    parse_schedule_record,
    parse_session,
)
from scheduleset.blobhub.pagination import (
    ListingHint,
    ListingPage,
    PageFetcher,
    compute_listing_digest,
    fetch_all_pages,
    iter_pages,
)
from scheduleset.blobhub.rate_limiter import PriorityClass
from scheduleset.blobhub.transport import PlatformRequest, PlatformResponse, Transport
from scheduleset.manifest.model import RevisionRef, Schedule, is_id
from scheduleset.manifest.serializer import to_long_entry

_MAX_INTERACTIVE_REQUEST_COUNT = 64


def _build_api_path(*segments: str) -> str:
    """Join `segments` into a URL path. Slashes and dots are percent-encoded, so a segment cannot change the route."""
    return "".join("/" + quote(segment, safe="", errors="replace").replace(".", "%2E") for segment in segments)


def _build_blob_path(ref: RevisionRef, *segments: str) -> str:
    return _build_api_path("blobs", ref.org or ref.blob, ref.blob, *segments)


def _get_cursors(pages: list[ListingPage]) -> tuple[str, ...]:
    return tuple(page.start_cursor for page in pages if page.start_cursor)


class PlatformClient:
    """The API client for one unit of work, such as a reconcile. It is read-only unless `may_write` is given.

    `may_write` is called immediately before each write is sent. A client queues at most `max_in_flight` requests, so
    a large set shares its API key fairly with other sets. `on_page` is called after each page of a listing is read.

    The flags select a `PriorityClass`. With `interactive`, the first requests bypass those that are waiting: enough
    of them for an edit, and too few for a large set to delay the others. An `urgent` client, used to disable
    schedules, waits only for other urgent requests. `background` clients together leave some of the slots free.
    """

    def __init__(
        self,
        transport: Transport,
        may_write: Callable[[], bool] = lambda: False,
        *,
        interactive: bool = False,
        urgent: bool = False,
        background: bool = False,
        on_page: Callable[[], None] = lambda: None,
    ) -> None:
        self.options = transport.options
        self._transport = transport
        self._can_write = may_write
        self._on_page = on_page
        self._remaining_interactive_count = _MAX_INTERACTIVE_REQUEST_COUNT if interactive else 0
        self._fixed_priority_class: PriorityClass | None = None
        if urgent:
            self._fixed_priority_class = PriorityClass.URGENT
        elif background:
            self._fixed_priority_class = PriorityClass.BACKGROUND
        self._request_semaphore = asyncio.Semaphore(self.options.max_in_flight)

    def _check_write_allowed(self) -> None:
        """Raise `WriteFencedError` if `may_write` returns false."""
        if not self._can_write():
            raise WriteFencedError

    async def _send_request(self, request: PlatformRequest) -> PlatformResponse:
        async with self._request_semaphore:
            return await self._transport.send_request(
                request, self._check_write_allowed, self._select_priority_class(request)
            )

    def _select_priority_class(self, request: PlatformRequest) -> PriorityClass:
        if self._fixed_priority_class:
            return self._fixed_priority_class
        if self._remaining_interactive_count:
            self._remaining_interactive_count -= 1
            return PriorityClass.INTERACTIVE
        # Reads and writes have separate queues. In a shared queue, concurrent reconciles would advance in lockstep,
        # and the API key would be idle while they all write their status.
        return PriorityClass.WRITES if request.is_write else PriorityClass.READS

    async def _get_resource(self, command: str, path: str) -> dict[str, Any]:
        return (await self._send_request(PlatformRequest(command, path))).body

    async def _send_query(self, revision_id: str, command: str, **arguments: Any) -> PlatformResponse:
        path = _build_api_path("revisions", revision_id, "data", "query")
        return await self._send_request(PlatformRequest(command, path, {"command": command, **arguments}))

    async def send_command(self, revision_id: str, command: str, **arguments: Any) -> dict[str, Any]:
        """Send the write `command` with `arguments` to the revision, and return the response body."""
        path = _build_api_path("revisions", revision_id, "data", "command")
        return (
            await self._send_request(PlatformRequest(command, path, {"command": command, **arguments}, is_write=True))
        ).body

    def _build_page_fetcher(self, revision_id: str, resource_type: str, **arguments: Any) -> PageFetcher:
        """Build a function that fetches one page of `resource_type`, which is `schedule` or `execution`."""

        async def fetch_page(start_cursor: str | None) -> ListingPage:
            cursor_argument = {f"start_{resource_type}_id": start_cursor} if start_cursor else {}
            body, size_bytes = await self._send_query(
                revision_id, f"list_{resource_type}s", **arguments, **cursor_argument
            )
            if f"last_{resource_type}_id" not in body:
                raise InvalidResponseError(f'a page without its cursor field "last_{resource_type}_id"')
            page = wire.validate_response(
                wire.WirePage, {"rows": body.get(f"{resource_type}s"), "cursor": body[f"last_{resource_type}_id"]}
            )
            self._on_page()
            return ListingPage(start_cursor, page.rows, page.cursor, size_bytes)

        return fetch_page

    async def get_blob(self, ref: RevisionRef) -> Blob:
        return parse_blob((await self._get_resource("get_blob", _build_blob_path(ref))).get("blob"))

    async def get_revision(self, ref: RevisionRef) -> Revision:
        body = await self._get_resource("get_revision", _build_blob_path(ref, "revisions", ref.revision))
        return parse_revision(body.get("revision"))

    async def get_limits(self, blob: Blob) -> dict[str, int]:
        """Return the quotas of `blob` by limit id."""
        limits = wire.validate_response(
            wire.WireLimits,
            await self._get_resource("get_limits", _build_api_path("blobs", blob.org_id, blob.id, "limits")),
        )
        return {limit.id: limit.value for group in limits.groups for limit in group.limits if limit.value is not None}

    async def get_schedule(self, revision_id: str, schedule_id: str) -> ScheduleRecord:
        """Return the schedule `schedule_id`. Raise `ForbiddenError` if it does not exist."""
        body, _ = await self._send_query(revision_id, "get_schedule", schedule_id=schedule_id)
        return parse_schedule_record(body.get("schedule"))

    async def list_schedules(self, revision_id: str) -> list[ScheduleRecord]:
        """Return all schedules of the revision, or raise. A partial result would make the others appear deleted."""
        return self._parse_schedule_pages(revision_id, await self._fetch_schedule_pages(revision_id))

    async def list_schedules_if_changed(self, revision_id: str, digest: bytes) -> list[ScheduleRecord] | None:
        """Return None, without parsing, if the listing has `digest` and the hinted cursors. Otherwise return it."""
        pages = await self._fetch_schedule_pages(revision_id)
        is_hint_current = _get_cursors(pages) == self._transport.listing_hints.get_hint(revision_id).cursors
        if is_hint_current and compute_listing_digest([*page.rows for page in pages]) == digest:
            return None
        return self._parse_schedule_pages(revision_id, pages)

    async def _fetch_schedule_pages(self, revision_id: str) -> list[ListingPage]:
        hints = self._transport.listing_hints
        try:
            return await fetch_all_pages(
                self._build_page_fetcher(revision_id, "schedule"), hints.get_hint(revision_id).cursors
            )
        except PlatformError:
            # Discard the hint, so that the next attempt during an outage requests one page instead of all.
            hints.store_hint(revision_id, ListingHint())
            raise

    def _parse_schedule_pages(self, revision_id: str, pages: list[ListingPage]) -> list[ScheduleRecord]:
        """Return the records in `pages`, and store the hint for the next listing of `revision_id`."""
        parsed_records = [*map(parse_schedule_record, page.rows) for page in pages]
        # Prefetched pages may overlap.
        records = list({record.id: record for record in parsed_records}.values())
        self._transport.listing_hints.store_hint(revision_id, ListingHint.from_listing(_get_cursors(pages), records))
        return records

    async def find_schedule_by_hint(self, revision_id: str, name: str) -> ScheduleRecord | None:
        """Return the schedule whose alias or id is `name`, if one request can find it.

        None does not mean that the schedule is absent: only `list_schedules` can determine that.
        """
        schedule_id = name if is_id(name) else self._transport.listing_hints.get_hint(revision_id).ids.get(name)
        if not schedule_id:
            return None
        with suppress(ForbiddenError, RequestRejectedError):
            record = await self.get_schedule(revision_id, schedule_id)
            if name in (record.id, record.alias):
                return record
        return None

    async def list_fires(
        self, revision_id: str, schedule_id: str, count: int, before: str | None = None, since: datetime | None = None
    ) -> list[Fire]:
        """Return at most `count` fires, newest first, starting after the fire id `before` if it is given.

        With `since`, pagination stops at the first page that contains a fire at or before that time.
        """
        fires: list[Fire] = []
        fetch_page = self._build_page_fetcher(revision_id, "execution", schedule_id=schedule_id)
        async with aclosing(iter_pages(fetch_page, before)) as pages:
            async for page in pages:
                fires += map(parse_fire, page.rows)
                if len(fires) >= count or (since and fires and fires[-1].fired_at <= since):
                    break
        return fires[:count]

    async def list_workflows(self, revision_id: str) -> dict[str, str | None]:
        """Return the aliases of the revision's workflows by workflow id."""
        body, _ = await self._send_query(revision_id, "list_definitions", category="workflow")
        return {
            definition.id: definition.alias
            for definition in wire.validate_response(wire.WireDefinitionList, body).definitions
        }

    async def get_session(self, revision_id: str, name: str) -> Session:
        """Return the session whose alias or id is `name`."""
        return parse_session((await self._send_query(revision_id, "get_session", session_id=name)).body.get("session"))

    async def get_execution(self, revision_id: str, execution_id: str) -> Execution:
        """Return an execution of a workflow blob's revision. Raise `ForbiddenError` if BlobHub has removed it."""
        body, _ = await self._send_query(revision_id, "get_execution", execution_id=execution_id)
        return parse_execution(body.get("execution"))

    async def list_events(
        self, revision_id: str, execution_id: str, count: int, *, ascending: bool
    ) -> tuple[list[ExecutionEvent], bool]:
        """Return up to `count` of an execution's oldest events or else its newest, and whether it may have more."""
        body, _ = await self._send_query(
            revision_id, "list_execution_events", execution_id=execution_id, ascending=ascending, limit=count
        )
        page = wire.validate_response(wire.WireEventList, body)
        events = [
            ExecutionEvent(event.type or "", event.message or "", event.created_at) for event in page.execution_events
        ]
        return events, bool(page.cursor) or len(events) >= count

    async def list_executions(self, revision_id: str, session_id: str, since: datetime) -> list[Execution] | None:
        """Return the session's executions that started at or after `since`, or None if BlobHub omits start times."""
        executions: list[Execution] = []
        fetch_page = self._build_page_fetcher(revision_id, "execution", session_id=session_id)
        async with aclosing(iter_pages(fetch_page)) as pages:
            async for page in pages:
                page_executions = list(map(parse_execution, page.rows))
                start_times = [execution.started_at for execution in page_executions if execution.started_at]
                if len(start_times) < len(page_executions):
                    return None
                executions += (
                    execution
                    for execution, start_time in zip(page_executions, start_times, strict=True)
                    if start_time >= since
                )
                # The order is undocumented, so later pages are skipped only if this page is sorted newest first.
                has_passed_since = start_times and start_times[-1] < min(since, start_times[0])
                if has_passed_since and start_times == sorted(start_times, reverse=True):
                    break
        return list({execution.id: execution for execution in executions}.values())

    async def create_session(self, revision_id: str, alias: str) -> Session:
        body = await self.send_command(revision_id, "create_session", alias=alias)
        return Session(wire.validate_response(wire.WireObject, body.get("session")).id, "open", 0)

    async def create_schedule(self, revision_id: str, schedule: Schedule) -> ScheduleRecord:
        body = await self.send_command(revision_id, "create_schedule", **to_long_entry(schedule))
        return parse_schedule_record(body.get("schedule"))

    async def update_schedule(
        self, revision_id: str, schedule_id: str, schedule: Schedule, fields: Collection[str]
    ) -> ScheduleRecord:
        """Update only `fields` to their values in `schedule`. A path inside `invocation_target` sends all of it."""
        all_fields = {"description": "", **to_long_entry(schedule)}
        arguments = {
            name: all_fields[name]
            for name in ("invocation_target_type", *(field_path.partition(".")[0] for field_path in fields))
        }
        body = await self.send_command(revision_id, "update_schedule", schedule_id=schedule_id, **arguments)
        return parse_schedule_record(body.get("schedule"))

    async def update_enablement(
        self, revision_id: str, record: ScheduleRecord, *, enabled: bool | None = None, description: str | None = None
    ) -> ScheduleRecord:
        """Update `enabled` and `description` of `record`, each unless it is None.

        This also works for a record with a `parse_error`, because it sends no field of `record.schedule`.
        """
        target_type = record.raw.get("invocation_target_type")
        fields = {
            "invocation_target_type": target_type if isinstance(target_type, str) else "workflow",
            "enabled": enabled,
            "description": description,
        }
        arguments = {name: value for name, value in fields.items() if value is not None}
        body = await self.send_command(revision_id, "update_schedule", schedule_id=record.id, **arguments)
        return parse_schedule_record(body.get("schedule"))

    async def create_execution(self, revision_id: str, session_id: str, schedule: Schedule) -> str:
        """Start the workflow of `schedule` once in the session `session_id`, and return the execution's id."""
        arguments = {**to_long_entry(schedule)["invocation_target"], "target": {"session": session_id}}
        body = await self.send_command(revision_id, "create_execution", **arguments)
        return wire.validate_response(wire.WireObject, body.get("execution")).id

    async def stop_execution(self, revision_id: str, execution_id: str) -> None:
        """Ask BlobHub to stop `execution_id`. It rejects the request unless the execution is running."""
        await self.send_command(revision_id, "stop_execution", execution_id=execution_id)
