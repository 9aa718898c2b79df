"""The plan for a whole set: the plans of its entries, the preconditions, the order of writes and the orphans."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from scheduleset.blobhub.models import SCHEDULES_LIMIT_ID, ScheduleRecord
from scheduleset.engine.actions import Action, CreateSessionAction, Plan, RejectedActions, WriteAction
from scheduleset.engine.claim_builder import build_claims
from scheduleset.engine.enablement import EnablementEvaluator, SyncPolicy
from scheduleset.engine.entry_plan import EntryPlan
from scheduleset.engine.entry_planner import EntryPlanner
from scheduleset.engine.findings import UNAPPLIED_KINDS, Drift, DriftKind, Problem, Reason
from scheduleset.engine.hashed_crons import attach_hashed_crons, collect_hashed_crons, find_moved_hashed_crons
from scheduleset.engine.inheritance import SuspensionInheritance
from scheduleset.engine.job_conflicts import JobConflictDetector
from scheduleset.engine.job_identity import JobIdentityResolver
from scheduleset.engine.job_registry import ClaimState, JobRegistryView
from scheduleset.engine.job_takeover import is_job_delegated, is_taking_over_job
from scheduleset.engine.last_fires import mark_holds_from_fires
from scheduleset.engine.note_digests import NoteDigests, compute_note_digest
from scheduleset.engine.observer import ObservedState
from scheduleset.engine.orphan_planner import (
    add_orphan_writes,
    build_orphan_state,
    find_orphan_drift,
    iter_paused_predecessor_names,
)
from scheduleset.engine.pause_planner import find_unenforced_pause_keys, select_unrejected_writes
from scheduleset.engine.restores import mark_holds_from_versions
from scheduleset.engine.state import SyncState
from scheduleset.engine.targets import describe_revision_phase
from scheduleset.manifest.model import Manifest

_DRIFT_KIND_ORDER = frozendict({kind: index for index, kind in enumerate(DriftKind)})


def build_plan(
    manifest: Manifest,
    observed_state: ObservedState,
    policy: SyncPolicy,
    state: SyncState,
    rejected_actions: RejectedActions,
    now: datetime,
    registry_view: JobRegistryView | None = None,
) -> Plan:
    """Build the next round of actions that bring `observed_state` toward `manifest`, and the findings to report.

    No request is sent, and no action in `rejected_actions` is planned again. A failed precondition blocks every create
    and update of the set, so that a broken commit is not applied in part. Toggles are planned regardless.
    """
    steps = iter_plan_steps(manifest, observed_state, policy, state, rejected_actions, now, registry_view)
    return next(filter(None, steps))


def iter_plan_steps(
    manifest: Manifest,
    observed_state: ObservedState,
    policy: SyncPolicy,
    state: SyncState,
    rejected_actions: RejectedActions,
    now: datetime,
    registry_view: JobRegistryView | None = None,
) -> Iterator[Plan | None]:
    """Yield None at each point at which the caller may suspend planning, and finally the result of `build_plan`."""
    registry_view = registry_view or JobRegistryView()
    identity_resolver = JobIdentityResolver(observed_state.target_resolutions)
    moved_crons = find_moved_hashed_crons(manifest, observed_state, identity_resolver, registry_view)
    records = attach_hashed_crons(manifest, observed_state.records, {**state.hashed_crons, **moved_crons})
    state = replace(state, hashed_crons=collect_hashed_crons(manifest, records))
    # The identities are cached here, because the first step that needs one would otherwise compute them all.
    for schedule in (*manifest.schedules, *(record.schedule for record in records if not record.parse_error)):
        identity_resolver.get_identity(schedule)
        yield None
    evaluator = EnablementEvaluator(manifest, policy, state, now, identity_resolver).apply_listing(records)
    evaluator = mark_holds_from_versions(mark_holds_from_fires(evaluator, observed_state), records)
    detector = JobConflictDetector(
        evaluator, _group_records_by_name(records), observed_state.revision_id, registry_view
    )
    # These steps change the state, so the detector and the inheritance are rebuilt to drop what they have cached.
    orphan_state = build_orphan_state(detector)
    if orphan_state != evaluator.state:
        detector = replace(detector, evaluator=replace(evaluator, state=orphan_state))
    yield None
    evaluator = SuspensionInheritance(detector).propagate_suspensions()
    detector = replace(detector, evaluator=evaluator)
    inheritance = SuspensionInheritance(detector)
    entry_planner = EntryPlanner(observed_state, detector, inheritance, rejected_actions)
    entry_plans = []
    for alias in sorted(evaluator.enabled_by_alias):
        yield None
        entry_plans.append(entry_planner.plan_entry(alias))

    precondition_failures = list(_iter_precondition_failures(manifest, observed_state, policy, entry_plans))
    writes_to_invalid_target = any(plan.write and plan.target_problem for plan in entry_plans)
    writes_blocked = bool(precondition_failures or observed_state.resolution_failure or writes_to_invalid_target)
    actions, entry_drift = _order_job_transfers(entry_plans, detector, rejected_actions, writes_blocked=writes_blocked)
    # The policy never forbids disabling. A removal waits for it only if a blocked write may take the job over.
    is_retirement_blocked = writes_blocked and (
        bool(observed_state.resolution_failure)
        or any(problem.reason is not Reason.POLICY_VIOLATION for problem in precondition_failures)
        or any(plan.write for plan in entry_plans)
    )
    actions = add_orphan_writes(
        actions,
        detector,
        rejected_actions,
        is_retirement_blocked=is_retirement_blocked,
        are_targets_resolved=not observed_state.resolution_failure,
    )
    orphan_drift = find_orphan_drift(evaluator, records)
    orphan_drift += _find_duplicate_orphan_drift(detector)
    retry_times = [plan.retry_at for plan in entry_plans if plan.retry_at]
    yield None
    claims = build_claims(detector, inheritance, actions)
    yield None
    yield Plan(
        actions=actions,
        drift=tuple(sorted(entry_drift + orphan_drift, key=_get_drift_sort_key)),
        problems=(*precondition_failures, *_iter_entry_problems(entry_plans, evaluator, rejected_actions)),
        missing_sessions={plan.alias: plan.missing_session for plan in entry_plans if plan.missing_session},
        enablements={plan.alias: plan.enablement for plan in entry_plans},
        unenforced_pause_keys=find_unenforced_pause_keys(evaluator, records),
        foreign_note_records=_find_foreign_note_records(evaluator, records),
        writes_blocked=writes_blocked,
        retry_at=None if writes_blocked else min(retry_times, default=None),
        retime_at=min((plan.retime_at for plan in entry_plans if plan.retime_at), default=None),
        claims=claims,
        state=_build_next_state(detector, entry_drift, writes_blocked=writes_blocked),
    )


def build_write_ahead_state(state: SyncState, actions: Iterable[Action], now: datetime) -> SyncState:
    """Return `state` with `actions` recorded, to be stored before they are sent.

    If the process crashed after a disable request and before storing it, the next sync would mistake the operator's
    own write for a hold.
    """
    writes = [action for action in actions if isinstance(action, WriteAction)]
    creates = [write for write in writes if write.schedule_id is None]
    disables = [write for write in writes if write.is_toggle(enabled=False) and write.alias not in state.held_names]
    new_cutover_times = {
        name: now.replace(microsecond=0)
        for write in writes
        if write.replaced_by
        for name in (write.replaced_by, write.alias)
    }
    written_names = {write.alias for write in writes}
    return replace(
        state,
        disabled_record_versions={
            name: version for name, version in state.disabled_record_versions.items() if name not in written_names
        },
        declared_names=state.declared_names.union(write.alias for write in creates),
        disabled_by_operator=state.disabled_by_operator.union(write.alias for write in disables),
        disabled_by_pause=state.disabled_by_pause.union(write.alias for write in disables if write.is_temporary),
        paused_orphans=state.paused_orphans.union(
            write.alias for write in disables if write.is_orphan and write.is_temporary
        ),
        cutover_times={**state.cutover_times, **new_cutover_times},
    ).with_expected_notes(_compute_expected_notes(state, writes))


def _compute_expected_notes(state: SyncState, writes: Iterable[WriteAction]) -> NoteDigests:
    """Return the notes that `writes` may leave on a disabled schedule, whether or not BlobHub commits them.

    A write that enables a schedule adds none: if that schedule is then disabled without its note, a person did that.
    """
    digests: dict[str, frozenset[str]] = {}
    for write in writes:
        if write.sets_pause_state and not write.schedule.enabled:
            was_disabled = not write.is_toggle(enabled=False)
            previous_digests = state.get_expected_note_digests(write.alias) if was_disabled else frozenset[str]()
            digests[write.alias] = previous_digests.union(
                digests.get(write.alias, ()), [compute_note_digest(write.note)]
            )
    return digests


def get_spec_problems(manifest: Manifest) -> list[Problem]:
    return [Problem(Reason.INVALID_SPEC, error.detail, error.alias) for error in manifest.field_errors]


def _find_duplicate_orphan_drift(detector: JobConflictDetector) -> Iterator[Drift]:
    """Yield a `Duplicate` for each orphan whose job another set runs too, so that both sets report it."""
    for orphan, set_name in detector.iter_cross_set_duplicate_orphans():
        message = f"runs twice, because the ScheduleSet {set_name} runs the same job; disable one of the two"
        drift = Drift.from_record(DriftKind.DUPLICATE, orphan.alias, orphan, message)
        yield replace(drift, duplicate_set=set_name, duplicate_claim_state=ClaimState.LIVE.value)


def _group_records_by_name(records: Iterable[ScheduleRecord]) -> Mapping[str, Sequence[ScheduleRecord]]:
    records_by_name = defaultdict(list)
    for record in records:
        records_by_name[record.name].append(record)
    return dict(records_by_name)


def _get_drift_sort_key(drift: Drift) -> tuple[bool, int, str, str]:
    return not drift.is_counted, _DRIFT_KIND_ORDER[drift.kind], drift.name, drift.id or ""


def _iter_precondition_failures(
    manifest: Manifest, observed_state: ObservedState, policy: SyncPolicy, entry_plans: list[EntryPlan]
) -> Iterator[Problem]:
    """Yield the problems of the spec, the policy, the revision and the quota that block creates and updates."""
    yield from get_spec_problems(manifest)
    yield from policy.policy_violations
    if policy.blocking_problem:
        yield policy.blocking_problem

    revision = observed_state.scheduler_revision.revision
    if not revision.is_writable and any(map(_has_actions, entry_plans)):
        message = f"{describe_revision_phase(manifest.scheduler, revision)} and cannot be written"
        yield Problem(Reason.REVISION_NOT_WRITABLE, message)

    quota, record_count = observed_state.quota, len(observed_state.records)
    create_count = sum(1 for plan in entry_plans if plan.write and plan.write.schedule_id is None)
    if create_count and quota is not None and record_count + create_count > quota:
        message = (
            f"{record_count} schedules and {create_count} new ones would exceed the limit of {quota} "
            f"({SCHEDULES_LIMIT_ID})"
        )
        limit = {"id": SCHEDULES_LIMIT_ID, "value": quota, "held": record_count}
        yield Problem(Reason.QUOTA_EXCEEDED, message, limit=limit)


def _has_actions(plan: EntryPlan) -> bool:
    return bool(plan.write or plan.toggle_candidates or plan.missing_session or plan.cutover_writes)


def _iter_entry_problems(
    entry_plans: list[EntryPlan], evaluator: EnablementEvaluator, rejected_actions: RejectedActions
) -> Iterator[Problem]:
    """Yield the invalid targets, then the last rejected write of each alias, then the other problems and warnings."""
    yield from (plan.target_problem for plan in entry_plans if plan.target_problem)
    rejections_by_alias = {
        problem.alias: problem for action, problem in rejected_actions.items() if isinstance(action, WriteAction)
    }
    yield from rejections_by_alias.values()
    yield from (*plan.problems for plan in entry_plans)
    for alias, other_alias in evaluator.identity_resolver.find_duplicate_aliases(evaluator.manifest.schedules).items():
        yield Problem(Reason.SAME_JOB, f"is the same job as {other_alias}, so both run", alias)


def _order_job_transfers(
    entry_plans: list[EntryPlan],
    detector: JobConflictDetector,
    rejected_actions: RejectedActions,
    *,
    writes_blocked: bool,
) -> tuple[tuple[Action, ...], list[Drift]]:
    """Return the actions of this round and the drift of `entry_plans`.

    The writes of a round are concurrent. A job that moves between two declared aliases therefore starts under the new
    alias only in a later round, after the old alias has stopped running it.
    """
    owners_by_alias = _find_current_job_owners(entry_plans, detector)
    actions = _collect_actions(entry_plans, owners_by_alias, rejected_actions, writes_blocked=writes_blocked)
    if not actions and not writes_blocked:
        actions = _plan_cycle_break(owners_by_alias, rejected_actions)
    drift = [*plan.drift for plan in entry_plans]
    if not actions and not writes_blocked:
        # No later round of this sync will make these owners release their jobs, so a person has to.
        drift = [_mark_duplicate_if_blocked(item, owners_by_alias.get(item.name)) for item in drift]
    return actions, drift


def _find_current_job_owners(entry_plans: list[EntryPlan], detector: JobConflictDetector) -> dict[str, ScheduleRecord]:
    """Return, for each alias that would start a job, a record of another entry that has yet to release that job."""
    starting_jobs = {plan.alias: plan.write.schedule for plan in entry_plans if plan.write and plan.is_starting_job}
    if not starting_jobs:
        return {}
    releasing_records = [
        record for plan in entry_plans for record in plan.records if _is_releasing_job(plan, record, detector)
    ]
    return {alias: owners[0] for alias, owners in detector.find_job_owners(releasing_records, starting_jobs).items()}


def _is_releasing_job(plan: EntryPlan, record: ScheduleRecord, detector: JobConflictDetector) -> bool:
    """Return whether `record` is enabled and `plan` disables it or assigns it another job."""
    if not record.is_active:
        return False
    entry = detector.evaluator.entries_by_alias.get(plan.alias)
    is_assigned_other_job = entry is not None and not detector.has_same_job(record, entry)
    return is_assigned_other_job or not plan.enablement.is_enabled


def _plan_cycle_break(
    owners_by_alias: Mapping[str, ScheduleRecord], rejected_actions: RejectedActions
) -> tuple[Action, ...]:
    """Return a write that temporarily disables one of the entries that swap jobs and so wait for each other, if any."""
    for record in sorted(_iter_records_in_cycle(owners_by_alias), key=lambda record: record.name):
        write = replace(WriteAction.build_toggle(record, enabled=False, note=None), is_temporary=True)
        if write not in rejected_actions:
            return (write,)
    return ()


def _iter_records_in_cycle(owners_by_alias: Mapping[str, ScheduleRecord]) -> Iterator[ScheduleRecord]:
    """Yield the record of each alias that waits, through the chain in `owners_by_alias`, for itself."""
    for alias in owners_by_alias:
        owner, visited_names = owners_by_alias[alias], {alias}
        while owner.name in owners_by_alias and owner.name not in visited_names:
            visited_names.add(owner.name)
            owner = owners_by_alias[owner.name]
        if owner.name == alias:
            yield owner


def _mark_duplicate_if_blocked(drift: Drift, job_owner: ScheduleRecord | None) -> Drift:
    """Return `drift` as a `Duplicate` if it is an unapplied change that waits for `job_owner`."""
    if job_owner is None or drift.kind not in UNAPPLIED_KINDS:
        return drift
    message = f"would run the same job twice, because {job_owner.name} still runs it; disable {job_owner.name} first"
    return replace(drift, kind=DriftKind.DUPLICATE, message=message)


def _collect_actions(
    entry_plans: list[EntryPlan],
    waiting_aliases: Container[str],
    rejected_actions: RejectedActions,
    *,
    writes_blocked: bool,
) -> tuple[Action, ...]:
    """Return the actions of `entry_plans` that can be sent now, with the disable requests first.

    Missing sessions are created a round before any create or update, so that a rejected session blocks those too. An
    entry whose write has to wait can still be disabled, but is not resumed with its outdated job.
    """
    sessions: dict[CreateSessionAction, None] = {}
    if not writes_blocked:
        sessions = {
            plan.missing_session: None for plan in entry_plans if plan.missing_session and not plan.target_problem
        }
    writes: list[WriteAction] = []
    for plan in entry_plans:
        toggles = select_unrejected_writes(plan.toggle_candidates, rejected_actions)
        is_write_blocked = writes_blocked or plan.write in rejected_actions
        must_wait = bool(sessions) or plan.alias in waiting_aliases
        if not plan.write or is_write_blocked:
            writes += toggles
        elif must_wait or plan.is_deferred:
            writes += (toggle for toggle in toggles if toggle.is_toggle(enabled=False))
        else:
            writes.append(plan.write)
        if not is_write_blocked and not must_wait:
            writes += (write for write in plan.cutover_writes if write not in rejected_actions)
    return (*sorted(writes, key=lambda write: not write.is_toggle(enabled=False)), *sessions)


def _find_foreign_note_records(
    evaluator: EnablementEvaluator, records: Iterable[ScheduleRecord]
) -> tuple[ScheduleRecord, ...]:
    """Return the `records` that have an alias and a pause note that matches no pause of this set."""
    return tuple(
        record
        for record in records
        if record.note and record.alias and evaluator.evaluate_alias(record.name, record).foreign_note
    )


def _build_next_state(detector: JobConflictDetector, entry_drift: list[Drift], *, writes_blocked: bool) -> SyncState:
    """Return the evaluator's state with delegations recorded, and with edits and cutovers that are complete removed."""
    evaluator = detector.evaluator
    delegated_aliases = [drift.name for drift in entry_drift if drift.kind is DriftKind.DUPLICATE and drift.is_firing]
    delegated_aliases += (entry.alias for entry in evaluator.manifest.schedules if is_job_delegated(detector, entry))
    # The delegation of a renamed entry decides whether its successor may catch up its last fire.
    known_aliases = evaluator.enabled_by_alias.keys() | evaluator.state.removed_from_spec
    state = evaluator.state.record_delegation(delegated_aliases, known_aliases, evaluator.now)
    starting_entries = (entry for entry in evaluator.manifest.schedules if is_taking_over_job(detector, entry))
    state = state.record_takeovers((entry.alias for entry in starting_entries), evaluator.now)
    state = state.record_disabled_schedules((*records for records in detector.records_by_name.values()), evaluator.now)
    if writes_blocked:
        state = replace(state, paused_orphans=state.paused_orphans.union(iter_paused_predecessor_names(detector)))

    unsynced_aliases = {drift.alias for drift in entry_drift if drift.kind is not DriftKind.HELD}
    unsynced_aliases.update(evaluator.manifest.invalid_entries_enabled)
    cutover_times = {alias: time for alias, time in state.cutover_times.items() if alias in unsynced_aliases}
    for name in state.cutover_times.keys() - evaluator.enabled_by_alias.keys():
        successor = evaluator.declared_successors.get(name, "")
        has_started = any(record.is_active for record in detector.records_by_name.get(successor, ()))
        if successor in cutover_times and not has_started:
            cutover_times[name] = state.cutover_times[name]
    return replace(state, pending_aliases=state.pending_aliases & unsynced_aliases, cutover_times=cutover_times)
