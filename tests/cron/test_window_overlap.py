"""`may_fire_in_window` never rules out a fire that a window contains."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from scheduleset.cron.expression import parse_cron
from scheduleset.cron.intervals import Interval, IntervalSet, RecurringWindow
from scheduleset.cron.timezones import load_timezone
from scheduleset.cron.window_overlap import may_fire_in_window

TIMEZONES = ("UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe")
# Three of the zones change their clocks in this interval, each on another day.
INTERVAL = Interval(datetime(2031, 3, 5, tzinfo=UTC), datetime(2031, 4, 8, tzinfo=UTC))


def generate_cron(rng):
    return parse_cron(f"{rng.randrange(0, 60, 15)} {rng.randrange(24)}/{rng.choice((6, 23))} * * ? *")


def test_result_is_true_for_every_window_that_contains_a_fire():
    rng, outcomes = random.Random(1), Counter()
    for _ in range(300):
        cron, zone = generate_cron(rng), load_timezone(rng.choice(TIMEZONES))
        duration = timedelta(seconds=rng.choice((30, 900, 5400, 20_000, 90_000)))
        window = RecurringWindow(generate_cron(rng), duration, rng.choice(TIMEZONES))
        fire_times = takewhile(INTERVAL.end.__gt__, cron.iter_fire_times(INTERVAL.start, zone))
        has_covered_fire = any(map(IntervalSet(recurrence=window).contains_time, fire_times))
        outcomes[has_covered_fire, may_fire_in_window(cron, zone, window, INTERVAL)] += 1
    assert outcomes[True, False] == 0
    assert min(outcomes[True, True], outcomes[False, False]) > 5 * outcomes[False, True]
