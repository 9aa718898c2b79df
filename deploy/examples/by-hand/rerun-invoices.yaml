# One run of an entry of billing-ops.yaml, as `scheduleset run-now billing-ops nightly_invoices` would create it.
apiVersion: scheduleset.dev/v1alpha1
kind: ScheduleRun
metadata:
  name: rerun-invoices
spec:
  set: billing-ops
  alias: nightly_invoices
  reason: the ledger is back
  # Put a time within the next hour here. With this one, the run is refused and starts nothing.
  notAfter: "2020-01-01T00:00:00Z"
