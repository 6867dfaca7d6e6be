"""What Spark has given the running task: threads, a GPU and a scratch folder."""

import os
from pathlib import Path
from typing import Any

from pyspark import TaskContext


def task_params(device: str) -> dict[str, Any]:
    """The parameters that keep a booster to this task's cores, and to its GPU if it has one."""
    context = TaskContext.get()
    gpus = context.resources().get("gpu")
    if device != "cpu" and gpus:
        device = f"cuda:{gpus.addresses[0].strip()}"
    return {"n_jobs": context.cpus(), "device": device}


def scratch_folder() -> Path:
    """A folder of this executor's own, which Spark removes when the application ends."""
    return Path(os.environ["SPARK_LOCAL_DIRS"].split(",")[0])
