"""Fit the remediation of each diagnostic to the user's RBAC permissions, so that none advises a refused command."""

import asyncio
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from scheduleset.service.diagnosis import ScheduleDiagnosis
from scheduleset.service.permissions import AccessCheck, Permission, UserAction
from scheduleset.service.remediation import Diagnostic

# `why -f` imports this module, and needs no cluster client.
lazy from scheduleset.kube.client import ClusterError, KubeClient
lazy from scheduleset.kube.resources import is_access_allowed

_MAX_CONCURRENT_REVIEW_COUNT = 16


def build_access_check(cluster: KubeClient) -> AccessCheck:
    """Build a check that asks the API server about the user of `cluster`."""
    semaphore = asyncio.Semaphore(_MAX_CONCURRENT_REVIEW_COUNT)

    async def check_access(verb: str, plural: str, namespace: str) -> bool:
        async with semaphore:
            return await is_access_allowed(cluster, verb, plural, namespace)

    return check_access


async def find_denied_permissions(
    diagnostics: Iterable[Diagnostic], check_access: AccessCheck
) -> frozenset[Permission]:
    """Return the permissions that `diagnostics` need and the user lacks. One that cannot be checked is omitted.

    Each action is checked cluster-wide first, so that an administrator costs no request for each namespace.
    """
    needed = {diagnostic.action.permission for diagnostic in diagnostics if diagnostic.action}
    denied: set[Permission] = set()

    async def check_permission(permission: Permission) -> None:
        with suppress(ClusterError):
            if not await permission.is_granted(check_access):
                denied.add(permission)

    async def check_action(action: UserAction) -> None:
        permissions = [permission for permission in needed if permission.action is action]
        with suppress(ClusterError):
            if len(permissions) == 1 or not await Permission(action, "").is_granted(check_access):
                await asyncio.gather(*map(check_permission, permissions))

    await asyncio.gather(*map(check_action, {permission.action for permission in needed}))
    return frozenset(denied)


def restrict_remediation(diagnostic: Diagnostic, denied_permissions: Container[Permission]) -> Diagnostic:
    """Return `diagnostic` without its command, and with whom to ask, if it needs one of `denied_permissions`."""
    if not diagnostic.action or diagnostic.action.permission not in denied_permissions:
        return diagnostic
    advice = f"{diagnostic.advice}; {diagnostic.action.permission.describe_denial()}, so ask somebody who may"
    return replace(diagnostic, advice=advice, command=None, action=None)


async def restrict_remediations(diagnostics: Iterable[Diagnostic], check_access: AccessCheck) -> list[Diagnostic]:
    """Return `diagnostics`, each with a remediation that the user of `check_access` can follow."""
    diagnostics = list(diagnostics)
    denied_permissions = await find_denied_permissions(diagnostics, check_access)
    return [restrict_remediation(diagnostic, denied_permissions) for diagnostic in diagnostics]


async def restrict_diagnoses(
    schedules: Sequence[ScheduleDiagnosis], set_diagnostics: Sequence[Diagnostic], check_access: AccessCheck
) -> tuple[list[ScheduleDiagnosis], list[Diagnostic]]:
    """Return `schedules` and `set_diagnostics` with remediations that the user of `check_access` can follow."""
    schedule_diagnostics = [*schedule.diagnostics for schedule in schedules]
    denied_permissions = await find_denied_permissions([*schedule_diagnostics, *set_diagnostics], check_access)
    restrict = partial(restrict_remediation, denied_permissions=denied_permissions)
    return (
        [replace(schedule, diagnostics=tuple(map(restrict, schedule.diagnostics))) for schedule in schedules],
        list(map(restrict, set_diagnostics)),
    )
