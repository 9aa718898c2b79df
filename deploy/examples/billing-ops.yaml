# Works as it is against `scheduleset sandbox`.
apiVersion: scheduleset.dev/v1alpha1
kind: ScheduleSet
metadata:
  name: billing-ops
spec:
  blob: acme-corp/billing-ops
  schedules:
    - alias: nightly_invoices
      cron_expression: "30 4 * * *"
      timezone: Europe/Berlin
      target: {blob: billing, session: scheduled_runs, workflow: send_invoices}
    - alias: ledger_sync
      cadence: "every:15"
      timezone: UTC
      target:
        blob: billing
        session: scheduled_runs
        workflow: sync_ledger
        input_data:
          - {alias: options, value: {full: false}}
    - alias: month_end_close
      cadence: monthly
      day_of_month: last
      at: "18:30"
      timezone: America/New_York
      target: {blob: billing, session: scheduled_runs, workflow: close_books}
