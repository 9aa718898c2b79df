apiVersion: scheduleset.dev/v1alpha1
kind: SchedulePause
metadata:
  name: holidays
spec:
  set: billing-ops
  aliases: [nightly_invoices]
  reason: no invoices go out on public holidays
  dates: {timezone: Europe/Berlin, holidays: DE-BY}
