import os
import signal

import pytest
from hypothesis import HealthCheck, settings

# The tests' networks are tiny, and torch's threads crawl when they share cores with workers.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A background job ignores Ctrl-C, and so would the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The first example may wait for the compiler, so there is no deadline.
settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


@pytest.fixture
def without_charts(monkeypatch):
    """Drawing takes most of a small evaluation's time."""
    monkeypatch.setattr("solitaire_agents.reports.report.as_html", lambda *_: "")
