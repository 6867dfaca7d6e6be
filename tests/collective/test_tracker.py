"""Forming a group: ranks, settings, secrets, and those who do not belong or do not come."""

import os
import pickle
import socket
import stat
import sys
import threading
from contextlib import closing

import psutil
import pytest

from hornbeam import collective
from hornbeam._collective import secret
from hornbeam._collective.connections import MOST_BYTES, Connection
from hornbeam._collective.joining import join
from hornbeam._collective.settings import read_settings
from hornbeam.collective import CommunicatorContext
from hornbeam.core import XGBoostError
from hornbeam.tracker import RabitTracker, get_family
from tests.collective.groups import free_port, side_by_side, started


def rank_with(**settings):
    with CommunicatorContext(**settings):
        return collective.get_rank()


def address_of(tracker):
    """What a launcher passes if it knows only a host and a port."""
    return {name: x for name, x in tracker.worker_args().items() if name.startswith("dmlc_")}


@pytest.mark.parametrize("sortby", ["host", "task"])
def test_ranks_follow_the_numbers_in_task_ids(sortby):
    with started(4, sortby=sortby) as tracker:
        ids, args = ["pod-10", "pod-9", "pod-100", "a"], tracker.worker_args()
        assert side_by_side(4, lambda at: rank_with(**args, dmlc_task_id=ids[at])) == [2, 1, 3, 0]
        tracker.wait_for()


def test_settings_come_in_either_case_and_else_from_the_environment(monkeypatch):
    for name, value in {"TRACKER_URI": "host", "TRACKER_PORT": "9091", "TASK_ID": "7"}.items():
        monkeypatch.setenv(f"DMLC_{name}", value)
    settings = read_settings({"DMLC_TASK_ID": 0, "dmlc_timeout": "5", "dmlc_retry": None})
    assert settings == ("host", 9091, None, "0", 5, 3, 0, None)
    with pytest.warns(UserWarning, match="not used: 'dmlc_timout'"):
        read_settings({"dmlc_timout": 5})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"dmlc_tracker_port": None}, "Give both"),
        ({"dmlc_tracker_port": "http"}, "dmlc_tracker_port must be a whole number"),
        ({"dmlc_timeout": "soon"}, "dmlc_timeout must be a number"),
        ({"dmlc_communicator": "federated"}, "does not support dmlc_communicator='federated'"),
        ({"n_workers": 2}, "n_workers is 2 on rank 0, but 1 on the tracker"),
        ({"hornbeam_tracker_secret": "a guess"}, "has another secret"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with started(1) as tracker, pytest.raises(XGBoostError, match=cause):
        rank_with(**tracker.worker_args() | settings)
    assert not collective.is_distributed()


def test_bad_use_of_a_tracker_is_named():
    with pytest.raises(ValueError, match="n_workers must be a whole number from 1"):
        RabitTracker(0, "127.0.0.1")
    with pytest.raises(ValueError, match="sortby must be one of host, task"):
        RabitTracker(1, "127.0.0.1", sortby="rank")
    with pytest.raises(ValueError, match=r"Call start\(\) before"):
        RabitTracker(1, "127.0.0.1").wait_for()
    with started(1) as tracker:
        with pytest.raises(ValueError, match=r"Cannot listen on 127\.0\.0\.1:"):
            RabitTracker(1, "127.0.0.1", tracker.worker_args()["dmlc_tracker_port"])
        with pytest.raises(ValueError, match="Timeout"):
            tracker.wait_for(0.01)
        with pytest.raises(ValueError, match="serves one group, once"):
            tracker.start()
    assert get_family("127.0.0.1") == socket.AF_INET


def listening():
    found = psutil.Process().net_connections()
    return {tuple(each.laddr) for each in found if each.status == psutil.CONN_LISTEN}


def test_only_the_address_given_is_listened_on_and_only_until_all_have_joined():
    before, port = listening(), free_port()
    with started(1, port=port) as tracker:
        assert listening() - before == {("127.0.0.1", port)}
        with CommunicatorContext(**tracker.worker_args()):
            assert listening() <= before


def test_a_worker_that_cannot_listen_on_its_port_fails_the_group():
    with started(1) as tracker, socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(XGBoostError, match=f"Cannot listen on 127.0.0.1:{port}"):
            rank_with(**tracker.worker_args(), dmlc_worker_port=port)
        with pytest.raises(XGBoostError, match="A worker could not join: Cannot listen"):
            tracker.wait_for(60)


# Those who do not come


def test_a_worker_waits_for_a_tracker_that_starts_later(monkeypatch):
    port, has_tried, connect = free_port(), threading.Event(), Connection.to

    def noting(*arguments):
        try:
            return connect(*arguments)
        finally:
            has_tried.set()

    def work(index):
        if index:
            return rank_with(dmlc_tracker_uri="127.0.0.1", dmlc_tracker_port=port)
        has_tried.wait()
        with started(1, port=port) as tracker:
            return tracker.wait_for(60)

    monkeypatch.setattr(Connection, "to", noting)
    assert side_by_side(2, work) == [None, 0]


def test_a_tracker_that_is_gone_is_named():
    with started(1) as tracker:
        args = tracker.worker_args()
    with pytest.raises(XGBoostError, match=f"127.0.0.1:{args['dmlc_tracker_port']} cannot be"):
        rank_with(**args, dmlc_retry=0)


@pytest.mark.parametrize(("own", "trackers"), [(2, 0), (60, 2)])
def test_a_group_that_stays_incomplete_says_who_came(own, trackers):
    cause = "Only 2 of 3 workers joined the tracker in 2 seconds: '0', '2'"
    with started(3, timeout=trackers) as tracker:
        args = tracker.worker_args() | {"dmlc_timeout": own}
        found = side_by_side(2, lambda index: rank_with(**args, dmlc_task_id=2 * index))
        assert all(cause in str(each) for each in found)
        with pytest.raises(XGBoostError, match=cause):
            rank_with(**args, dmlc_task_id=1)
        with pytest.raises(XGBoostError, match=cause):
            tracker.wait_for()


def test_a_worker_that_stays_behind_is_named():
    def work(rank):
        with CommunicatorContext(**tracker.worker_args(), dmlc_task_id=rank):
            if rank:
                tracker.wait_for(60)

    with started(2, timeout=2) as tracker:
        found = side_by_side(2, work)
    assert "Rank 1 (task '1' on 127.0.0.1) has not left 2 seconds after" in str(found[1])


def test_workers_with_other_versions_are_refused():
    with started(2) as tracker:
        settings = read_settings(tracker.worker_args())
        found = side_by_side(2, lambda index: join(settings, f"0.{index}"))
    assert all("Install the same version on all" in str(each) for each in found)


# Secrets


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_on_loopback_a_file_that_only_the_user_can_read_stands_in_for_the_secret():
    with started(2) as tracker:
        key = secret._key_file()
        assert stat.S_IMODE(key.stat().st_mode) == 0o600
        own = key.read_bytes()
        key.write_bytes(os.urandom(32))  # As another user has.
        with pytest.raises(XGBoostError, match="has another secret"):
            rank_with(**address_of(tracker))
        key.write_bytes(own)
        assert sorted(side_by_side(2, lambda _: rank_with(**address_of(tracker)))) == [0, 1]


def test_the_variable_is_the_secret_where_it_is_set(monkeypatch):
    monkeypatch.setenv("HORNBEAM_TRACKER_SECRET", "open sesame")
    with started(1) as tracker:
        with monkeypatch.context() as without:
            without.delenv("HORNBEAM_TRACKER_SECRET")
            with pytest.raises(XGBoostError, match="has another secret"):
                rank_with(**address_of(tracker))
        assert rank_with(**address_of(tracker)) == 0


def test_beyond_loopback_there_is_no_default_unless_it_is_asked_for(monkeypatch):
    assert secret.default_secret("192.0.2.1", 9091) is None
    assert secret.default_secret("0.0.0.0", 9091) is None
    monkeypatch.setenv("HORNBEAM_TRACKER_INSECURE", "0")
    assert secret.default_secret("192.0.2.1", 9091) is None
    monkeypatch.setenv("HORNBEAM_TRACKER_INSECURE", "1")
    assert secret.default_secret("192.0.2.1", 9091) == secret.default_secret("0.0.0.0", 1) != ""


def test_with_no_default_the_secret_is_random_and_a_worker_must_be_told_it(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setattr(secret, "_key_file", lambda: tmp_path / "file/no folder")
    with started(1) as tracker, started(1) as other:
        secrets = {each.worker_args()["hornbeam_tracker_secret"] for each in (tracker, other)}
        assert len(secrets) == 2
        with pytest.raises(XGBoostError, match=r"no secret .* HORNBEAM_TRACKER_INSECURE=1"):
            rank_with(**address_of(tracker))
        assert rank_with(**tracker.worker_args()) == 0


UNPICKLED = []


class Noting:
    def __reduce__(self):
        return note, ()


def note():
    UNPICKLED.append(True)


def is_dropped(connection):
    try:
        while connection.socket.recv(4096):
            pass
    except ConnectionResetError:
        pass
    return True


def test_strangers_are_dropped_unread_and_hold_up_nobody():
    pickled = pickle.dumps(Noting())
    messages = [b"GET / HTTP/1.1\r\n\r\n", b"\xff" * 8, len(pickled).to_bytes(4) + pickled]
    with started(1) as tracker:
        address = *address_of(tracker).values(), 60
        for message in messages:
            with closing(Connection.to(*address)) as stranger:
                stranger.socket.sendall(message)
                assert is_dropped(stranger)
        with closing(Connection.to(*address)):  # It says nothing.
            assert rank_with(**tracker.worker_args(), dmlc_timeout=5) == 0
        tracker.wait_for()
    assert not UNPICKLED


def test_even_one_who_knows_the_secret_cannot_send_the_tracker_any_size():
    with started(1) as tracker:
        host, port, known = tracker.worker_args().values()
        with closing(Connection.to(host, port, 5)) as connection:
            assert connection.authenticate(known, is_listener=False)
            connection.socket.sendall((MOST_BYTES + 1).to_bytes(4))
            assert is_dropped(connection)
        assert rank_with(**tracker.worker_args()) == 0
