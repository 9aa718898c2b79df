# Two planned pauses of billing-ops.yaml's set. They add up, and each applies only at its own times.
apiVersion: scheduleset.dev/v1alpha1
kind: SchedulePause
metadata:
  name: ledger-maintenance
spec:
  set: billing-ops
  aliases: [ledger_sync]
  reason: the ledger's weekly maintenance
  window: {cron: "0 2 * * SUN", duration: 2h, timezone: Europe/Berlin}
---
apiVersion: scheduleset.dev/v1alpha1
kind: SchedulePause
metadata:
  name: bank-holidays
spec:
  set: billing-ops
  aliases: [nightly_invoices]
  reason: the bank is closed
  dates: {timezone: Europe/Berlin, holidays: DE-BY, days: ["2031-12-24", "2031-12-31"]}
  # One run when the pause ends, in place of those that were skipped.
  catchUp: true
