"""A collective group whose workers are Dask's tasks."""

import distributed

from hornbeam import collective


class CommunicatorContext(collective.CommunicatorContext):
    """A `collective.CommunicatorContext` for a task on a Dask worker, whose name gives its rank.

    Submit one such task to each worker. `hornbeam.dask.train` needs none of this.

    Args:
        **args: The settings that `collective.init` takes. The task id is the worker's name and
            address.

    Examples:
        >>> import hornbeam as xgb
        >>> from distributed import Client
        >>> from hornbeam.dask import CommunicatorContext
        >>> def size_of_group(args):
        ...     with CommunicatorContext(**args):
        ...         return xgb.collective.get_world_size()
        >>> tracker = xgb.RabitTracker(1, "127.0.0.1", sortby="task")
        >>> tracker.start()
        >>> with Client(processes=False, protocol="tcp", dashboard_address="127.0.0.1:0") as client:
        ...     client.submit(size_of_group, tracker.worker_args()).result()
        1
    """

    def __init__(self, **args: int | float | str | None) -> None:
        super().__init__(**args)
        worker = distributed.get_worker()
        self.args["DMLC_TASK_ID"] = f"[xgboost.dask-{worker.name}]:{worker.address}"
