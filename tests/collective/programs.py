"""Workers' programs, with the calls that each launcher makes. They run under the alias.

python -m tests.collective.programs LAUNCHER SETTINGS_AS_JSON
"""

import hashlib
import json
import os
import signal
import socket
import sys
import time

import hornbeam
from tests.batches import cut, own_categories
from tests.samples import with_categories

TRAIN, VALID = cut(with_categories("binary:logistic", rows=1500, missing=0.1), 1200)
PARAMS = {"objective": "binary:logistic", "eval_metric": "auc", "subsample": 0.7, "eta": 1}


def matrix(kind, table, **options):
    return kind(own_categories(table).values, **table.info, **options)


def share(table, rank, size):
    return cut(table, *(10 * each**3 for each in range(1, size)))[rank]


def digest(xgb, dtrain, dvalid, *callbacks):
    options = {"early_stopping_rounds": 3, "verbose_eval": False, "callbacks": callbacks}
    model = xgb.train(PARAMS | {"nthread": 1}, dtrain, 30, evals=[(dvalid, "valid")], **options)
    return hashlib.sha256(model.save_raw()).hexdigest()


def train(xgb, *callbacks):
    place = xgb.collective.get_rank(), xgb.collective.get_world_size()
    dtrain = matrix(xgb.QuantileDMatrix, share(TRAIN, *place))
    dvalid = matrix(xgb.QuantileDMatrix, share(VALID, *place), ref=dtrain)
    return place[0], digest(xgb, dtrain, dvalid, *callbacks)


def ray(xgb, args, rank, signal_name=None):
    """The driver has the tracker, and passes its settings, `n_workers` and a text for an id."""

    class Signalling(xgb.callback.TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            if signal_name and epoch == 1:
                if os.fork() == 0:  # A data loader's process, which outlives this one.
                    os.closerange(1, 3)
                    os._exit(len(sys.stdin.read()))
                os.kill(os.getpid(), getattr(signal, signal_name))

    task_id = f"[xgboost.ray-rank={rank:08}]:{os.urandom(16).hex()}"
    with xgb.collective.CommunicatorContext(**args, dmlc_task_id=task_id):
        return train(xgb, Signalling())


def kubeflow(xgb):
    """Each pod has `DMLC_*` variables, and the first one starts the tracker."""
    is_first = os.environ["DMLC_TASK_ID"] == "0"
    if is_first:
        size, port = int(os.environ["DMLC_NUM_WORKER"]), int(os.environ["DMLC_TRACKER_PORT"])
        tracker = xgb.tracker.RabitTracker(host_ip="127.0.0.1", n_workers=size, port=port)
        tracker.start()
    with xgb.collective.CommunicatorContext():
        result = train(xgb)
    if is_first:
        tracker.wait_for()
    return result


def sagemaker(xgb, index, size, ports):
    """Hosts read their data, tell each other in one group who has any, and train in a second."""
    matrices = [matrix(xgb.DMatrix, share(table, index, size)) for table in (TRAIN, VALID)]

    def in_group(port, work):
        args = {"dmlc_tracker_uri": "127.0.0.1", "dmlc_tracker_port": port}
        if index == 0:
            tracker = xgb.RabitTracker(
                n_workers=size, host_ip="127.0.0.1", port=port, sortby="task"
            )
            tracker.start()
            args = tracker.worker_args()
        while not is_listening(port):
            time.sleep(0.05)
        xgb.collective.init(**args, dmlc_task_id=str(index), dmlc_retry=None, dmlc_timeout=300)
        result = xgb.collective.get_rank(), work()
        xgb.collective.finalize()
        if index == 0:
            tracker.wait_for(timeout=300)
            tracker.free()
        return result

    def roll_call():
        return [xgb.collective.broadcast(str(index), root) for root in range(size)]

    assert in_group(ports[0], roll_call)[1] == list(map(str, range(size)))
    return in_group(ports[1], lambda: digest(xgb, *matrices))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    hornbeam.compat.install()
    import xgboost

    print("ready", flush=True)
    sys.stdin.readline()  # All start together, however long their imports took.
    print(json.dumps(globals()[sys.argv[1]](xgboost, **json.loads(sys.argv[2]))))
