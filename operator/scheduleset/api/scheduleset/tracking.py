"""The `status.tracking` field of a ScheduleSet, which persists the operator's state between syncs.

It is a stored format: add fields freely, but never change the alias or the meaning of an existing field.
"""

from datetime import datetime

from pydantic import Field

from scheduleset.api.meta import StatusModel


class IgnoredWriteEntry(StatusModel):
    fields: list[str] = Field(description="The fields that BlobHub did not store.")
    at: datetime = Field(description="When the write was sent.")


class FireFailureEntry(StatusModel):
    at: datetime = Field(description="When the schedule fired, or when the missed fire was due.")
    status: str | None = Field(None, description="BlobHub's status for the failed fire. Absent for a missed fire.")
    trigger: str | None = Field(
        None, description="The trigger of a ScheduleRun that was refused, with the reason in status. Absent for a fire."
    )


class FireResultEntry(StatusModel):
    at: datetime = Field(description="When the fire was due.")
    result: str = Field(
        description="failed, overdue, refused, missed or started. After a rename also completed or skipped."
    )


class RunFailureEntry(FireResultEntry):
    failures: int | None = Field(
        None, description="The number of consecutive failed runs that count toward pause_after_failures."
    )
    trigger: str | None = Field(
        None, description="The trigger of a ScheduleRun, for which at is its start. Absent for a fire."
    )
    is_ambiguous: bool | None = Field(
        None,
        alias="ambiguous",
        description="True if the result may be that of another execution that started in the session at that time.",
    )
    is_stopped_at_deadline: bool | None = Field(
        None, alias="stoppedAtDeadline", description="True if the operator stopped the run, for deadline_action: Stop."
    )


class AttemptEntry(StatusModel):
    name: str = Field(description="The name of the ScheduleRun.")
    trigger: str = Field(description="The spec.trigger of the ScheduleRun.")
    due_time: datetime | None = Field(None, alias="dueTime", description="The spec.dueTime of the ScheduleRun.")
    at: datetime = Field(description="When the run started or, if it was refused, when it was created.")
    result: str = Field(description="completed, failed, overdue, refused or started.")


class PendingRetryEntry(StatusModel):
    due_time: datetime = Field(alias="dueTime", description="The due time whose run is retried.")
    attempt: int = Field(description="The number of the retry, from 1.")
    start_at: datetime = Field(alias="startAt", description="When the backoff ends.")
    is_requested: bool | None = Field(None, alias="requested", description="True once its ScheduleRun was observed.")
    failed_at: datetime = Field(alias="failedAt", description="When the run that failed was due or started.")
    trigger: str | None = Field(None, description="The trigger of the run that failed. Absent for a fire.")
    refusal: str | None = Field(None, description="The status or reason with which that run was refused, if it was.")


class RenameEntry(StatusModel):
    at: datetime = Field(description="When the operator observed the rename.")
    former_aliases: list[str] = Field(alias="from", description="The job's former aliases, the most recent first.")
    unstarted_due_time: datetime | None = Field(
        None, alias="unstarted", description="The last due time before the rename, if it can still be caught up."
    )


class SkippedRangeEntry(StatusModel):
    first: datetime = Field(description="The due time of the first skipped fire.")
    last: datetime = Field(description="The due time of the last skipped fire.")


class TrackedSchedulesEntry(StatusModel):
    since: datetime = Field(description="Since when these schedules have had their timing.")
    timing_versions: dict[str, str] = Field(
        alias="marks", description="By alias, the schedule's id and a digest of its timing."
    )


class AttemptedRunEntry(StatusModel):
    name: str = Field(description="The name of the ScheduleRun.")
    uid: str = Field(description="The uid of the only ScheduleRun with this name that may run.")
    not_after: datetime = Field(alias="notAfter", description="The spec.notAfter of the ScheduleRun.")


class AlertRoutingEntry(StatusModel):
    owner: str | None = Field(None, description="The owner of these schedules, if they have one.")
    severity: str = Field(description="The severity of these schedules.")
    aliases: list[str] = Field(description="The aliases of the schedules.")


class RunLimitsEntry(StatusModel):
    deadline_seconds: int | None = Field(None, alias="deadlineSeconds", description="The deadline of these schedules.")
    is_stopped_at_deadline: bool | None = Field(
        None, alias="stopAtDeadline", description="True if their deadline_action is Stop."
    )
    pause_after_failures: int | None = Field(
        None, alias="pauseAfterFailures", description="The pause_after_failures of these schedules."
    )
    aliases: list[str] = Field(description="The aliases of the schedules.")


class FireTracking(StatusModel):
    fire_failures: dict[str, FireFailureEntry] | None = Field(
        None, alias="badFires", description="By alias, the last failed or missed fire, if no fire has succeeded since."
    )
    run_failures: dict[str, RunFailureEntry] | None = Field(
        None, alias="badRuns", description="By alias, the last unsuccessful run, if no run has completed since."
    )
    fire_problems: int | None = Field(
        None, alias="fireProblems", description="How many of counts.problems are about fires and runs."
    )
    unevaluated_from: datetime | None = Field(
        None, alias="unjudgedFrom", description="The earliest due time whose result has not been read."
    )
    legacy_due_times: dict[str, datetime] | None = Field(
        None,
        alias="awaited",
        description="By alias, a due time that has no fire record yet. Only release 0.1 writes this field.",
    )
    tracked_timings: list[TrackedSchedulesEntry] | None = Field(
        None, alias="watched", description="Since when each schedule has had its timing."
    )
    disabled_since: dict[str, datetime] | None = Field(
        None,
        alias="offSince",
        description="By alias, since when a schedule has been disabled, so that its fires are skipped.",
    )
    skipped_ranges: dict[str, list[SkippedRangeEntry]] | None = Field(
        None, alias="skippedFires", description="By alias, the latest ranges of skipped fires."
    )
    pending_executions: dict[str, list[datetime]] | None = Field(
        None, alias="longRuns", description="By alias, the due times of long runs that have not finished."
    )
    stop_requests: dict[str, list[str]] | None = Field(
        None,
        alias="stopRequests",
        description="By alias, the ids of the latest fires whose execution the operator stopped at its deadline.",
    )
    stored_results: dict[str, list[FireResultEntry]] | None = Field(
        None, alias="noted", description="By alias, the recent results other than completed and skipped."
    )
    attempts: dict[str, list[AttemptEntry]] | None = Field(
        None, description="By alias, the recent results of ScheduleRuns, except for manual runs that completed."
    )
    pending_retries: dict[str, PendingRetryEntry] | None = Field(
        None, alias="pendingRetries", description="By alias, the retry that is waiting or running."
    )
    unrecorded_due_times: dict[str, datetime] | None = Field(
        None,
        alias="unrecordedFires",
        description="By alias, a due time without a fire record, at which the schedule may have been enabled.",
    )
    skipped_before_retime: dict[str, datetime] | None = Field(
        None,
        alias="skippedBeforeRetime",
        description="By alias, the last due time of the previous timing, if it was skipped and no fire has followed.",
    )
    renames: dict[str, RenameEntry] | None = Field(
        None, description="By alias, a rename of the last 30 days through which the job's results followed it."
    )
    truncated_until: datetime | None = Field(
        None,
        alias="notedSince",
        description="Results up to this time were removed from noted to limit the size of the status.",
    )
    enabled_since: dict[str, datetime] | None = Field(
        None,
        alias="enabledSince",
        description="For each entry that once had enabled set to false, since when the spec has enabled it. The year "
        "9000 means that the entry is still disabled.",
    )
    attempted_runs: list[AttemptedRunEntry] | None = Field(
        None,
        alias="attemptedRuns",
        description="The latest ScheduleRuns created from git or kubectl, so that one that is deleted and applied "
        "again does not run twice.",
    )

    def get_last_run_due_times(self) -> dict[str, datetime]:
        """Return, by alias, the latest due time in `attempts` for which a run started."""
        return {
            alias: max(due_times)
            for alias, attempts in (self.attempts or {}).items()
            if (due_times := [item.due_time for item in attempts if item.due_time and item.result != "refused"])
        }


class TrackingStatus(FireTracking):
    declared_names: list[str] | None = Field(
        None, alias="declared", description="Schedules that were both in the spec and in BlobHub at the last reconcile."
    )
    removed_from_spec: list[str] | None = Field(
        None, alias="dropped", description="Schedules that were removed from the spec and still exist in BlobHub."
    )
    jobs: dict[str, list[str]] | None = Field(None, description="Digests of the revision's jobs, by state.")
    released_crons: dict[str, str] | None = Field(
        None,
        alias="releasedCrons",
        description="By job digest, the cron expression of the latest disabled schedule whose time may come from H.",
    )
    release_times: dict[str, datetime] | None = Field(
        None, alias="releaseTimes", description="By job digest, when the schedule in releasedCrons was disabled."
    )
    hashed_crons: dict[str, list[str]] | None = Field(
        None, alias="hashedCrons", description="By cron expression with H, the schedules that were written from it."
    )
    expected_notes: dict[str, list[str]] | None = Field(
        None,
        alias="notes",
        description="By the digest of a pause note, the schedules that are expected to bear it. Any other note is "
        "treated as an active pause.",
    )
    legacy_unconfirmed_toggles: list[str] | None = Field(
        None, alias="unconfirmed", description="Only release 0.2 writes this field. The next reconcile removes it."
    )
    legacy_enabled_with_note: list[str] | None = Field(
        None, alias="notedOn", description="Only release 0.2 writes this field. The next reconcile moves it to notes."
    )
    hold_overrides: list[str] | None = Field(
        None,
        alias="excused",
        description="Schedules that may run although a schedule that previously had their job is Held.",
    )
    inherited_pauses: dict[str, list[str]] | None = Field(
        None, alias="carried", description="By alias, the pauses inherited from the previous alias of the job."
    )
    cross_set_pauses: dict[str, list[str]] | None = Field(
        None, alias="follows", description="By alias, the pauses inherited from other sets."
    )
    blocking_orphans: dict[str, list[str]] | None = Field(
        None, alias="waits", description="By alias, the similar orphans that a new entry waits for."
    )
    duplicate_orphans: dict[str, list[str]] | None = Field(
        None, alias="twins", description="By alias, the enabled orphans that run the entry's job."
    )
    paused_orphans: list[str] | None = Field(
        None, alias="pausedOrphans", description="Orphans that a pause disabled, and that are enabled when it ends."
    )
    former_aliases: dict[str, str] | None = Field(
        None,
        alias="formerAliases",
        description="By alias, the alias that a renamed entry replaced, so that the rename can be reverted.",
    )
    cutover_times: dict[str, datetime] | None = Field(
        None, alias="cutOver", description="By alias, when the schedule that the entry replaces was disabled."
    )
    delegated_until: dict[str, datetime] | None = Field(
        None,
        alias="ceded",
        description="By alias, until when another schedule ran the entry's job. The year 9000 means that one still "
        "does.",
    )
    takeover_times: dict[str, datetime] | None = Field(
        None,
        alias="takeoverTimes",
        description="By alias, when the entry took its job over from another set or, with H, another alias. It "
        "is kept for two days.",
    )
    disabled_by_pause: list[str] | None = Field(
        None, alias="pausedOff", description="The aliases in switchedOff that are disabled only because of a pause."
    )
    disabled_by_operator_since: dict[str, datetime] | None = Field(
        None,
        alias="switchedOffSince",
        description="By alias, since when a schedule has been in switchedOff and not in pausedOff. One that has fired "
        "since then is Held.",
    )
    disabled_record_versions: dict[str, str] | None = Field(
        None,
        alias="switchedOffVersions",
        description="By alias, the updated_at of a schedule in switchedOffSince. One that has another value after a "
        "restore is Held.",
    )
    held_names: list[str] | None = Field(
        None,
        alias="held",
        description="Schedules last observed as disabled in BlobHub (Held). If one is deleted, it is recreated "
        "disabled.",
    )
    pending_aliases: list[str] | None = Field(
        None, alias="pending", description="Entries that have not yet been observed to match this generation."
    )
    correction_times: dict[str, list[datetime]] | None = Field(
        None, alias="corrections", description="By alias, when the operator recently reverted a change made in BlobHub."
    )
    ignored_writes: dict[str, IgnoredWriteEntry] | None = Field(
        None, alias="ignored", description="By alias, the last write that BlobHub accepted but did not store."
    )
    alert_routing: list[AlertRoutingEntry] | None = Field(
        None,
        alias="alertRouting",
        description="The owner and severity that each entry last had, which still apply if it is removed or invalid.",
    )
    run_limits: list[RunLimitsEntry] | None = Field(
        None,
        alias="runLimits",
        description="The deadline and pause_after_failures that each entry last had, which still apply if it is "
        "removed or invalid.",
    )
    page_cursors: list[str] | None = Field(
        None,
        alias="pageCursors",
        description="Where the pages of a long listing began, so that a new leader can request them concurrently.",
    )
    creating: bool | None = Field(None, description="True while a request to create a schedule may be in flight.")
