"""The fixtures that the controller tests share."""

import pytest

from support.clock import FakeClock


@pytest.fixture
def clock(operator):
    return FakeClock(operator)
