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
    $.fires[].alias: '"healthy" | "held_entry" | "orphan" | "paused_entry" | string'
    $.fires[].namespace: string
    $.fires[].orphan: false | true
    $.fires[].reason: null | string
    $.fires[].set: '"ops"'
    $.fires[].shifted_from: 'null'
    $.fires[].skipped: false | true
    $.fires[].time: string
    $.policies: array
    $.schema_version: '"1.0"'
    $.warnings: array
catch-up:
  exit_code: 0
  stdout:
    $: object
    $.schedules: array
    $.schedules[]: object
    $.schedules[].alias: '"is_skipped"'
    $.schedules[].due: string
    $.schedules[].execution_id: string
    $.schedules[].phase: '"Running"'
    $.schedules[].run: string
    $.schedules[].session_id: string
    $.schedules[].url: string
    $.schedules[].verdict: '"skipped"'
    $.schema_version: '"1.0"'
    $.started: array
    $.started[]: '"is_skipped"'
catch-up list:
  exit_code: 0
  stdout:
    $: object
    $.schedules: array
    $.schedules[]: object
    $.schedules[].alias: '"is_missed" | "is_skipped"'
    $.schedules[].due: string
    $.schedules[].execution_id: 'null'
    $.schedules[].phase: 'null'
    $.schedules[].run: 'null'
    $.schedules[].session_id: 'null'
    $.schedules[].url: 'null'
    $.schedules[].verdict: '"missed" | "skipped"'
    $.schema_version: '"1.0"'
    $.started: array
diff:
  exit_code: 0
  stdout:
    $: object
    $.blob: string
    $.blocked: array
    $.blocked[]: object
    $.blocked[].alias: '"held_entry"'
    $.blocked[].kind: '"Held"'
    $.blocked[].message: string
    $.create: array
    $.drift: array
    $.drift[]: object
    $.drift[].acknowledged: 'false'
    $.drift[].alias: '"orphan" | null'
    $.drift[].firing: 'true'
    $.drift[].id: string
    $.drift[].kind: '"Orphan" | "Unnamed"'
    $.expired: array
    $.fires_per_week: object
    $.fires_per_week.after: number
    $.fires_per_week.before: number
    $.idle: 'null'
    $.left_off: array
    $.left_off[]: object
    $.left_off[].alias: '"healthy" | "held_entry" | "is_skipped" | "paused_entry"'
    $.left_off[].note: null | string
    $.left_off[].why: array
    $.left_off[].why[]: '"Expired" | "Held" | "Paused"'
    $.origins: array
    $.policies: object
    $.remarks: array
    $.remarks[]: object
    $.remarks[].alias: '"healthy" | "held_entry" | "is_skipped" | "orphan" | "paused_entry" | string'
    $.remarks[].line: null | string
    $.remarks[].message: string
    $.remarks[].reason: '"Held" | "Orphan" | "Paused" | "Unnamed"'
    $.replaced: array
    $.schema_version: '"1.0"'
    $.sessions_to_create: array
    $.shifted: array
    $.unchanged: array
    $.unchanged[]: '"completes" | "fails_run" | "healthy" | "is_missed" | "is_skipped" | "paused_entry"'
    $.update: array
    $.warnings: array
    $.warnings[]: string
history:
  exit_code: 0
  stdout:
    $: object
    $.fires: array
    $.fires[]: object
    $.fires[].alias: '"completes" | "fails_run" | "is_missed" | "is_skipped" | "paused_entry"'
    $.fires[].attempt: number
    $.fires[].by_hand: null | object
    $.fires[].by_hand.by: '"admin"'
    $.fires[].by_hand.phase: '"Completed" | "Refused" | "Running"'
    $.fires[].by_hand.reason: null | string
    $.fires[].by_hand.run: string
    $.fires[].cause: null | string
    $.fires[].created_at: string
    $.fires[].due: null | string
    $.fires[].duration_seconds: null | number
    $.fires[].execution_id: null | string
    $.fires[].id: null | string
    $.fires[].result: null | object
    $.fires[].result.execution: object
    $.fires[].result.execution.id: string
    $.fires[].result.execution.status: '"running"'
    $.fires[].status: '"success" | null'
    $.fires[].trigger: '"catch_up" | "manual" | "schedule"'
    $.fires[].url: null | string
    $.fires[].verdict: '"completed" | "failed" | "missed" | "refused" | "running" | "skipped"'
    $.schema_version: '"1.0"'
ls:
  exit_code: 0
  stdout:
    $: object
    $.deferred: array
    $.drift: array
    $.drift[]: object
    $.drift[].acknowledged: 'false'
    $.drift[].alias: '"orphan" | null'
    $.drift[].firing: 'true'
    $.drift[].id: string
    $.drift[].kind: '"Orphan" | "Unnamed"'
    $.schedules: array
    $.schedules[]: object
    $.schedules[].alias: '"completes" | "fails_run" | "healthy" | "held_entry" | "is_missed" | "is_skipped" | "orphan" | "paused_entry" | null'
    $.schedules[].cron_expression: null | string
    $.schedules[].description: string
    $.schedules[].enabled: false | true
    $.schedules[].id: string
    $.schedules[].in_manifest: false | true
    $.schedules[].input_data: array
    $.schedules[].input_data[]: object
    $.schedules[].input_data[].alias: '"job"'
    $.schedules[].input_data[].value: '"unnamed"'
    $.schedules[].invocation_time: null | string
    $.schedules[].paused: null | object
    $.schedules[].paused.by: '"admin"'
    $.schedules[].paused.reason: null | string
    $.schedules[].paused.until: null | string
    $.schedules[].repeat: '"one_time" | "recurring_cron"'
    $.schedules[].state: '"active" | "completed"'
    $.schedules[].target: object
    $.schedules[].target.blob: '"billing"'
    $.schedules[].target.org: string
    $.schedules[].target.revision: '"default"'
    $.schedules[].target.session: '"runs"'
    $.schedules[].timezone: '"UTC"'
    $.schedules[].unreadable: 'null'
    $.schedules[].workflow: object
    $.schedules[].workflow.definition: '"send_invoices" | "sync_ledger"'
    $.schema_version: '"1.0"'
pause:
  exit_code: 0
  stdout:
    $: object
    $.failed: object
    $.name: string
    $.namespace: string
    $.paused: array
    $.paused[]: string
    $.schema_version: '"1.0"'
    $.still_firing: array
    $.until: 'null'
pause again:
  exit_code: 0
  stdout:
    $: object
    $.failed: object
    $.name: string
    $.namespace: string
    $.paused: array
    $.paused[]: string
    $.schema_version: '"1.0"'
    $.still_firing: array
    $.until: 'null'
pause all:
  exit_code: 0
  stdout:
    $: object
    $.failed: object
    $.name: string
    $.namespace: string
    $.paused: array
    $.paused[]: string
    $.schema_version: '"1.0"'
    $.still_firing: array
    $.still_firing[]: string
    $.until: 'null'
pause all with suspended set:
  exit_code: 1
  stderr:
    $: object
    $.code: '"PAUSE_NOT_IN_EFFECT"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
  stdout:
    $: object
    $.failed: object
    $.failed.test-org/second: string
    $.name: string
    $.namespace: string
    $.paused: array
    $.paused[]: string
    $.schema_version: '"1.0"'
    $.still_firing: array
    $.still_firing[]: string
    $.until: 'null'
pause with end:
  exit_code: 0
  stdout:
    $: object
    $.failed: object
    $.name: string
    $.namespace: string
    $.paused: array
    $.paused[]: string
    $.schema_version: '"1.0"'
    $.still_firing: array
    $.until: string
pauses:
  exit_code: 0
  stdout:
    $: object
    $.pauses: array
    $.pauses[]: object
    $.pauses[].aliases: array
    $.pauses[].aliases[]: '"healthy" | "held_entry" | "is_skipped" | "paused_entry"'
    $.pauses[].by: '"admin"'
    $.pauses[].catch_up: false | true
    $.pauses[].covers: string
    $.pauses[].exclude_aliases: array
    $.pauses[].from: string
    $.pauses[].in_effect: null | true
    $.pauses[].name: string
    $.pauses[].namespace: string
    $.pauses[].origin: '"cli"'
    $.pauses[].phase: '"Active" | "Ended"'
    $.pauses[].problem: 'null'
    $.pauses[].reason: null | string
    $.pauses[].resumed_by: '"admin" | null'
    $.pauses[].set: '"ops"'
    $.pauses[].until: null | string
    $.schema_version: '"1.0"'
preview:
  exit_code: 0
  stdout:
    $: object
    $.remarks: array
    $.schedules: array
    $.schedules[]: object
    $.schedules[].alias: '"bad_target" | "completes" | "duplicate" | "fails_run" | "healthy" | "held_entry" | "is_missed" | "is_skipped" | "paused_entry"'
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
    $.schedules[].skipped[]: object
    $.schedules[].skipped[].pause: string
    $.schedules[].skipped[].reason: 'null'
    $.schedules[].skipped[].time: string
    $.schedules[].timezone: '"UTC"'
    $.schedules[].warnings: array
    $.schedules[].words: string
    $.schema_version: '"1.0"'
reconcile:
  exit_code: 0
  stdout:
    $: object
    $.name: '"second"'
    $.namespace: string
    $.schema_version: '"1.0"'
    $.status: object
    $.status.conditions: array
    $.status.conditions[]: object
    $.status.conditions[].lastTransitionTime: string
    $.status.conditions[].message: string
    $.status.conditions[].observedGeneration: number
    $.status.conditions[].reason: '"NoDrift" | "NoFailedFires" | "NoFailedRuns" | "Reconciled"'
    $.status.conditions[].status: '"False" | "True"'
    $.status.conditions[].type: '"Drifted" | "Firing" | "Ready" | "Succeeding"'
    $.status.counts: object
    $.status.counts.declared: number
    $.status.counts.drift: number
    $.status.counts.firingOrphans: number
    $.status.counts.inSync: number
    $.status.counts.problems: number
    $.status.inSync: string
    $.status.lastHandledReconcileAt: string
    $.status.nextFire: object
    $.status.nextFire.alias: '"second"'
    $.status.nextFire.time: string
    $.status.observedGeneration: number
    $.status.ownsRevision: 'true'
    $.status.revisionId: string
    $.status.tracking: object
reconcile not ready:
  exit_code: 1
  stderr:
    $: object
    $.code: '"SET_NOT_READY"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
  stdout:
    $: object
    $.name: '"ops"'
    $.namespace: string
    $.schema_version: '"1.0"'
    $.status: object
    $.status.conditions: array
    $.status.conditions[]: object
    $.status.conditions[].lastTransitionTime: string
    $.status.conditions[].message: string
    $.status.conditions[].observedGeneration: number
    $.status.conditions[].reason: '"Duplicate" | "FireMissed" | "RunFailed" | "WorkflowNotFound"'
    $.status.conditions[].status: '"False" | "True"'
    $.status.conditions[].type: '"Drifted" | "Firing" | "Ready" | "Stalled" | "Succeeding"'
    $.status.counts: object
    $.status.counts.declared: number
    $.status.counts.drift: number
    $.status.counts.driftByKind: object
    $.status.counts.driftByKind.Duplicate: number
    $.status.counts.driftByKind.Held: number
    $.status.counts.driftByKind.Missing: number
    $.status.counts.driftByKind.Orphan: number
    $.status.counts.driftByKind.Unnamed: number
    $.status.counts.firingOrphans: number
    $.status.counts.inSync: number
    $.status.counts.problems: number
    $.status.drift: array
    $.status.drift[]: object
    $.status.drift[].alias: '"bad_target" | "duplicate" | "held_entry" | "orphan"'
    $.status.drift[].changes: array
    $.status.drift[].changes[]: string
    $.status.drift[].fields: array
    $.status.drift[].fields[]: '"enabled"'
    $.status.drift[].firing: false | true
    $.status.drift[].id: string
    $.status.drift[].kind: '"Duplicate" | "Held" | "Missing" | "Orphan" | "Unnamed"'
    $.status.drift[].message: string
    $.status.drift[].since: string
    $.status.drift[].timing: object
    $.status.drift[].timing.cron: string
    $.status.drift[].timing.timezone: '"UTC"'
    $.status.drift[].timing.workflow: '"sync_ledger"'
    $.status.drift[].twin: '"orphan"'
    $.status.inSync: string
    $.status.lastHandledReconcileAt: string
    $.status.observedGeneration: number
    $.status.ownsRevision: 'true'
    $.status.pauses: array
    $.status.pauses[]: object
    $.status.pauses[].alias: '"healthy" | "is_skipped" | "paused_entry"'
    $.status.pauses[].at: string
    $.status.pauses[].by: '"admin"'
    $.status.pauses[].inEffect: 'true'
    $.status.pauses[].reason: string
    $.status.pauses[].scope: '"Schedule"'
    $.status.pauses[].source: string
    $.status.pauses[].until: string
    $.status.problems: array
    $.status.problems[]: object
    $.status.problems[].alias: '"bad_target" | "fails_run" | "is_missed" | "is_skipped"'
    $.status.problems[].message: string
    $.status.problems[].reason: '"FireMissed" | "RunFailed" | "Skipped" | "WorkflowNotFound"'
    $.status.revisionId: string
    $.status.switchedOff: array
    $.status.switchedOff[]: '"healthy" | "is_skipped" | "paused_entry"'
    $.status.tracking: object
reconcile suspended:
  exit_code: 1
  stderr:
    $: object
    $.code: '"SET_SUSPENDED"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
resume:
  exit_code: 0
  stdout:
    $: object
    $.ended: array
    $.ended[]: string
    $.failed: object
    $.lifted: 'true'
    $.schema_version: '"1.0"'
    $.skipped: array
    $.skipped[]: object
    $.skipped[].alias: '"is_skipped"'
    $.skipped[].due: string
    $.skipped[].namespace: string
    $.skipped[].set: '"ops"'
    $.still_off: array
    $.still_off[]: object
    $.still_off[].advice: string
    $.still_off[].alias: '"healthy" | "held_entry" | "is_skipped" | "paused_entry"'
    $.still_off[].command: null | string
    $.still_off[].fix: string
    $.still_off[].message: string
    $.still_off[].namespace: string
    $.still_off[].reason: '"Expired" | "Held" | "Paused"'
    $.still_off[].set: '"ops"'
    $.still_paused: object
    $.still_paused.test-org/ops: array
    $.still_paused.test-org/ops[]: string
resume all:
  exit_code: 0
  stdout:
    $: object
    $.ended: array
    $.ended[]: string
    $.failed: object
    $.lifted: 'true'
    $.schema_version: '"1.0"'
    $.skipped: array
    $.skipped[]: object
    $.skipped[].alias: '"is_skipped"'
    $.skipped[].due: string
    $.skipped[].namespace: string
    $.skipped[].set: '"ops"'
    $.still_off: array
    $.still_off[]: object
    $.still_off[].advice: string
    $.still_off[].alias: '"healthy" | "is_skipped" | "paused_entry"'
    $.still_off[].command: null | string
    $.still_off[].fix: string
    $.still_off[].message: string
    $.still_off[].namespace: string
    $.still_off[].reason: '"Expired" | "Paused"'
    $.still_off[].set: '"ops"'
    $.still_paused: object
    $.still_paused.test-org/ops: array
    $.still_paused.test-org/ops[]: string
resume ambiguous:
  exit_code: 1
  stderr:
    $: object
    $.code: '"PAUSE_NAME_NEEDED"'
    $.error: string
    $.hint: string
    $.names: array
    $.names[]: string
    $.schema_version: '"1.0"'
resume held:
  exit_code: 0
  stdout:
    $: object
    $.ended: array
    $.ended[]: string
    $.failed: object
    $.lifted: 'true'
    $.schema_version: '"1.0"'
    $.skipped: array
    $.still_off: array
    $.still_off[]: object
    $.still_off[].advice: string
    $.still_off[].alias: '"healthy" | "is_skipped" | "paused_entry"'
    $.still_off[].command: null | string
    $.still_off[].fix: string
    $.still_off[].message: string
    $.still_off[].namespace: string
    $.still_off[].reason: '"Expired" | "Paused"'
    $.still_off[].set: '"ops"'
    $.still_paused: object
    $.still_paused.test-org/ops: array
    $.still_paused.test-org/ops[]: string
resume missing pause:
  exit_code: 1
  stderr:
    $: object
    $.code: '"PAUSE_NOT_FOUND"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
run-now:
  exit_code: 0
  stdout:
    $: object
    $.alias: '"completes"'
    $.execution_id: string
    $.phase: '"Completed"'
    $.run: string
    $.schema_version: '"1.0"'
    $.session_id: string
    $.url: string
run-now paused:
  exit_code: 1
  stderr:
    $: object
    $.code: '"RUN_REFUSED"'
    $.error: string
    $.execution_id: 'null'
    $.hint: string
    $.reason: '"Paused"'
    $.run: string
    $.schema_version: '"1.0"'
    $.url: 'null'
status:
  exit_code: 0
  stdout:
    $: object
    $.attention: array
    $.attention[]: object
    $.attention[].advice: null | string
    $.attention[].alias: '"bad_target" | "duplicate" | "fails_run" | "held_entry" | "is_missed" | "is_skipped" | null'
    $.attention[].command: null | string
    $.attention[].fix: null | string
    $.attention[].message: string
    $.attention[].namespace: string
    $.attention[].reason: '"Duplicate" | "FireMissed" | "Held" | "Missing" | "Orphan" | "RunFailed" | "Skipped" | "WorkflowNotFound"'
    $.attention[].set: '"ops"'
    $.attention[].severity: '"failing" | "needs_a_person" | "notice"'
    $.operators: array
    $.operators[]: object
    $.operators[].age_seconds: number
    $.operators[].alive: 'true'
    $.operators[].leader: string
    $.operators[].lease: '"scheduleset"'
    $.operators[].namespaces: array
    $.paused_all: 'null'
    $.schema_version: '"1.0"'
    $.sets: array
    $.sets[]: object
    $.sets[].drift: number
    $.sets[].firing: '"False"'
    $.sets[].in_sync: string
    $.sets[].mode: '"Enforce"'
    $.sets[].name: '"ops"'
    $.sets[].namespace: string
    $.sets[].next_fire: 'null'
    $.sets[].pauses: array
    $.sets[].pauses[]: object
    $.sets[].pauses[].alias: '"healthy" | "is_skipped" | "paused_entry"'
    $.sets[].pauses[].at: string
    $.sets[].pauses[].by: '"admin"'
    $.sets[].pauses[].in_effect: 'true'
    $.sets[].pauses[].reason: string
    $.sets[].pauses[].scope: '"Schedule"'
    $.sets[].pauses[].source: string
    $.sets[].pauses[].until: string
    $.sets[].ready: '"False"'
    $.sets[].reason: '"WorkflowNotFound"'
    $.sets[].succeeding: '"False"'
    $.sets[].suspended: 'false'
status with global pause:
  exit_code: 0
  stdout:
    $: object
    $.attention: array
    $.attention[]: object
    $.attention[].advice: string
    $.attention[].alias: '"fails_run" | "is_missed" | "is_skipped" | null'
    $.attention[].command: null | string
    $.attention[].fix: string
    $.attention[].message: string
    $.attention[].namespace: string
    $.attention[].reason: '"FireMissed" | "Orphan" | "PauseNotInEffect" | "RunFailed" | "Skipped" | "Suspended"'
    $.attention[].set: '"ops" | "second"'
    $.attention[].severity: '"failing" | "needs_a_person" | "notice" | "unknown"'
    $.operators: array
    $.operators[]: object
    $.operators[].age_seconds: number
    $.operators[].alive: 'true'
    $.operators[].leader: string
    $.operators[].lease: '"scheduleset"'
    $.operators[].namespaces: array
    $.paused_all: object
    $.paused_all.at: string
    $.paused_all.by: '"admin"'
    $.paused_all.reason: string
    $.schema_version: '"1.0"'
    $.sets: array
    $.sets[]: object
    $.sets[].drift: number
    $.sets[].firing: '"False" | "Unknown"'
    $.sets[].in_sync: string
    $.sets[].mode: '"Enforce"'
    $.sets[].name: '"ops" | "second"'
    $.sets[].namespace: string
    $.sets[].next_fire: 'null'
    $.sets[].pauses: array
    $.sets[].pauses[]: object
    $.sets[].pauses[].alias: '"healthy" | "paused_entry"'
    $.sets[].pauses[].at: string
    $.sets[].pauses[].by: '"admin"'
    $.sets[].pauses[].in_effect: false | true
    $.sets[].pauses[].reason: string
    $.sets[].pauses[].scope: '"All" | "Schedule"'
    $.sets[].pauses[].source: string
    $.sets[].ready: '"True" | "Unknown"'
    $.sets[].reason: '"Reconciled" | "Suspended"'
    $.sets[].succeeding: '"False" | "Unknown"'
    $.sets[].suspended: false | true
why:
  exit_code: 0
  stdout:
    $: object
    $.schedules: array
    $.schedules[]: object
    $.schedules[].alias: '"bad_target" | "completes" | "duplicate" | "fails_run" | "healthy" | "held_entry" | "is_missed" | "is_skipped" | "paused_entry"'
    $.schedules[].last: null | string
    $.schedules[].last_event: null | string
    $.schedules[].last_url: null | string
    $.schedules[].next: 'null'
    $.schedules[].next_local: 'null'
    $.schedules[].obstacles: array
    $.schedules[].obstacles[]: object
    $.schedules[].obstacles[].advice: null | string
    $.schedules[].obstacles[].command: null | string
    $.schedules[].obstacles[].fix: null | string
    $.schedules[].obstacles[].message: string
    $.schedules[].obstacles[].reason: '"Duplicate" | "Expired" | "FireMissed" | "Held" | "Missing" | "Paused" | "RunFailed" | "Skipped" | "WorkflowNotFound"'
    $.schedules[].policies: object
    $.schedules[].runs: 'null'
    $.schedules[].timing: string
    $.schedules[].verdict: string
    $.schedules[].will_fire: 'false'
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
why missing set:
  exit_code: 1
  stderr:
    $: object
    $.code: '"SET_NOT_FOUND"'
    $.error: string
    $.hint: string
    $.schema_version: '"1.0"'
why without key:
  exit_code: 0
  stdout:
    $: object
    $.schedules: array
    $.schedules[]: object
    $.schedules[].alias: '"bad_target" | "completes" | "duplicate" | "fails_run" | "healthy" | "held_entry" | "is_missed" | "is_skipped" | "paused_entry"'
    $.schedules[].last: null | string
    $.schedules[].last_event: 'null'
    $.schedules[].last_url: 'null'
    $.schedules[].next: 'null'
    $.schedules[].next_local: 'null'
    $.schedules[].obstacles: array
    $.schedules[].obstacles[]: object
    $.schedules[].obstacles[].advice: null | string
    $.schedules[].obstacles[].command: null | string
    $.schedules[].obstacles[].fix: null | string
    $.schedules[].obstacles[].message: string
    $.schedules[].obstacles[].reason: '"Duplicate" | "Expired" | "FireMissed" | "Held" | "Missing" | "Paused" | "RunFailed" | "Skipped" | "WorkflowNotFound"'
    $.schedules[].policies: object
    $.schedules[].runs: 'null'
    $.schedules[].timing: string
    $.schedules[].verdict: string
    $.schedules[].will_fire: 'false'
    $.schema_version: '"1.0"'
    $.set_obstacles: array
    $.set_obstacles[]: object
    $.set_obstacles[].advice: string
    $.set_obstacles[].command: string
    $.set_obstacles[].fix: string
    $.set_obstacles[].message: string
    $.set_obstacles[].reason: '"Orphan"'
    $.source: '"status"'
    $.whole_set: 'true'
