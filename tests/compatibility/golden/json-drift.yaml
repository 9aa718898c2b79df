deploy:
  exit_code: 1
  stderr:
    $: object
    $.code: '"SCHEDULE_BLOCKED"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
  stdout:
    $: object
    $.blob: string
    $.blocked: array
    $.blocked[]: object
    $.blocked[].alias: '"duplicate" | "stuck_entry"'
    $.blocked[].kind: '"Duplicate" | "Stuck"'
    $.blocked[].message: string
    $.created: array
    $.created[]: '"created" | "new_name"'
    $.drift: array
    $.drift[]: object
    $.drift[].acknowledged: false | true
    $.drift[].alias: '"acknowledged" | "duplicated" | "odd_record" | "old_name" | "orphan" | null'
    $.drift[].firing: false | true
    $.drift[].id: string
    $.drift[].kind: '"Orphan" | "Replaced" | "Unnamed"'
    $.dry_run: 'false'
    $.expired: array
    $.expired[]: '"expired"'
    $.idle: 'null'
    $.left_off: array
    $.left_off[]: object
    $.left_off[].alias: '"paused_entry"'
    $.left_off[].note: string
    $.left_off[].why: array
    $.left_off[].why[]: '"Paused"'
    $.remarks: array
    $.remarks[]: object
    $.remarks[].alias: '"duplicate" | "paused_entry" | "stuck_entry"'
    $.remarks[].line: string
    $.remarks[].message: string
    $.remarks[].reason: '"Duplicate" | "Paused" | "Stuck"'
    $.replaced: array
    $.replaced[]: object
    $.replaced[].alias: '"old_name"'
    $.replaced[].by: '"new_name"'
    $.schema_version: '"1.0"'
    $.sessions_created: array
    $.sessions_created[]: object
    $.sessions_created[].alias: '"created"'
    $.sessions_created[].session: '"created_session"'
    $.switched_on: array
    $.switched_on[]: '"held_entry"'
    $.unchanged: array
    $.unchanged[]: '"paused_entry" | "unchanged"'
    $.updated: array
    $.updated[]: object
    $.updated[].alias: '"changed" | "held_entry"'
    $.updated[].changes: array
    $.updated[].changes[]: object
    $.updated[].changes[].field: '"cron_expression" | "description" | "enabled"'
    $.updated[].changes[].new: string | true
    $.updated[].changes[].old: false | null | string
    $.updated[].fields: array
    $.updated[].fields[]: '"cron_expression" | "description" | "enabled"'
    $.warnings: array
    $.warnings[]: string
deploy bad target:
  exit_code: 1
  stderr:
    $: object
    $.code: '"SCHEDULE_TARGET_INVALID"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
deploy dry run:
  exit_code: 1
  stderr:
    $: object
    $.code: '"SCHEDULE_BLOCKED"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
  stdout:
    $: object
    $.blob: string
    $.blocked: array
    $.blocked[]: object
    $.blocked[].alias: '"duplicate" | "held_entry" | "stuck_entry"'
    $.blocked[].kind: '"Duplicate" | "Held" | "Stuck"'
    $.blocked[].message: string
    $.created: array
    $.created[]: '"created" | "new_name"'
    $.drift: array
    $.drift[]: object
    $.drift[].acknowledged: false | true
    $.drift[].alias: '"acknowledged" | "duplicated" | "odd_record" | "old_name" | "orphan" | null'
    $.drift[].firing: 'true'
    $.drift[].id: string
    $.drift[].kind: '"Orphan" | "Unnamed"'
    $.dry_run: 'true'
    $.expired: array
    $.expired[]: '"expired"'
    $.idle: 'null'
    $.left_off: array
    $.left_off[]: object
    $.left_off[].alias: '"held_entry" | "paused_entry"'
    $.left_off[].note: null | string
    $.left_off[].why: array
    $.left_off[].why[]: '"Held" | "Paused"'
    $.remarks: array
    $.remarks[]: object
    $.remarks[].alias: '"duplicate" | "held_entry" | "paused_entry" | "stuck_entry"'
    $.remarks[].line: string
    $.remarks[].message: string
    $.remarks[].reason: '"Duplicate" | "Held" | "Paused" | "Stuck"'
    $.replaced: array
    $.replaced[]: object
    $.replaced[].alias: '"old_name"'
    $.replaced[].by: '"new_name"'
    $.schema_version: '"1.0"'
    $.sessions_created: array
    $.sessions_created[]: object
    $.sessions_created[].alias: '"created"'
    $.sessions_created[].session: '"created_session"'
    $.switched_on: array
    $.unchanged: array
    $.unchanged[]: '"paused_entry" | "unchanged"'
    $.updated: array
    $.updated[]: object
    $.updated[].alias: '"changed"'
    $.updated[].changes: array
    $.updated[].changes[]: object
    $.updated[].changes[].field: '"cron_expression" | "description"'
    $.updated[].changes[].new: string
    $.updated[].changes[].old: null | string
    $.updated[].fields: array
    $.updated[].fields[]: '"cron_expression" | "description"'
    $.warnings: array
    $.warnings[]: string
deploy observe mode:
  exit_code: 1
  stderr:
    $: object
    $.code: '"SET_NOT_ENFORCED"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
  stdout:
    $: object
    $.blob: string
    $.blocked: array
    $.blocked[]: object
    $.blocked[].alias: '"duplicate" | "held_entry" | "stuck_entry"'
    $.blocked[].kind: '"Duplicate" | "Held" | "Stuck"'
    $.blocked[].message: string
    $.created: array
    $.created[]: '"created" | "new_name"'
    $.drift: array
    $.drift[]: object
    $.drift[].acknowledged: false | true
    $.drift[].alias: '"acknowledged" | "duplicated" | "odd_record" | "old_name" | "orphan" | null'
    $.drift[].firing: 'true'
    $.drift[].id: string
    $.drift[].kind: '"Orphan" | "Unnamed"'
    $.dry_run: 'true'
    $.expired: array
    $.expired[]: '"expired"'
    $.idle: string
    $.left_off: array
    $.left_off[]: object
    $.left_off[].alias: '"held_entry" | "paused_entry"'
    $.left_off[].note: null | string
    $.left_off[].why: array
    $.left_off[].why[]: '"Held" | "Paused"'
    $.remarks: array
    $.remarks[]: object
    $.remarks[].alias: '"duplicate" | "held_entry" | "paused_entry" | "stuck_entry" | null'
    $.remarks[].line: null | string
    $.remarks[].message: string
    $.remarks[].reason: '"Duplicate" | "Held" | "Paused" | "ReadOnly" | "Stuck"'
    $.replaced: array
    $.schema_version: '"1.0"'
    $.sessions_created: array
    $.sessions_created[]: object
    $.sessions_created[].alias: '"created"'
    $.sessions_created[].session: '"created_session"'
    $.switched_on: array
    $.unchanged: array
    $.unchanged[]: '"paused_entry" | "unchanged"'
    $.updated: array
    $.updated[]: object
    $.updated[].alias: '"changed"'
    $.updated[].changes: array
    $.updated[].changes[]: object
    $.updated[].changes[].field: '"cron_expression" | "description"'
    $.updated[].changes[].new: string
    $.updated[].changes[].old: null | string
    $.updated[].fields: array
    $.updated[].fields[]: '"cron_expression" | "description"'
    $.warnings: array
    $.warnings[]: string
diff:
  exit_code: 3
  stdout:
    $: object
    $.blob: string
    $.blocked: array
    $.blocked[]: object
    $.blocked[].alias: '"duplicate" | "held_entry" | "stuck_entry"'
    $.blocked[].kind: '"Duplicate" | "Held" | "Stuck"'
    $.blocked[].message: string
    $.create: array
    $.create[]: '"created" | "duplicate" | "new_name"'
    $.drift: array
    $.drift[]: object
    $.drift[].acknowledged: false | true
    $.drift[].alias: '"acknowledged" | "duplicated" | "odd_record" | "old_name" | "orphan" | null'
    $.drift[].firing: 'true'
    $.drift[].id: string
    $.drift[].kind: '"Orphan" | "Unnamed"'
    $.expired: array
    $.expired[]: '"expired"'
    $.fires_per_week: object
    $.fires_per_week.after: number
    $.fires_per_week.before: number
    $.idle: 'null'
    $.left_off: array
    $.left_off[]: object
    $.left_off[].alias: '"held_entry" | "paused_entry"'
    $.left_off[].note: null | string
    $.left_off[].why: array
    $.left_off[].why[]: '"Held" | "Paused"'
    $.origins: array
    $.origins[]: object
    $.origins[].alias: '"duplicate" | "new_name"'
    $.origins[].renamed_from: '"duplicated" | "old_name"'
    $.policies: object
    $.remarks: array
    $.remarks[]: object
    $.remarks[].alias: '"duplicate" | "held_entry" | "odd_record" | "orphan" | "paused_entry" | "stuck_entry" | string'
    $.remarks[].line: null | string
    $.remarks[].message: string
    $.remarks[].reason: '"Duplicate" | "Held" | "Orphan" | "Paused" | "Stuck" | "Unnamed"'
    $.replaced: array
    $.replaced[]: object
    $.replaced[].alias: '"old_name"'
    $.replaced[].by: '"new_name"'
    $.schema_version: '"1.0"'
    $.sessions_to_create: array
    $.sessions_to_create[]: object
    $.sessions_to_create[].alias: '"created"'
    $.sessions_to_create[].session: '"created_session"'
    $.shifted: array
    $.unchanged: array
    $.unchanged[]: '"paused_entry" | "unchanged"'
    $.update: array
    $.update[]: object
    $.update[].alias: '"changed" | "stuck_entry"'
    $.update[].changes: array
    $.update[].changes[]: object
    $.update[].changes[].field: '"cron_expression" | "description" | "end_date"'
    $.update[].changes[].new: null | string
    $.update[].changes[].old: null | string
    $.update[].fields: array
    $.update[].fields[]: '"cron_expression" | "description" | "end_date"'
    $.warnings: array
    $.warnings[]: string
diff bad target:
  exit_code: 1
  stderr:
    $: object
    $.code: '"SCHEDULE_TARGET_INVALID"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
diff directory:
  exit_code: 1
  stderr:
    $: object
    $.code: '"BLOB_NOT_ACCESSIBLE"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
  stdout:
    $: object
    $.schema_version: '"1.0"'
    $.sets: array
    $.sets[]: object
    $.sets[].blob: string
    $.sets[].blocked: array
    $.sets[].blocked[]: object
    $.sets[].blocked[].alias: '"duplicate" | "held_entry" | "stuck_entry"'
    $.sets[].blocked[].kind: '"Duplicate" | "Held" | "Stuck"'
    $.sets[].blocked[].message: string
    $.sets[].code: '"BLOB_NOT_ACCESSIBLE"'
    $.sets[].create: array
    $.sets[].create[]: '"created" | "duplicate" | "new_name"'
    $.sets[].drift: array
    $.sets[].drift[]: object
    $.sets[].drift[].acknowledged: false | true
    $.sets[].drift[].alias: '"acknowledged" | "duplicated" | "odd_record" | "old_name" | "orphan" | null'
    $.sets[].drift[].firing: 'true'
    $.sets[].drift[].id: string
    $.sets[].drift[].kind: '"Orphan" | "Unnamed"'
    $.sets[].error: string
    $.sets[].expired: array
    $.sets[].expired[]: '"expired"'
    $.sets[].file: string
    $.sets[].fires_per_week: object
    $.sets[].fires_per_week.after: number
    $.sets[].fires_per_week.before: number
    $.sets[].idle: 'null'
    $.sets[].left_off: array
    $.sets[].left_off[]: object
    $.sets[].left_off[].alias: '"held_entry" | "paused_entry"'
    $.sets[].left_off[].note: null | string
    $.sets[].left_off[].why: array
    $.sets[].left_off[].why[]: '"Held" | "Paused"'
    $.sets[].name: '"ops" | "unreadable"'
    $.sets[].namespace: 'null'
    $.sets[].origins: array
    $.sets[].origins[]: object
    $.sets[].origins[].alias: '"duplicate" | "new_name"'
    $.sets[].origins[].renamed_from: '"duplicated" | "old_name"'
    $.sets[].policies: object
    $.sets[].remarks: array
    $.sets[].remarks[]: object
    $.sets[].remarks[].alias: '"duplicate" | "held_entry" | "odd_record" | "orphan" | "paused_entry" | "stuck_entry" | null | string'
    $.sets[].remarks[].line: null | string
    $.sets[].remarks[].message: string
    $.sets[].remarks[].reason: '"BLOB_NOT_ACCESSIBLE" | "Duplicate" | "Held" | "Orphan" | "Paused" | "Stuck" | "Unnamed"'
    $.sets[].replaced: array
    $.sets[].replaced[]: object
    $.sets[].replaced[].alias: '"old_name"'
    $.sets[].replaced[].by: '"new_name"'
    $.sets[].sessions_to_create: array
    $.sets[].sessions_to_create[]: object
    $.sets[].sessions_to_create[].alias: '"created"'
    $.sets[].sessions_to_create[].session: '"created_session"'
    $.sets[].shifted: array
    $.sets[].unchanged: array
    $.sets[].unchanged[]: '"paused_entry" | "unchanged"'
    $.sets[].update: array
    $.sets[].update[]: object
    $.sets[].update[].alias: '"changed" | "stuck_entry"'
    $.sets[].update[].changes: array
    $.sets[].update[].changes[]: object
    $.sets[].update[].changes[].field: '"cron_expression" | "description" | "end_date"'
    $.sets[].update[].changes[].new: null | string
    $.sets[].update[].changes[].old: null | string
    $.sets[].update[].fields: array
    $.sets[].update[].fields[]: '"cron_expression" | "description" | "end_date"'
    $.sets[].warnings: array
    $.sets[].warnings[]: string
init blob:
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
    $.document.spec.acknowledgedOrphans: array
    $.document.spec.acknowledgedOrphans[]: string
    $.document.spec.blob: string
    $.document.spec.defaults: object
    $.document.spec.defaults.target: object
    $.document.spec.defaults.target.blob: string
    $.document.spec.defaults.target.session: '"runs"'
    $.document.spec.defaults.target.workflow: '"send_invoices"'
    $.document.spec.defaults.timezone: '"UTC"'
    $.document.spec.mode: '"Observe"'
    $.document.spec.revision: '"default"'
    $.document.spec.schedules: array
    $.document.spec.schedules[]: object
    $.document.spec.schedules[].alias: '"acknowledged" | "changed" | "duplicated" | "held_entry" | "old_name" | "orphan" | "paused_entry" | "stuck_entry" | "unchanged"'
    $.document.spec.schedules[].cron_expression: string
    $.document.spec.schedules[].enabled: 'false'
    $.document.spec.schedules[].end_date: string
    $.document.spec.schedules[].target: object
    $.document.spec.schedules[].target.input_data: array
    $.document.spec.schedules[].target.input_data[]: object
    $.document.spec.schedules[].target.input_data[].alias: '"job"'
    $.document.spec.schedules[].target.input_data[].value: '"acknowledged" | "changed" | "duplicated" | "held_entry" | "old_name" | "orphan" | "paused_entry" | "stuck_entry" | "unchanged"'
    $.schema_version: '"1.0"'
    $.unmanageable: array
    $.unmanageable[]: string
    $.warnings: array
    $.warnings[]: string
ls blob:
  exit_code: 0
  stdout:
    $: object
    $.deferred: array
    $.drift: array
    $.schedules: array
    $.schedules[]: object
    $.schedules[].alias: '"acknowledged" | "changed" | "duplicated" | "held_entry" | "odd_record" | "old_name" | "orphan" | "paused_entry" | "stuck_entry" | "unchanged" | null'
    $.schedules[].cron_expression: null | string
    $.schedules[].description: string
    $.schedules[].enabled: false | true
    $.schedules[].id: string
    $.schedules[].in_manifest: 'false'
    $.schedules[].input_data: array
    $.schedules[].input_data[]: object
    $.schedules[].input_data[].alias: '"job"'
    $.schedules[].input_data[].value: '"unnamed"'
    $.schedules[].invocation_time: 'null'
    $.schedules[].paused: null | object
    $.schedules[].paused.by: '"admin"'
    $.schedules[].paused.reason: string
    $.schedules[].paused.until: 'null'
    $.schedules[].repeat: '"recurring_cron" | null'
    $.schedules[].state: '"active"'
    $.schedules[].target: null | object
    $.schedules[].target.blob: '"billing"'
    $.schedules[].target.org: string
    $.schedules[].target.revision: '"default"'
    $.schedules[].target.session: '"runs"'
    $.schedules[].timezone: '"UTC" | null'
    $.schedules[].unreadable: null | string
    $.schedules[].workflow: null | object
    $.schedules[].workflow.definition: '"send_invoices"'
    $.schema_version: '"1.0"'
ls file:
  exit_code: 0
  stdout:
    $: object
    $.deferred: array
    $.drift: array
    $.drift[]: object
    $.drift[].acknowledged: false | true
    $.drift[].alias: '"acknowledged" | "duplicated" | "odd_record" | "old_name" | "orphan" | null'
    $.drift[].firing: 'true'
    $.drift[].id: string
    $.drift[].kind: '"Orphan" | "Unnamed"'
    $.schedules: array
    $.schedules[]: object
    $.schedules[].alias: '"acknowledged" | "changed" | "duplicated" | "held_entry" | "odd_record" | "old_name" | "orphan" | "paused_entry" | "stuck_entry" | "unchanged" | null'
    $.schedules[].cron_expression: null | string
    $.schedules[].description: string
    $.schedules[].enabled: false | true
    $.schedules[].id: string
    $.schedules[].in_manifest: false | true
    $.schedules[].input_data: array
    $.schedules[].input_data[]: object
    $.schedules[].input_data[].alias: '"job"'
    $.schedules[].input_data[].value: '"unnamed"'
    $.schedules[].invocation_time: 'null'
    $.schedules[].paused: null | object
    $.schedules[].paused.by: '"admin"'
    $.schedules[].paused.reason: string
    $.schedules[].paused.until: 'null'
    $.schedules[].repeat: '"recurring_cron" | null'
    $.schedules[].state: '"active"'
    $.schedules[].target: null | object
    $.schedules[].target.blob: '"billing"'
    $.schedules[].target.org: string
    $.schedules[].target.revision: '"default"'
    $.schedules[].target.session: '"runs"'
    $.schedules[].timezone: '"UTC" | null'
    $.schedules[].unreadable: null | string
    $.schedules[].workflow: null | object
    $.schedules[].workflow.definition: '"send_invoices"'
    $.schema_version: '"1.0"'
prune:
  exit_code: 0
  stdout:
    $: object
    $.backup: string
    $.blob: string
    $.deleted: array
    $.deleted[]: object
    $.deleted[].alias: '"orphan"'
    $.deleted[].firing: 'true'
    $.deleted[].id: string
    $.fingerprint: string
    $.not_restorable: array
    $.not_restorable[]: string
    $.schedules: array
    $.schedules[]: object
    $.schedules[].alias: '"orphan"'
    $.schedules[].firing: 'true'
    $.schedules[].id: string
    $.schema_version: '"1.0"'
prune unconfirmed:
  exit_code: 1
  stderr:
    $: object
    $.code: '"PRUNE_NOT_CONFIRMED"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
  stdout:
    $: object
    $.backup: 'null'
    $.blob: string
    $.deleted: array
    $.fingerprint: string
    $.schedules: array
    $.schedules[]: object
    $.schedules[].alias: '"duplicated" | "odd_record" | "old_name" | "orphan" | null'
    $.schedules[].firing: false | true
    $.schedules[].id: string
    $.schema_version: '"1.0"'
prune wrong fingerprint:
  exit_code: 1
  stderr:
    $: object
    $.code: '"PRUNE_CHANGED"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
  stdout:
    $: object
    $.backup: 'null'
    $.blob: string
    $.deleted: array
    $.fingerprint: string
    $.schedules: array
    $.schedules[]: object
    $.schedules[].alias: '"duplicated" | "odd_record" | "old_name" | "orphan" | null'
    $.schedules[].firing: false | true
    $.schedules[].id: string
    $.schema_version: '"1.0"'
pull:
  exit_code: 0
  stdout:
    $: object
    $.added: array
    $.added[]: '"duplicated" | "orphan"'
    $.blob: string
    $.changed: array
    $.changed[]: '"changed" | "stuck_entry" | "unchanged"'
    $.enabled_changed: object
    $.enabled_changed.unchanged: 'false'
    $.path: string
    $.removed: array
    $.removed[]: '"duplicate"'
    $.rewritten: 'true'
    $.schedules: array
    $.schedules[]: '"changed" | "created" | "duplicated" | "held_entry" | "new_name" | "orphan" | "paused_entry" | "stuck_entry" | "unchanged"'
    $.schema_version: '"1.0"'
    $.unmanageable: array
    $.unmanageable[]: string
    $.warnings: array
    $.warnings[]: string
pull would lose entries:
  exit_code: 1
  stderr:
    $: object
    $.code: '"PULL_WOULD_LOSE"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
why:
  exit_code: 0
  stdout:
    $: object
    $.schedules: array
    $.schedules[]: object
    $.schedules[].alias: '"changed" | "created" | "duplicate" | "expired" | "held_entry" | "new_name" | "paused_entry" | "stuck_entry" | "unchanged"'
    $.schedules[].last: null | string
    $.schedules[].last_event: 'null'
    $.schedules[].last_url: 'null'
    $.schedules[].next: null | string
    $.schedules[].next_local: null | string
    $.schedules[].obstacles: array
    $.schedules[].obstacles[]: object
    $.schedules[].obstacles[].advice: null | string
    $.schedules[].obstacles[].command: null | string
    $.schedules[].obstacles[].fix: null | string
    $.schedules[].obstacles[].message: string
    $.schedules[].obstacles[].reason: '"Changed" | "Duplicate" | "Expired" | "Held" | "Missing" | "Paused" | "Stuck"'
    $.schedules[].policies: object
    $.schedules[].runs: 'null'
    $.schedules[].timing: string
    $.schedules[].verdict: string
    $.schedules[].will_fire: false | true
    $.schema_version: '"1.0"'
    $.set_obstacles: array
    $.set_obstacles[]: object
    $.set_obstacles[].advice: string
    $.set_obstacles[].command: string
    $.set_obstacles[].fix: string
    $.set_obstacles[].message: string
    $.set_obstacles[].reason: '"Orphan"'
    $.source: '"platform"'
    $.whole_set: 'true'
why unknown alias:
  exit_code: 1
  stderr:
    $: object
    $.code: '"SCHEDULE_NOT_ACCESSIBLE"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
