agenda:
  exit_code: 0
  stdout:
    $: object
    $.busiest: array
    $.busiest[]: object
    $.busiest[].fires: number
    $.busiest[].time: string
    $.fires: array
    $.fires[]: object
    $.fires[].alias: '"added_entry" | "duplicate" | "new_name" | "one_time" | "retimed" | "successor"'
    $.fires[].namespace: '"billing"'
    $.fires[].orphan: 'false'
    $.fires[].reason: null | string
    $.fires[].set: '"ops"'
    $.fires[].shifted_from: 'null'
    $.fires[].skipped: false | true
    $.fires[].time: string
    $.policies: array
    $.schema_version: '"1.0"'
    $.warnings: array
init file:
  exit_code: 0
  stdout:
    $: object
    $.document: object
    $.document.apiVersion: '"scheduleset.dev/v1alpha1"'
    $.document.kind: '"ScheduleSet"'
    $.document.metadata: object
    $.document.metadata.name: '"ops"'
    $.document.metadata.namespace: '"billing"'
    $.document.spec: object
    $.document.spec.blob: string
    $.document.spec.revision: '"default"'
    $.document.spec.schedules: array
    $.document.spec.schedules[]: object
    $.document.spec.schedules[].alias: '"nightly"'
    $.document.spec.schedules[].cron_expression: string
    $.document.spec.schedules[].enabled: 'true'
    $.document.spec.schedules[].invocation_target: object
    $.document.spec.schedules[].invocation_target.input_data: array
    $.document.spec.schedules[].invocation_target.input_data[]: object
    $.document.spec.schedules[].invocation_target.input_data[].alias: '"job"'
    $.document.spec.schedules[].invocation_target.input_data[].value: '"nightly"'
    $.document.spec.schedules[].invocation_target.target: object
    $.document.spec.schedules[].invocation_target.target.blob: '"billing"'
    $.document.spec.schedules[].invocation_target.target.org: string
    $.document.spec.schedules[].invocation_target.target.revision: '"default"'
    $.document.spec.schedules[].invocation_target.target.session: '"runs"'
    $.document.spec.schedules[].invocation_target.workflow: object
    $.document.spec.schedules[].invocation_target.workflow.definition: '"send_invoices"'
    $.document.spec.schedules[].invocation_target_type: '"workflow"'
    $.document.spec.schedules[].repeat: '"recurring_cron"'
    $.document.spec.schedules[].timezone: '"UTC"'
    $.document.spec.type: '"scheduler_blob_deployment"'
    $.document.spec.version: '"1.0"'
    $.schema_version: '"1.0"'
    $.unmanageable: array
    $.warnings: array
missing blob:
  exit_code: 1
  stderr:
    $: object
    $.code: '"BLOB_NOT_ACCESSIBLE"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
missing file:
  exit_code: 1
  stderr:
    $: object
    $.code: '"MANIFEST_NOT_FOUND"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
no credentials:
  exit_code: 1
  stderr:
    $: object
    $.code: '"CREDENTIALS_NOT_FOUND"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
preview against:
  exit_code: 0
  stdout:
    $: object
    $.schema_version: '"1.0"'
    $.sets: array
    $.sets[]: object
    $.sets[].blocked: array
    $.sets[].blocked[]: object
    $.sets[].blocked[].alias: '"added_entry" | "duplicate" | "new_name"'
    $.sets[].blocked[].kind: '"Duplicate"'
    $.sets[].blocked[].message: string
    $.sets[].change: '"added" | "changed" | "deleted"'
    $.sets[].changes: array
    $.sets[].changes[]: object
    $.sets[].changes[].alias: '"added_entry" | "deleted_entry" | "disabled" | "duplicate" | "duplicated" | "new_name" | "old_name" | "one_time" | "other_entry" | "removed" | "replaced" | "retimed" | "successor"'
    $.sets[].changes[].change: '"added" | "changed" | "removed"'
    $.sets[].changes[].fields: array
    $.sets[].changes[].fields[]: '"cron_expression" | "timezone"'
    $.sets[].changes[].old: object
    $.sets[].changes[].old.alias: '"deleted_entry" | "duplicated" | "old_name" | "removed" | "replaced" | "retimed"'
    $.sets[].changes[].old.cron_expression: string
    $.sets[].changes[].old.enabled: false | true
    $.sets[].changes[].old.fires_per_year: number
    $.sets[].changes[].old.invocation_time: 'null'
    $.sets[].changes[].old.next: array
    $.sets[].changes[].old.next[]: string
    $.sets[].changes[].old.next_if_enabled: array
    $.sets[].changes[].old.next_if_enabled[]: string
    $.sets[].changes[].old.policies: object
    $.sets[].changes[].old.shifted: array
    $.sets[].changes[].old.skipped: array
    $.sets[].changes[].old.skipped[]: object
    $.sets[].changes[].old.skipped[].pause: string
    $.sets[].changes[].old.skipped[].reason: string
    $.sets[].changes[].old.skipped[].time: string
    $.sets[].changes[].old.timezone: '"UTC"'
    $.sets[].changes[].old.warnings: array
    $.sets[].changes[].old.words: string
    $.sets[].changes[].renamed_from: '"duplicated" | "old_name" | "removed" | "replaced" | null'
    $.sets[].file: string
    $.sets[].fires_per_week: object
    $.sets[].fires_per_week.after: number
    $.sets[].fires_per_week.before: number
    $.sets[].name: '"added" | "deleted" | "ops"'
    $.sets[].namespace: '"billing"'
    $.sets[].pauses_changed: array
    $.sets[].pauses_changed[]: object
    $.sets[].pauses_changed[].alias: '"added_entry" | "retimed"'
    $.sets[].pauses_changed[].change: '"added" | "removed"'
    $.sets[].pauses_changed[].pause: string
    $.sets[].remarks: array
    $.sets[].remarks[]: object
    $.sets[].remarks[].alias: '"added_entry" | "duplicate" | "new_name" | null'
    $.sets[].remarks[].line: null | string
    $.sets[].remarks[].message: string
    $.sets[].remarks[].reason: '"Duplicate" | "Paused" | "SetDeleted"'
    $.sets[].schedules: array
    $.sets[].schedules[]: object
    $.sets[].schedules[].alias: '"added_entry" | "disabled" | "duplicate" | "new_name" | "one_time" | "other_entry" | "retimed" | "successor"'
    $.sets[].schedules[].cron_expression: null | string
    $.sets[].schedules[].enabled: false | true
    $.sets[].schedules[].fires_per_year: number
    $.sets[].schedules[].invocation_time: null | string
    $.sets[].schedules[].next: array
    $.sets[].schedules[].next[]: string
    $.sets[].schedules[].next_if_enabled: array
    $.sets[].schedules[].next_if_enabled[]: string
    $.sets[].schedules[].policies: object
    $.sets[].schedules[].shifted: array
    $.sets[].schedules[].skipped: array
    $.sets[].schedules[].skipped[]: object
    $.sets[].schedules[].skipped[].pause: string
    $.sets[].schedules[].skipped[].reason: string
    $.sets[].schedules[].skipped[].time: string
    $.sets[].schedules[].timezone: '"UTC" | string'
    $.sets[].schedules[].warnings: array
    $.sets[].schedules[].warnings[]: string
    $.sets[].schedules[].words: string
    $.sets[].settings_changed: array
    $.sets[].settings_changed[]: object
    $.sets[].settings_changed[].name: '"interval"'
    $.sets[].settings_changed[].new: string
    $.sets[].settings_changed[].old: string
preview directory:
  exit_code: 0
  stdout:
    $: object
    $.schema_version: '"1.0"'
    $.sets: array
    $.sets[]: object
    $.sets[].file: string
    $.sets[].name: '"added" | "ops"'
    $.sets[].namespace: '"billing"'
    $.sets[].remarks: array
    $.sets[].schedules: array
    $.sets[].schedules[]: object
    $.sets[].schedules[].alias: '"added_entry" | "disabled" | "duplicate" | "new_name" | "one_time" | "other_entry" | "retimed" | "successor"'
    $.sets[].schedules[].cron_expression: null | string
    $.sets[].schedules[].enabled: false | true
    $.sets[].schedules[].fires_per_year: number
    $.sets[].schedules[].invocation_time: null | string
    $.sets[].schedules[].next: array
    $.sets[].schedules[].next[]: string
    $.sets[].schedules[].next_if_enabled: array
    $.sets[].schedules[].next_if_enabled[]: string
    $.sets[].schedules[].policies: object
    $.sets[].schedules[].shifted: array
    $.sets[].schedules[].skipped: array
    $.sets[].schedules[].skipped[]: object
    $.sets[].schedules[].skipped[].pause: string
    $.sets[].schedules[].skipped[].reason: string
    $.sets[].schedules[].skipped[].time: string
    $.sets[].schedules[].timezone: '"UTC" | string'
    $.sets[].schedules[].warnings: array
    $.sets[].schedules[].warnings[]: string
    $.sets[].schedules[].words: string
preview invalid:
  exit_code: 1
  stderr:
    $: object
    $.code: '"MANIFEST_INVALID"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
preview one set:
  exit_code: 0
  stdout:
    $: object
    $.remarks: array
    $.schedules: array
    $.schedules[]: object
    $.schedules[].alias: '"added_entry" | "disabled" | "duplicate" | "new_name" | "one_time" | "retimed" | "successor"'
    $.schedules[].cron_expression: null | string
    $.schedules[].enabled: false | true
    $.schedules[].fires_per_year: number
    $.schedules[].invocation_time: null | string
    $.schedules[].next: array
    $.schedules[].next[]: string
    $.schedules[].next_if_enabled: array
    $.schedules[].next_if_enabled[]: string
    $.schedules[].policies: object
    $.schedules[].shifted: array
    $.schedules[].skipped: array
    $.schedules[].timezone: '"UTC" | string'
    $.schedules[].warnings: array
    $.schedules[].warnings[]: string
    $.schedules[].words: string
    $.schema_version: '"1.0"'
preview without git:
  exit_code: 1
  stderr:
    $: object
    $.code: '"GIT_FAILED"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
validate:
  exit_code: 0
  stdout:
    $: object
    $.errors: array
    $.files: array
    $.files[]: string
    $.pauses: array
    $.pauses[]: object
    $.pauses[].file: string
    $.pauses[].name: '"added"'
    $.pauses[].shift: 'null'
    $.pauses[].takes: array
    $.pauses[].takes[]: object
    $.pauses[].takes[].fires: object
    $.pauses[].takes[].fires.ops/added_entry: number
    $.pauses[].takes[].from: string
    $.pauses[].takes[].until: string
    $.policies: array
    $.schema_version: '"1.0"'
    $.valid: 'true'
    $.warnings: array
    $.warnings[]: string
validate invalid:
  exit_code: 1
  stderr:
    $: object
    $.code: '"MANIFEST_INVALID"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
  stdout:
    $: object
    $.errors: array
    $.errors[]: object
    $.errors[].alias: '"bad_zone" | "nightly"'
    $.errors[].code: '"MANIFEST_INVALID"'
    $.errors[].file: string
    $.errors[].line: number
    $.errors[].message: string
    $.files: array
    $.files[]: string
    $.pauses: array
    $.policies: array
    $.schema_version: '"1.0"'
    $.valid: 'false'
    $.warnings: array
wrong credentials:
  exit_code: 1
  stderr:
    $: object
    $.code: '"BLOB_NOT_ACCESSIBLE"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
wrong usage:
  exit_code: 2
  stderr:
    $: object
    $.code: '"WRONG_USAGE"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
