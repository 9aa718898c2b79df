"""Valid and invalid specs, each checked against both the Python model and the API server."""

SAMPLE_UUID = "0b6f1c1e-7a52-4c0e-9d57-3f6f6f0a9c11"
SHORT_TARGET = {"blob": "billing", "session": "runs", "workflow": "send_invoices"}
LONG_TARGET = {"org": "acme", "blob": "billing", "revision": "default", "session": "runs"}


def build_spec(header=None, **fields):
    entry = {"alias": "nightly", "cron_expression": "0 9 * * ? *", "timezone": "UTC", "target": SHORT_TARGET, **fields}
    return {"blob": "acme/ops", "schedules": [{k: v for k, v in entry.items() if v is not None}], **(header or {})}


def build_short_target_spec(**fields):
    return build_spec(target={k: v for k, v in (SHORT_TARGET | fields).items() if v is not None})


def build_long_target_spec(workflow=None, **target):
    target = {k: v for k, v in (LONG_TARGET | target).items() if v is not None}
    return build_spec(
        target=None, invocation_target={"target": target, "workflow": workflow or {"definition": "send_invoices"}}
    )


def build_spec_with_timing(**fields):
    return build_spec(cron_expression=None, **fields)


# Name: (spec, text that the error message must contain). Rejected by `kubectl apply` as well.
REJECTED_SPECS = {
    "no blob": ({"schedules": []}, "blob: is required"),
    "retry limit over 10": (build_spec(retry={"limit": 11}), "retry.limit: must be less than or equal to 10, not 11"),
    "Stop without a deadline": (build_spec(deadline_action="Stop"), "deadline_action: Stop needs a deadline"),
    "default Stop without a deadline": (
        build_spec({"defaults": {"deadline_action": "Stop"}}),
        "deadline_action: Stop needs a deadline",
    ),
    "Report without a deadline": (build_spec(deadline_action="Report"), "deadline_action: Report needs a deadline"),
    "default Report without a deadline": (
        build_spec({"defaults": {"deadline_action": "Report"}}),
        "deadline_action: Report needs a deadline",
    ),
    "Stop overrides a default Report without a deadline": (
        build_spec({"defaults": {"deadline_action": "Report"}}, deadline_action="Stop"),
        "deadline_action: Stop needs a deadline",
    ),
    "unknown concurrency_policy": (
        build_spec(concurrency_policy="Replace"),
        "must be 'Allow' or 'Forbid', not \"Replace\"",
    ),
    "no schedules": ({"blob": "acme/ops"}, "schedules: is required"),
    "schedules as a mapping": ({"blob": "acme/ops", "schedules": {}}, "must be a list"),
    "too many schedules": (
        build_spec({"schedules": [build_spec(alias=f"job_{n:04}")["schedules"][0] for n in range(1001)]}),
        "limit is 1000",
    ),
    "three-part blob": (build_spec({"blob": "a/b/c"}), "<org>/<blob>"),
    "dots for an org": (build_spec({"blob": "../ops"}), "<org>/<blob>"),
    "named revision": (build_spec({"revision": "main"}), "latest, default or a revision id"),
    "other type": (build_spec({"type": "workflow_blob_deployment"}), "scheduler_blob_deployment"),
    "other version": (build_spec({"version": "2.0"}), "only version"),
    "unknown setting": (build_spec({"suspended": True}), 'did you mean "suspend"'),
    "prune setting": (build_spec({"prune": True}), "unknown key"),
    "platform URL": (build_spec({"secretRef": {"name": "blobhub", "url": "http://elsewhere"}}), "unknown key"),
    "secret in another namespace": (
        build_spec({"secretRef": {"name": "blobhub", "namespace": "other"}}),
        "unknown key",
    ),
    "secret by path": (build_spec({"secretRef": {"name": "../../other/secrets/blobhub"}}), "a Secret's name"),
    "short interval": (build_spec({"interval": "999ms"}), "at least 1s"),
    "interval without a unit": (build_spec({"interval": "60"}), "a duration"),
    "interval as a number": (build_spec({"interval": 60}), "a duration"),
    "unknown mode": (build_spec({"mode": "Prune"}), "'Enforce' or 'Observe'"),
    "unknown remoteDisable": (build_spec({"remoteDisable": "Ignore"}), "'Hold' or 'Revert'"),
    "no alias": (build_spec(alias=None), "alias: is required"),
    "short alias": (build_spec(alias="job"), "6 to 42"),
    "upper-case alias": (build_spec(alias="Nightly"), "6 to 42"),
    "alias with a line break": (build_spec(alias="nightly\n"), "6 to 42"),
    "numeric alias": (build_spec(alias=20270101), "put it in quotes"),
    "alias like an id": (build_spec(alias=SAMPLE_UUID), "UUID"),
    "duplicate alias": (build_spec({"schedules": build_spec()["schedules"] * 2}), "more than once"),
    "unknown key": (build_spec(enable=False), 'did you mean "enabled"'),
    "key in another case": (build_spec(Timezone="UTC"), 'did you mean "timezone"'),
    "long description": (build_spec(description="x" * 257), "at most 256"),
    "two descriptions": (build_spec(description="a", target=SHORT_TARGET | {"description": "b"}), "description once"),
    "quoted boolean": (build_spec(enabled="false"), "true or false"),
    "no timezone": (build_spec(timezone=None), "timezone: is required"),
    "unknown timezone": (build_spec(timezone="Europe/Berln"), 'did you mean "Europe/Berlin"'),
    "timezone abbreviation": (build_spec(timezone="CEST"), "use an IANA name"),
    "timezone as a path": (build_spec(timezone="../../etc/passwd"), "unknown time zone"),
    "minute 60": (build_spec(cron_expression="60 9 * * ? *"), "minute must be 0 to 59"),
    "hour 25": (build_spec(cron_expression="0 25 * * *"), "hour must be 0 to 23"),
    "day 32 in a list": (build_spec(cron_expression="0 9 1,32 * ? *"), "month must be 1 to 31"),
    "month 13 in a range": (build_spec(cron_expression="0 9 * 6-13 *"), "month must be 1 to 12"),
    "weekday 8": (build_spec(cron_expression="0 9 * * 8"), "weekday must be 0 to 7"),
    "deadline of no time": (build_spec(deadline="0s"), "at least 1s"),
    "deadline of no days": (build_spec(deadline="0w0d"), "at least 1s"),
    "deadline with a long unit": (build_spec(deadline="30min"), "write 30m"),
    "AWS rate": (build_spec(cron_expression="rate(2 hours)"), 'give cadence: "every:120"'),
    "AWS rate that cron cannot hold": (build_spec(cron_expression="rate(7 minutes)"), "give a cadence"),
    "AWS one-time expression": (build_spec(cron_expression="at(2031-01-01T09:00:00)"), "give invocation_time"),
    "date without hyphens": (build_spec(end_date="20311231T1800Z"), "write 2031-12-31T18:00:00Z"),
    "pause after no failures": (build_spec(pause_after_failures=0), "greater than or equal to 1"),
    "replaces a sentence": (build_spec(replaces="the old one"), "alias or id"),
    "defaults without a zone": (
        build_spec({"defaults": {"target": SHORT_TARGET}}, timezone=None),
        "timezone: is required",
    ),
    "defaults with an unknown zone": (
        build_spec({"defaults": {"timezone": "Europe/Berln"}}),
        "defaults.timezone: unknown",
    ),
    "defaults with a timing": (build_spec({"defaults": {"cadence": "daily"}}), "defaults.cadence: unknown key"),
    "defaults that leave a gap": (
        build_spec({"defaults": {"target": {"blob": "b"}}}, target=None),
        "session: is required",
    ),
    "session id from the defaults": (
        build_spec({"defaults": {"target": SHORT_TARGET | {"session": SAMPLE_UUID}}}, target=None),
        "session by alias",
    ),
    "following in spite of pinned defaults": (
        build_spec(
            {"defaults": {"target": SHORT_TARGET | {"revision": SAMPLE_UUID, "session": SAMPLE_UUID}}},
            target={"revision": "default"},
        ),
        "session by alias",
    ),
    "no timing": (build_spec_with_timing(), "exactly one of cron_expression"),
    "two timings": (build_spec(cadence="daily"), "exactly one of cron_expression"),
    "repeat that contradicts": (build_spec(repeat="one_time"), "repeat is one_time with"),
    "four cron fields": (build_spec(cron_expression="0 9 * *"), "five or six"),
    "zone prefix": (build_spec(cron_expression="TZ=UTC 0 9 * * ? *"), "five or six"),
    "unknown cadence": (build_spec_with_timing(cadence="yearly"), "daily, weekly"),
    "at with a cron": (build_spec(at="09:00"), "at goes only with"),
    "at with hourly": (build_spec_with_timing(cadence="hourly", at="09:00"), "at goes only with"),
    "hour 24": (build_spec_with_timing(cadence="daily", at="24:00"), "HH:MM"),
    "days with daily": (build_spec_with_timing(cadence="daily", days=["mon"]), "days goes only with"),
    "no days": (build_spec_with_timing(cadence="weekly", days=[]), "at least 1"),
    "unknown day": (build_spec_with_timing(cadence="weekly", days=["monsoon"]), "mon to sun"),
    "day 32": (build_spec_with_timing(cadence="monthly", day_of_month=32), "1 to 31"),
    "day first": (build_spec_with_timing(cadence="monthly", day_of_month="first"), "1 to 31"),
    "every with daily": (build_spec_with_timing(cadence="daily", every=2), "every goes only with"),
    "every 0": (build_spec_with_timing(cadence="minutely", every=0), "greater than or equal to 1"),
    "every 7 minutes": (build_spec_with_timing(cadence="every:7"), "every 6 minutes or every 10 minutes"),
    "every 5 hours": (build_spec_with_timing(cadence="hourly", every=5), "every 4 hours or every 6 hours"),
    "time without a time": (build_spec_with_timing(invocation_time="2031-12-31"), "date and time"),
    "date in words": (build_spec(end_date="31/12/2031"), "ISO 8601"),
    "no target": (build_spec(target=None), "exactly one of target"),
    "two targets": (
        build_spec(invocation_target=build_long_target_spec()["schedules"][0]["invocation_target"]),
        "exactly one of target",
    ),
    "no session": (build_short_target_spec(session=None), "session: is required"),
    "blank session": (build_short_target_spec(session=" "), "an alias or an id"),
    "long workflow": (build_short_target_spec(workflow="w" * 65), "at most 64"),
    "unknown target key": (build_short_target_spec(worklow="x"), 'did you mean "workflow"'),
    "input as a mapping": (build_short_target_spec(input_data={"a": 1}), "must be a list"),
    "other target type": (build_short_target_spec(type="webhook"), "'workflow'"),
    "session id while following": (
        build_short_target_spec(session=SAMPLE_UUID.upper(), revision="latest"),
        "session by alias",
    ),
    "workflow id while following": (build_short_target_spec(workflow=SAMPLE_UUID), "workflow by alias"),
    "long: org in blob": (build_long_target_spec(blob="acme/billing"), 'write the org in "org"'),
    "long: alias without org": (build_long_target_spec(org=None), "needs org"),
    "long: session id while following": (build_long_target_spec(session=SAMPLE_UUID), "session by alias"),
    "long: workflow id while following": (build_long_target_spec({"definition": SAMPLE_UUID}), "workflow by alias"),
    "long: workflow id in a following source": (
        build_long_target_spec(
            {"blob": SAMPLE_UUID, "revision": "default", "definition": SAMPLE_UUID}, revision=SAMPLE_UUID
        ),
        "by alias",
    ),
    "long: source without revision": (
        build_long_target_spec({"blob": SAMPLE_UUID, "definition": "x"}),
        "write {definition}",
    ),
    "long: org without source": (build_long_target_spec({"org": "acme", "definition": "x"}), "write {definition}"),
    "long: source alias without org": (
        build_long_target_spec({"blob": "lib", "revision": SAMPLE_UUID, "definition": "x"}),
        "needs org",
    ),
    "long: workflow as text": (build_long_target_spec("send_invoices"), "must be a mapping"),
}

# Beyond CEL: `kubectl apply` takes these, and status reports them.
RUNTIME_INVALID_SPECS = {
    "no question mark": (build_spec(cron_expression="0 9 * * * *"), 'must be "?"'),
    "31 February": (build_spec(cron_expression="0 9 31 2 *"), "never occurs"),
    "both day fields": (build_spec(cron_expression="0 0 13 * FRI"), "two schedules"),
    "reboot": (build_spec(cron_expression="@reboot"), "not a supported macro"),
    "30 February, once": (build_spec_with_timing(invocation_time="2031-02-30T09:00:00"), "not a real date"),
    "skipped hour, once": (
        build_spec_with_timing(invocation_time="2031-03-09T02:30:00", timezone="America/New_York"),
        "skips it",
    ),
    "foreign offset": (
        build_spec_with_timing(invocation_time="2031-06-01T09:00:00Z", timezone="Europe/Berlin"),
        "offset",
    ),
    "replaces itself": (build_spec(replaces="nightly"), "nightly is still declared"),
    "two replace one": (
        build_spec(
            {
                "schedules": [
                    build_spec(alias=alias, replaces=SAMPLE_UUID)["schedules"][0] for alias in ("first_", "second")
                ]
            }
        ),
        "first_ replaces",
    ),
    "window backwards": (build_spec(start_date="2031-02-01", end_date="2031-01-01"), "later than start_date"),
}

ACCEPTED_SPECS = {
    "nothing declared": {"blob": "ops", "schedules": []},
    "Stop with a default deadline": build_spec({"defaults": {"deadline": "45m"}}, deadline_action="Stop"),
    "Report with a deadline": build_spec(deadline="45m", deadline_action="Report"),
    "Report overrides a default Stop": build_spec({"defaults": {"deadline_action": "Stop"}}, deadline_action="Report"),
    "the most schedules": build_spec(
        {"schedules": [build_spec(alias=f"job_{n:04}")["schedules"][0] for n in range(1000)]}
    ),
    "whole header": build_spec({"type": "scheduler_blob_deployment", "version": "1.0", "revision": "Latest"}),
    "durations in days and weeks": build_spec({"interval": "1d"}, deadline="1w2d12h"),
    "unquoted version": build_spec({"version": 1}),
    "every setting": build_spec(
        {
            "secretRef": {"name": "a.b"},
            "interval": "1h30m",
            "mode": "Observe",
            "suspend": True,
            "remoteDisable": "Revert",
        }
        | {"acknowledgedOrphans": [SAMPLE_UUID, "old_job"]}
    ),
    "nickname": build_spec(cron_expression="@Daily", timezone="europe/berlin"),
    "odd letter case": build_spec(timezone="AMERICA/port-Au-prince"),
    "wrapped cron": build_spec(cron_expression="cron(0 9 * * ? *)"),
    "the highest numbers": build_spec(cron_expression="0-59/90,59 23 31 12 *"),
    "orders": build_spec(replaces=SAMPLE_UUID.upper(), deadline="1h30m", pause_after_failures=3),
    "all from defaults": build_spec(
        {"defaults": {"timezone": "utc", "target": SHORT_TARGET}}, timezone=None, target=None
    ),
    "pinned by defaults": build_spec(
        {"defaults": {"target": {"revision": SAMPLE_UUID}}}, target=SHORT_TARGET | {"session": SAMPLE_UUID}
    ),
    "long beside defaults": build_long_target_spec() | {"defaults": {"target": {"session": SAMPLE_UUID}}},
    "empty fields from a template": {
        "blob": "acme/ops",
        **dict.fromkeys(["revision", "version", "interval", "suspend", "secretRef", "acknowledgedOrphans", "defaults"]),
        "schedules": [
            build_spec(target=SHORT_TARGET | dict.fromkeys(["revision", "input_data", "description"]))["schedules"][0]
            | dict.fromkeys(["description", "end_date", "enabled", "cadence", "at", "days", "day_of_month", "every"])
            | dict.fromkeys(["invocation_time", "invocation_target", "replaces", "deadline"])
        ],
    },
    "expired cron": build_spec(cron_expression="0 9 * * ? 2020"),
    "weekly": build_spec_with_timing(cadence="Weekly", days=["Mon", "friday"], at="9:05"),
    "last of the month": build_spec_with_timing(cadence="monthly", day_of_month="LAST"),
    "every two hours": build_spec_with_timing(cadence="minutely", every=120),
    "every day": build_spec_with_timing(cadence="every:1440"),
    "once": build_spec_with_timing(invocation_time="2031-12-31 18:00", repeat="one_time"),
    "once in UTC": build_spec_with_timing(invocation_time="2031-12-31T18:00:00Z"),
    "window": build_spec(start_date="2031-01-01", end_date="2031-06-01T12:00:00+02:00"),
    "short, pinned": build_short_target_spec(
        blob=SAMPLE_UUID,
        revision=SAMPLE_UUID,
        session=SAMPLE_UUID,
        workflow=SAMPLE_UUID,
        type="workflow",
        description="d",
    ),
    "any input": build_short_target_spec(input_data=[1, "two", None, [3.5], {"a": {"b": True}}]),
    "long, by id": build_long_target_spec(
        {"blob": SAMPLE_UUID, "revision": SAMPLE_UUID, "definition": SAMPLE_UUID}, org=None, blob=SAMPLE_UUID
    ),
    "long, qualified": build_long_target_spec({"org": "acme", "blob": "lib", "revision": "latest", "definition": "x"}),
}

# As YAML that is typed in a file, and the value that kubectl reads from it.
KUBECTL_SCALARS = {
    "18:30": "18:30",
    "2027-05-01": "2027-05-01",
    "2027-05-01T09:00:00Z": "2027-05-01T09:00:00Z",
    "2027-05-01 09:00:00": "2027-05-01 09:00:00",
    "1e3": 1000,
    "1.0": 1,
    "1.5": 1.5,
    ".5": 0.5,
    "1.": 1,
    "017": 15,
    "0o17": 15,
    "09": 9,
    "0x1F": 31,
    "0b11": 3,
    "-0x1F": -31,
    "+7": 7,
    "1_000": 1000,
    "9007199254740993": 9007199254740993,
    "1e400": "1e400",
    "1.2.3": "1.2.3",
    "yes": True,
    "y": True,
    "N": False,
    "Off": False,
    "tRUE": "tRUE",
    "~": None,
    "'1'": "1",
    "!!str 1": "1",
    "=": "=",
    "{on: 1, 2: 3}": {"true": 1, "2": 3},
    "{<<: [{a: 1}, {a: 2, b: 2}], b: 3}": {"a": 1, "b": 3},
}
