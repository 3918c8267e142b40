import pytest

from hooklane.director.definition.model import Resources
from hooklane.director.engine import admission, atomic, attempts
from tests.director.simulator import simulate


def test_under_faults_no_mutex_is_held_twice_no_machine_overcommitted_and_no_run_stuck():
    seen = simulate(range(30))
    for happening in ("torn checkpoints", "steps killed", "leases run out", "rollback steps"):
        assert seen[happening]


@pytest.mark.parametrize(
    ("owner", "name", "broken", "rule"),
    [
        (attempts, "LEASE_SHARE", 5, "mutex is held twice|runs twice at once|overcommitted"),
        (Resources, "__sub__", lambda self, _: self, "overcommitted"),
        (admission.Admission, "add", lambda *_: None, "stuck"),
        (atomic.AtomicRows, "seal", lambda _: None, None),
    ],
)
def test_the_simulator_notices_a_broken_engine(monkeypatch, owner, name, broken, rule):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(AssertionError, match=rule):
        simulate(range(200))
