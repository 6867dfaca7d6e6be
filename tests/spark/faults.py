"""What the tests send to the executors, to end one and to count its rounds."""

import os
import signal

import numpy as np
import psutil

import hornbeam


class Killing(hornbeam.callback.TrainingCallback):
    """After one round, and only once, one rank kills its worker or its executor, or freezes."""

    def __init__(self, victim, rank, epoch, marker):
        self.victim, self.place, self.marker = victim, (rank, epoch), marker

    def after_iteration(self, model, epoch, evals_log):
        if (hornbeam.collective.get_rank(), epoch) == self.place and not self.marker.exists():
            self.marker.touch()
            if self.victim == "executor":
                executor = psutil.Process().parent().parent()  # Between them is PySpark's daemon.
                assert "CoarseGrainedExecutorBackend" in " ".join(executor.cmdline())
                executor.kill()
            os.kill(os.getpid(), signal.SIGSTOP if self.victim == "frozen" else signal.SIGKILL)
        return False


class NotingSquaredError:
    """An objective that adds a character to a file for each round that the first rank trains."""

    def __init__(self, path):
        self.path = path

    def __call__(self, labels, margins):
        if hornbeam.collective.get_rank() == 0:
            with self.path.open("a") as file:
                file.write(".")
        return margins - labels, np.ones_like(margins)
