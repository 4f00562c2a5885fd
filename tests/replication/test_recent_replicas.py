from tickwire.codec.lanes import Layout
from tickwire.replication.snapshot_receiver import RecentReplicas, Replica


def test_a_replica_that_was_forgotten_is_recent_again_when_a_server_names_its_old_alias():
    recent, (old, other) = RecentReplicas(), (Replica(Layout([]), id, 1) for id in (1, 2))
    recent.note(old, 5)
    recent.note(other, 6)
    recent.forget(old)
    assert (recent.since(0), recent.forgotten_to) == ([other], 5)
    recent.note(old, 2000)
    assert recent.since(0) == [old, other]
