/:
- back
- namespace
- q
- tz
/agenda:
- back
- day
- namespace
- q
- span
- tz
/catch-up:
- back
- csrf
- of
- once
- run
- tz
/compose:
- alias
- at
- back
- blob
- cron
- day_of_month
- days
- end_date
- hours
- indentation
- kind
- minutes
- of
- once
- session
- start_date
- timezone
- tz
- workflow
/parts:
- back
- failures
- tz
- v
/pause:
- back
- catch_up
- csrf
- length
- of
- once
- reason
- tz
- until
/pauses:
- back
- namespace
- q
- tz
/report:
- back
- namespace
- owner
- since
- tz
- until
/resume:
- back
- csrf
- of
- once
- pause
- shown
- tz
/run:
- back
- csrf
- force
- of
- once
- reason
- tz
/schedules:
- back
- namespace
- q
- state
- tz
/sets:
- back
- tz
