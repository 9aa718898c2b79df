"""The CustomResourceDefinitions, generated from the same models that parse and validate the objects."""

from typing import Any

from pydantic import BaseModel

from scheduleset.api import GROUP, VERSION, kinds
from scheduleset.api.schedulepause.spec import PauseSpec
from scheduleset.api.schedulepause.status import PauseStatus
from scheduleset.api.schedulerun.spec import IMMUTABLE_SPEC_RULE, RunSpec
from scheduleset.api.schedulerun.status import RunStatus
from scheduleset.api.scheduleset.spec import ScheduleSetSpec
from scheduleset.api.scheduleset.status import ScheduleSetStatus
from scheduleset.cron.translation import EXACT_INTERVAL_MINUTES
from scheduleset.manifest.admission import (
    build_cron_rule,
    build_schedule_set_rules,
    build_shift_rule,
    build_timezone_rule,
)
from scheduleset.manifest.validation import SpecModel

type JsonObject = dict[str, Any]

_EXACT_INTERVAL_MINUTES = list(EXACT_INTERVAL_MINUTES)
# cron/translation.py has the same check in Python, where the message also names the nearest exact interval.
_EXACT_INTERVAL_RULE = {
    "rule": "!has(self.cadence) || (self.cadence.lowerAscii().startsWith('every:') ? int(self.cadence.substring(6)) : "
    "(has(self.every) ? self.every : 1) * (self.cadence.lowerAscii() == "
    f"'hourly' ? 60 : 1)) in {_EXACT_INTERVAL_MINUTES}",
    "message": "cron cannot hold this interval exactly; it can hold every 1, 2, 3, 4, 5, 6, 10, 12, 15, 20 or 30 "
    "minutes, every 1, 2, 3, 4, 6, 8, 12 or 24 hours, and a week",
}


def _build_pinned_revision_cel(spec_path: str) -> str:
    """Build a CEL expression for the revision id that the spec at `spec_path` pins, or '' if it pins none."""
    return f"(has({spec_path}.revision) && size({spec_path}.revision) == 36 ? {spec_path}.revision.lowerAscii() : '')"


_IMMUTABLE_REVISION_RULE = {
    "rule": "!has(oldSelf.status) || !has(oldSelf.status.revisionId) || "
    f"(self.spec.blob == oldSelf.spec.blob && {_build_pinned_revision_cel('self.spec')} "
    f"== {_build_pinned_revision_cel('oldSelf.spec')})",
    "message": "blob and revision cannot change once they have been resolved, because the old schedules would keep "
    "firing unseen; prune or disable those schedules, and create a new ScheduleSet",
    "fieldPath": ".spec.blob",
}


def _build_condition_json_path(name: str, field: str = "status") -> str:
    return f'.status.conditions[?(@.type=="{name}")].{field}'


_AGE_COLUMN = ("Age", "date", ".metadata.creationTimestamp", 0)
# Each column is (name, type, JSON path, priority), and only `-o wide` shows priority 1. Future times have the type
# "string", because kubectl prints a future "date" as <invalid>.
_PRINTER_COLUMNS = {
    kinds.SCHEDULE_SETS: [
        ("Blob", "string", ".spec.blob", 0),
        ("Ready", "string", _build_condition_json_path("Ready"), 0),
        ("In Sync", "string", ".status.inSync", 0),
        ("Drift", "integer", ".status.counts.drift", 0),
        ("Next Fire", "string", ".status.nextFire.time", 0),
        ("Firing", "string", _build_condition_json_path("Firing"), 0),
        ("Succeeding", "string", _build_condition_json_path("Succeeding"), 0),
        ("Paused", "string", ".status.pauses[*].scope", 0),
        _AGE_COLUMN,
        ("Mode", "string", ".spec.mode", 1),
        ("Suspended", "boolean", ".spec.suspend", 1),
        ("Paused Because", "string", ".status.pauses[*].reason", 1),
        ("Message", "string", _build_condition_json_path("Ready", "message"), 1),
    ],
    kinds.SCHEDULE_PAUSES: [
        ("Set", "string", ".spec.set", 0),
        ("Phase", "string", ".status.phase", 0),
        ("Ready", "string", _build_condition_json_path("Ready"), 0),
        ("Next End", "string", ".status.nextEnd", 0),
        ("By", "string", ".spec.by", 0),
        ("Reason", "string", ".spec.reason", 0),
        _AGE_COLUMN,
        ("Aliases", "string", ".spec.aliases", 1),
        ("Sets", "integer", ".status.sets", 1),
        ("Next Start", "string", ".status.nextStart", 1),
        ("Message", "string", _build_condition_json_path("Ready", "message"), 1),
        ("Unmatched", "string", _build_condition_json_path("Matched", "message"), 0),
    ],
    kinds.SCHEDULE_RUNS: [
        ("Set", "string", ".spec.set", 0),
        ("Alias", "string", ".spec.alias", 0),
        ("Phase", "string", ".status.phase", 0),
        ("By", "string", ".spec.by", 0),
        _AGE_COLUMN,
        ("Reason", "string", ".spec.reason", 0),
        ("Trigger", "string", ".spec.trigger", 1),
        ("Due", "string", ".spec.dueTime", 1),
        ("Execution", "string", ".status.executionId", 1),
        ("Message", "string", ".status.message", 1),
    ],
}
# Deleting a CRD deletes all its objects, so no tool may prune it when the chart stops rendering it.
_PRUNE_PROTECTION_ANNOTATIONS = {
    "helm.sh/resource-policy": "keep",
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}


def _collect_spec_models(base: type[SpecModel] = SpecModel) -> dict[str, type[SpecModel]]:
    """Return every direct and indirect subclass of `base`, by class name."""
    models: dict[str, type[SpecModel]] = {}
    for subclass in base.__subclasses__():
        models |= {subclass.__name__: subclass, **_collect_spec_models(subclass)}
    return models


def _build_validation_rules(model: type[BaseModel] | None) -> JsonObject:
    """Build the `x-kubernetes-validations` entry for the `rules` of `model`, or an empty object if it has none."""
    rules = [{"rule": rule.cel, "message": rule.message} for rule in getattr(model, "rules", ())]
    return {"x-kubernetes-validations": rules} if rules else {}


def _to_structural_schema(node: JsonObject, definitions: JsonObject) -> JsonObject:
    """Convert the JSON Schema `node` to a Kubernetes structural schema: no references, unions, constants or titles."""
    node = dict(node)
    if choices := node.pop("anyOf", None):
        return _to_structural_schema(next(child for child in choices if child != {"type": "null"}) | node, definitions)
    if reference := node.pop("$ref", None):
        name = reference.rpartition("/")[2]
        return _to_structural_schema(
            definitions[name] | node | _build_validation_rules(_collect_spec_models().get(name)), definitions
        )
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "properties" in node:
        node["properties"] = {
            name: _to_structural_schema(child, definitions) for name, child in node["properties"].items()
        }
        node.pop("additionalProperties", None)
    for key in ("items", "additionalProperties"):
        if key in node:
            node[key] = _to_structural_schema(node[key], definitions)
    return {
        key: node[key] for key in sorted(node, key=lambda key: key != "description") if key not in ("title", "default")
    }


def _build_model_schema(model: type[BaseModel], description: str) -> JsonObject:
    schema = model.model_json_schema(by_alias=True)
    definitions = schema.pop("$defs", {})
    return _to_structural_schema(schema | {"description": description} | _build_validation_rules(model), definitions)


def _build_root_schema(
    description: str, spec: JsonObject, status: type[BaseModel], **status_defaults: str
) -> JsonObject:
    """Build the schema of a whole object. `status_defaults` apply until the operator first writes its status."""
    # Without this default, helm --wait and Flux would treat an object that has not been reconciled as ready.
    default_status = {"default": {"observedGeneration": -1, **status_defaults}}
    properties = {
        "spec": spec,
        "status": _build_model_schema(status, "The state that the operator last observed.") | default_status,
    }
    return {"description": description, "type": "object", "required": ["spec"], "properties": properties}


def _build_set_schema() -> JsonObject:
    spec = _build_model_schema(ScheduleSetSpec, "A BlobHub scheduler manifest, and the operator's settings for it.")
    for name in ("interval", "mode", "suspend"):
        spec["properties"][name]["default"] = ScheduleSetSpec.model_fields[name].default
    entry = spec["properties"]["schedules"]["items"]
    entry["x-kubernetes-validations"].append(_EXACT_INTERVAL_RULE)
    for rule in entry["x-kubernetes-validations"]:
        rule["messageExpression"] = f"self.alias + ': {rule['message']}'"
    description = "The schedules of one BlobHub scheduler blob. Deleting the set or an entry deletes no schedule."
    return _build_root_schema(description, spec, ScheduleSetStatus) | {
        "x-kubernetes-validations": [_IMMUTABLE_REVISION_RULE, *build_schedule_set_rules()]
    }


def _build_pause_schema() -> JsonObject:
    description = "Keeps schedules disabled, now or at planned times. Pauses may overlap, and each ends independently."
    spec = _build_model_schema(PauseSpec, "Which schedules to pause, when and why.")
    window, dates = (spec["properties"][name]["properties"] for name in ("window", "dates"))
    window["cron"]["x-kubernetes-validations"] = [build_cron_rule()]
    spec["properties"]["dates"]["x-kubernetes-validations"].append(build_shift_rule())
    for properties in (window, dates):
        properties["timezone"]["x-kubernetes-validations"] = [build_timezone_rule()]
    return _build_root_schema(description, spec, PauseStatus)


def _build_run_schema() -> JsonObject:
    spec = _build_model_schema(RunSpec, "The schedule to run. The spec is immutable.")
    spec.setdefault("x-kubernetes-validations", []).append(IMMUTABLE_SPEC_RULE)
    return _build_root_schema(
        "One run of a schedule outside its timing. The operator starts it at most once.",
        spec,
        RunStatus,
        phase="Pending",
    )


def build_openapi_schema(kind: kinds.ResourceKind = kinds.SCHEDULE_SETS) -> JsonObject:
    """Build the OpenAPI v3 schema of `kind`, with its CEL validation rules."""
    return {
        kinds.SCHEDULE_SETS: _build_set_schema,
        kinds.SCHEDULE_PAUSES: _build_pause_schema,
        kinds.SCHEDULE_RUNS: _build_run_schema,
    }[kind]()


def build_crd(kind: kinds.ResourceKind = kinds.SCHEDULE_SETS) -> JsonObject:
    """Build the CustomResourceDefinition object of `kind`."""
    columns = [
        dict(zip(("name", "type", "jsonPath", "priority"), column, strict=True)) for column in _PRINTER_COLUMNS[kind]
    ]
    version = {"name": VERSION, "served": True, "storage": True, "subresources": {"status": {}}}
    names = {"kind": kind.name, "plural": kind.plural, "singular": kind.name.lower(), "shortNames": [kind.short_name]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.crd_name, "annotations": dict(_PRUNE_PROTECTION_ANNOTATIONS)},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": names,
            "versions": [
                version
                | {"additionalPrinterColumns": columns, "schema": {"openAPIV3Schema": build_openapi_schema(kind)}}
            ],
        },
    }
