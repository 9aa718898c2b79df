"""The API server and the Python model must agree on every spec."""

import json
from datetime import date, timedelta

import pytest

from scheduleset.api import API_VERSION
from scheduleset.api.crd import build_openapi_schema
from scheduleset.api.kinds import RESOURCE_KINDS
from scheduleset.api.schedulepause.spec import PauseSpec
from scheduleset.api.scheduleset.spec import ScheduleSetSpec
from scheduleset.kube.client import build_api_path
from scheduleset.manifest.parser import parse_manifest
from scheduleset.manifest.validation import validate_spec
from support.documents import build_pause_document, build_run_document
from support.manifests import ACCEPTED_SPECS, KUBECTL_SCALARS, REJECTED_SPECS, RUNTIME_INVALID_SPECS, SAMPLE_UUID
from support.sandbox import build_entry, build_set_document


def apply_dry_run(tenant, text, *options):
    return tenant.run_kubectl("apply", "--dry-run=server", "-o", "json", "-f", "-", *options, stdin=text, check=False)


def create_dry_run(tenant, document):
    """Send the request with which `kubectl apply --dry-run=server` creates `document`, and return the response."""
    path = build_api_path(API_VERSION, f"{document['kind'].lower()}s", tenant.namespace)
    return tenant.cluster.call_api("POST", f"{path}?dryRun=All&fieldValidation=Strict", document)


@pytest.mark.parametrize("name", REJECTED_SPECS)
def test_api_server_rejects_spec_that_model_rejects(organization, name):
    reply = create_dry_run(organization, build_set_document(REJECTED_SPECS[name][0]))
    assert reply.status_code in (400, 422)
    assert "is invalid" in reply.text or "unknown field" in reply.text, reply.text


@pytest.mark.parametrize("name", ACCEPTED_SPECS | RUNTIME_INVALID_SPECS)
def test_stored_spec_equals_applied_spec(organization, name):
    spec = ACCEPTED_SPECS.get(name) or RUNTIME_INVALID_SPECS[name][0]
    process = apply_dry_run(organization, json.dumps(build_set_document(spec)), "--server-side")
    assert process.returncode == 0, process.stderr
    assert (
        parse_manifest(json.loads(process.stdout)["spec"], ScheduleSetSpec)[0]
        == parse_manifest(spec, ScheduleSetSpec)[0]
    )


def test_kubectl_and_cli_parse_unquoted_scalars_equally(organization):
    document = json.dumps(
        build_set_document(organization.build_spec(build_entry(target={"input_data": "PLACEHOLDER"})))
    )
    text = "---\n" + document.replace('"PLACEHOLDER"', f"[{', '.join(KUBECTL_SCALARS)}]")
    stored = json.loads(apply_dry_run(organization, text, "--server-side").stdout)["spec"]["schedules"][0]["target"][
        "input_data"
    ]
    assert json.dumps(stored, sort_keys=True) == json.dumps(list(KUBECTL_SCALARS.values()), sort_keys=True)


def test_validation_message_names_retry_limit_and_its_value(organization):
    process = apply_dry_run(organization, json.dumps(build_set_document(REJECTED_SPECS["retry limit over 10"][0])))
    assert "retry.limit: Invalid value: 11" in process.stderr


def test_validation_message_names_alias(organization):
    assert (
        "nightly: at goes only with cadence"
        in apply_dry_run(
            organization, json.dumps(build_set_document(organization.build_spec(build_entry(at="09:00"))))
        ).stderr
    )


def test_blob_and_revision_are_immutable_once_resolved(organization):
    def is_change_accepted(**fields):
        process = apply_dry_run(organization, json.dumps(build_set_document(organization.build_spec(**fields))))
        assert process.returncode == 0 or "keep firing unseen" in process.stderr
        return process.returncode == 0

    organization.apply_spec()
    assert organization.get_status().status == {"observedGeneration": -1}
    assert is_change_accepted(blob="acme/other")
    organization.patch_set({"status": {"revisionId": SAMPLE_UUID}}, "ops/status")
    assert [
        is_change_accepted(blob="acme/other"),
        is_change_accepted(revision=SAMPLE_UUID),
        is_change_accepted(revision="latest"),
    ] == [
        False,
        False,
        True,
    ]


WINDOW = {"cron": "0 2 * * SUN", "duration": "2h", "timezone": "UTC"}
DATES = {"days": ["2031-12-24"], "timezone": "UTC"}


def list_days(count, step=1):
    return [str(date(2024, 12, 24) + timedelta(days=step * index)) for index in range(count)]


def test_validation_message_names_shift_and_its_value(organization):
    document = build_pause_document("shutdown", dates=DATES | {"days": list_days(15), "shift": "Previous"})
    stderr = apply_dry_run(organization, json.dumps(document)).stderr
    assert "spec.dates.shift: Invalid value" in stderr
    assert "Previous needs an uncovered day within 14 days" in stderr


@pytest.mark.parametrize(
    ("spec", "is_valid"),
    [
        ({"set": None, "selector": {}}, True),
        ({"set": None, "selector": {"team": "billing"}}, True),
        ({"window": WINDOW, "from": "2031-01-01T01:00:00+02:00", "until": "2031-01-01T00:00:00Z"}, True),
        ({"set": None}, False),
        ({"allNamespaces": True}, False),
        ({"from": "2031-01-02T00:00:00Z", "until": "2031-01-01T00:00:00Z"}, False),
        ({"until": "tomorrow"}, False),
        ({"until": "2031-02-01T09:00"}, False),
        ({"until": "2031-02-30T09:00Z"}, False),
        ({"from": "2031-02-01T09:00+01:00", "until": "2031-02-01 08:00:00z"}, True),
        ({"from": "2031-02-01t09:00 +0530", "until": "2031-02-01T02:30:00.5-01"}, True),
        ({"from": "2031-02-01t09:00 +0529", "until": "2031-02-01T02:30:00.5-01"}, False),
        ({"window": WINDOW | {"duration": "4w2d23h60m"}}, True),
        ({"window": WINDOW | {"duration": "4w3d1s"}}, False),
        ({"window": WINDOW | {"duration": "744h"}}, True),
        ({"window": WINDOW | {"duration": "0d"}}, False),
        ({"window": WINDOW, "dates": DATES}, False),
        ({"window": WINDOW | {"duration": "0s"}}, False),
        ({"window": WINDOW | {"cron": "0 25 * * *"}}, False),
        ({"dates": DATES | {"timezone": "Europe/Berln"}}, False),
        ({"dates": {"timezone": "UTC"}}, False),
        ({"dates": {"timezone": "UTC", "weekends": False}}, False),
        ({"dates": {"timezone": "UTC", "weekends": True, "shift": "Previous"}}, True),
        ({"dates": DATES | {"shift": "Nearest"}}, False),
        ({"dates": DATES | {"days": list_days(15)}}, True),
        ({"dates": DATES | {"days": list_days(14), "shift": "Next"}}, True),
        ({"dates": DATES | {"days": [*list_days(13), "2040-01-01", list_days(15)[-1]], "shift": "Next"}}, True),
        ({"dates": DATES | {"days": list_days(500, step=2), "shift": "Next"}}, True),
        ({"dates": DATES | {"days": list_days(1000, step=2), "shift": "Next"}}, True),
        ({"dates": DATES | {"days": [f"{day}T00:00:00Z" for day in list_days(15)], "shift": "Next"}}, False),
        ({"dates": DATES | {"shift": "Next"}, "catchUp": True}, False),
    ],
)
def test_api_server_and_model_agree_on_pause_validity(organization, spec, is_valid):
    document = build_pause_document("incident", **spec)
    reply = create_dry_run(organization, document)
    assert (reply.ok, isinstance(validate_spec(PauseSpec, document["spec"]), PauseSpec)) == (is_valid, is_valid)


def test_run_defaults_to_pending_and_is_immutable(organization):
    document = build_run_document("again")
    created = json.loads(organization.run_kubectl("apply", "-o", "json", "-f", "-", stdin=json.dumps(document)))
    assert created["status"] == {"observedGeneration": -1, "phase": "Pending"}
    document["spec"]["force"] = True
    assert "cannot be edited" in apply_dry_run(organization, json.dumps(document)).stderr


def test_every_field_has_description(organization):
    def find_undescribed_fields(node, path):
        for name, field in node.get("properties", {}).items():
            yield from [] if field.get("description") else [f"{path}.{name}"]
            yield from find_undescribed_fields(
                field.get("items") or field.get("additionalProperties") or field, f"{path}.{name}"
            )

    assert [
        path for kind in RESOURCE_KINDS for path in find_undescribed_fields(build_openapi_schema(kind), kind.name)
    ] == []
    assert "IANA time zone" in organization.run_kubectl("explain", "sset.spec.schedules.timezone")
