"""An in-memory index of the jobs that each set runs or has suspended, so that no other set starts one of them."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from scheduleset.engine.job_identity import UNBOUNDED_DATE_RANGE, DateRange, JobIdentity, has_date_overlap
from scheduleset.manifest.model import Schedule

type VerifyClaimsCallback = Callable[[str, Iterable[Schedule]], Awaitable[None]]
"""Registers the claims of unread sets to the jobs of some entries, before the named set plans to start them."""


class ClaimState(StrEnum):
    """The state of a job in a set, in order of precedence if the set has it several times. Status stores the values."""

    LIVE = "live"
    PAUSED = "paused"
    HELD = "held"
    PLANNED = "planned"
    """The set has released the job, and a pause that transfers with it has yet to begin."""
    OFF = "off"
    """The schedule is disabled and blocks no other set, but it may have run the job before."""
    UNREAD = "unread"
    """The set declares the job and can read its target. Its revision has not been listed, so the job may be live."""


class ReleasedCron(NamedTuple):
    """The cron expression of a schedule that has given up a job with `H`. The greatest one had the job last."""

    released_at: datetime
    """When the schedule stopped running the job, or `MIN_TIME` if its set has not observed that."""
    cron: str


@dataclass(frozen=True, slots=True)
class JobClaims:
    """The jobs of one set, by fingerprint."""

    revision_id: str | None = None
    states: Mapping[str, ClaimState] = frozendict()
    date_ranges: Mapping[str, DateRange] = frozendict()
    """The date ranges that have a start or an end."""
    pause_keys: Mapping[str, frozenset[str]] = frozendict()
    """The keys of the pauses that transfer with a job to the set that takes it over."""
    released_crons: Mapping[str, ReleasedCron] = frozendict()
    """By movable fingerprint, the schedule that last gave up the job, if it may have had `H`."""

    def is_running(self, fingerprints: Iterable[str]) -> bool:
        """Return whether one of `fingerprints` is claimed for a schedule that is enabled, or only paused."""
        return any(self.states.get(key) in (ClaimState.LIVE, ClaimState.PAUSED) for key in fingerprints)


@dataclass(eq=False)
class RegistryTransaction:
    """The fingerprints that one set has queried since the transaction began, and those whose claims were replaced."""

    set_name: str
    read_fingerprints: set[str] = field(default_factory=set)
    written_fingerprints: set[str] = field(default_factory=set)
    were_own_claims_written: bool = False

    @property
    def has_conflict(self) -> bool:
        """Whether a query of the set may have had a result that is no longer current."""
        return self.were_own_claims_written or not self.read_fingerprints.isdisjoint(self.written_fingerprints)


class JobRegistry:
    """The claims of every enforcing set.

    A sync plans and registers its claims either with no `await` in between, or in a transaction that has no conflict,
    so two sets can never both start one job.
    """

    def __init__(self, on_change: Callable[[str], None] = lambda _: None) -> None:
        """Create an empty registry. `on_change` receives the name of a set when a claim that it matched changes."""
        self._on_change = on_change
        self._claims_by_set: dict[str, JobClaims] = {}
        self._sets_by_fingerprint: dict[str, tuple[str, ...]] = {}
        self._subscribers_by_fingerprint: dict[str, set[str]] = defaultdict(set)
        self._ended_holds: set[tuple[str, str]] = set()
        """The set name and fingerprint of each `HELD` claim whose hold a person has since ended in another set."""
        self._transactions: list[RegistryTransaction] = []

    @classmethod
    def from_claims(cls, claims_by_set: Mapping[str, JobClaims]) -> JobRegistry:
        registry = cls()
        for set_name, claims in claims_by_set.items():
            registry.register_claims(set_name, claims)
        return registry

    @property
    def claims_by_set(self) -> Mapping[str, JobClaims]:
        return self._claims_by_set

    def get_claims(self, set_name: str) -> JobClaims | None:
        return self._claims_by_set.get(set_name)

    def get_claiming_set_names(self, fingerprints: Iterable[str]) -> set[str]:
        """Return the names of the sets that claim one of `fingerprints`, in any state."""
        return {*self._sets_by_fingerprint.get(fingerprint, ()) for fingerprint in fingerprints}

    @contextmanager
    def open_transaction(self, set_name: str) -> Iterator[RegistryTransaction]:
        """Record the queries of `set_name` and all changes during the block, for optimistic concurrency control."""
        self._transactions.append(transaction := RegistryTransaction(set_name))
        try:
            yield transaction
        finally:
            self._transactions.remove(transaction)

    def has_shared_claims(self, set_name: str) -> bool:
        """Return whether another set claims any job that `set_name` claims, in any state."""
        claims = self._claims_by_set.get(set_name)
        return claims is not None and any(len(self._sets_by_fingerprint[key]) > 1 for key in claims.states)

    def register_claims(self, set_name: str, claims: JobClaims | None) -> None:
        """Replace the claims of `set_name`, or remove them if `claims` is None, and notify the affected subscribers.

        A subscriber is notified once, and not while any set's claim to the fingerprint is still `UNREAD`.
        """
        if claims == self._claims_by_set.get(set_name):
            return
        old_states = self._claims_by_set.pop(set_name, JobClaims()).states
        new_states = claims.states if claims else {}
        if claims:
            self._claims_by_set[set_name] = claims
        for transaction in self._transactions:
            transaction.written_fingerprints.update(old_states, new_states)
            transaction.were_own_claims_written |= transaction.set_name == set_name
        changed_fingerprints = {fingerprint for fingerprint, _ in old_states.items() ^ new_states.items()}
        for fingerprint in changed_fingerprints:
            set_names = tuple(name for name in self._sets_by_fingerprint.pop(fingerprint, ()) if name != set_name)
            if fingerprint in new_states:
                set_names += (set_name,)
            if set_names:
                self._sets_by_fingerprint[fingerprint] = set_names
            self._ended_holds.discard((set_name, fingerprint))
            was_held = old_states.get(fingerprint) is ClaimState.HELD
            if was_held and new_states.get(fingerprint) in (ClaimState.LIVE, ClaimState.PAUSED):
                self._record_ended_hold(fingerprint)

        subscribers: set[str] = set()
        for fingerprint in changed_fingerprints & self._subscribers_by_fingerprint.keys():
            if not self._has_unread_claim(fingerprint):
                subscribers |= self._subscribers_by_fingerprint.pop(fingerprint)
        for subscriber in subscribers - {set_name}:
            self._on_change(subscriber)

    def _record_ended_hold(self, fingerprint: str) -> None:
        """Record, for each set that still claims `fingerprint` as held, that a person has ended the job's hold."""
        for set_name in self._sets_by_fingerprint[fingerprint]:
            if self._claims_by_set[set_name].states[fingerprint] is ClaimState.HELD:
                self._ended_holds.add((set_name, fingerprint))

    def is_hold_ended(self, set_name: str, fingerprint: str) -> bool:
        return (set_name, fingerprint) in self._ended_holds

    def _has_unread_claim(self, fingerprint: str) -> bool:
        return any(
            self._claims_by_set[set_name].states[fingerprint] is ClaimState.UNREAD
            for set_name in self._sets_by_fingerprint.get(fingerprint, ())
        )

    def iter_conflicting_claims(
        self, set_name: str, revision_id: str, fingerprints: frozenset[str], date_range: DateRange
    ) -> Iterator[tuple[str, str, JobClaims]]:
        """Yield the name, the matching fingerprint and the claims of each other set that claims one of `fingerprints`.

        A claim in `revision_id` itself or outside `date_range` is skipped. `set_name` is subscribed to each match.
        """
        for transaction in self._transactions:
            if transaction.set_name == set_name:
                transaction.read_fingerprints |= fingerprints
        for fingerprint in fingerprints:
            for other_set_name in self._sets_by_fingerprint.get(fingerprint, ()):
                claims = self._claims_by_set[other_set_name]
                is_other_revision = other_set_name != set_name and claims.revision_id != revision_id
                if is_other_revision and has_date_overlap(
                    date_range, claims.date_ranges.get(fingerprint, UNBOUNDED_DATE_RANGE)
                ):
                    self._subscribers_by_fingerprint[fingerprint].add(set_name)
                    yield other_set_name, fingerprint, claims


@dataclass(frozen=True)
class JobRegistryView:
    """The registry as one set sees it. By default there is no other set. Only an enforcing set registers claims."""

    registry: JobRegistry = field(default_factory=JobRegistry)
    set_name: str = ""
    is_enforcing: bool = False
    verify_claims: VerifyClaimsCallback | None = None
    """Set by the operator, whose sets have different API keys. In the CLI, one user declares or reads every set."""

    @property
    def is_multi_tenant(self) -> bool:
        return self.verify_claims is not None

    @property
    def own_claims(self) -> JobClaims:
        """The claims that this set last registered."""
        return self.registry.get_claims(self.set_name) or JobClaims()

    def get_verified_fingerprints(self, identity: JobIdentity) -> frozenset[str]:
        """Return the fingerprints of `identity` that this set may claim, and may look up in other sets' claims.

        That requires the set's own key to have resolved the target, now or when the set last claimed the job.
        Otherwise a tenant could block a job, or confirm a guess at its input, merely by declaring it.
        """
        if identity.is_target_accessible or not self.is_multi_tenant:
            return identity.fingerprints
        return frozenset(self.own_claims.states.keys() & identity.fingerprints)

    def _iter_matching_claims(
        self, revision_id: str, identity: JobIdentity, date_range: DateRange
    ) -> Iterator[tuple[str, str, JobClaims]]:
        """Yield the name, the matching fingerprint and the claims of each other set that claims the job `identity`."""
        fingerprints = self.get_verified_fingerprints(identity)
        if fingerprints and identity.unknown_cron_fingerprints:
            fingerprints |= identity.unknown_cron_fingerprints
        return self.registry.iter_conflicting_claims(self.set_name, revision_id, fingerprints, date_range)

    def find_conflicting_sets(
        self, revision_id: str, identity: JobIdentity, date_range: DateRange
    ) -> dict[ClaimState, str]:
        """Return, for each state in which other sets claim the job `identity`, the first set's name alphabetically."""
        set_names_by_state: dict[ClaimState, str] = {}
        for other_set_name, fingerprint, claims in self._iter_matching_claims(revision_id, identity, date_range):
            claim_state = claims.states[fingerprint]
            set_names_by_state[claim_state] = min(other_set_name, set_names_by_state.get(claim_state, other_set_name))
        return set_names_by_state

    def is_hold_ended(self, revision_id: str, identity: JobIdentity, date_range: DateRange) -> bool:
        """Return whether a person has ended, in another set, the hold that this set claims on the job `identity`.

        Like every query, this subscribes the set to the other sets' claims on the job.
        """
        self.find_conflicting_sets(revision_id, identity, date_range)
        return any(self.registry.is_hold_ended(self.set_name, fingerprint) for fingerprint in identity.fingerprints)

    def get_pause_keys(self, revision_id: str, identity: JobIdentity, date_range: DateRange) -> frozenset[str]:
        """Return the keys of the pauses that other sets transfer together with the job `identity`."""
        matches = self._iter_matching_claims(revision_id, identity, date_range)
        return frozenset(key for _, fingerprint, claims in matches for key in claims.pause_keys.get(fingerprint, ()))

    def list_released_crons(self, revision_id: str, identity: JobIdentity, date_range: DateRange) -> list[ReleasedCron]:
        """Return the cron expression that the job `identity`, which has `H`, had in each set that has released it."""
        matches = [(key, claims) for _, key, claims in self._iter_matching_claims(revision_id, identity, date_range)]
        own_claims = self.own_claims
        matches += ((key, own_claims) for key in identity.fingerprints)
        return [claims.released_crons[key] for key, claims in matches if key in claims.released_crons]

    def register_claims(self, claims: JobClaims) -> None:
        if self.is_enforcing:
            self.registry.register_claims(self.set_name, claims)
