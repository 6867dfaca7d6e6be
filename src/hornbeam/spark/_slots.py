"""How many tasks a Spark cluster can run at once. A barrier stage needs a slot for each."""

import time

from pyspark.sql import SparkSession, functions, is_remote

from hornbeam._engine import HornbeamError

_SECONDS_TO_REGISTER = 30  # As long as Spark itself waits for a new application's executors.
_POLL_SECONDS = 0.5


def _count_slots(session: SparkSession) -> int | None:
    """The number of slots, or under Spark Connect an upper bound. None if it cannot be known."""
    setting = session.conf.get
    if setting("spark.dynamicAllocation.enabled", "false").lower() == "true":
        return None
    if not is_remote():
        context = session.sparkContext._jsc.sc()
        profile = context.resourceProfileManager().defaultResourceProfile()
        return int(context.maxNumConcurrentTasks(profile))
    # Unless these are set, a range gets a partition for each of the cluster's cores.
    names = "spark.default.parallelism", "spark.sql.leafNodeDefaultParallelism"
    if any(setting(name, None) for name in names):
        return None
    (last,) = session.range(100_000).select(functions.spark_partition_id()).groupBy().max().first()
    return int((last + 1) / float(setting("spark.task.cpus", "1")))


def _wait_for_slots(session: SparkSession, wanted: int, seconds: float) -> int:
    """The slots that there are, up to `wanted`, once there are that many or the time is up."""
    deadline = time.monotonic() + seconds
    while (slots := _count_slots(session)) is not None and slots < wanted:
        if time.monotonic() >= deadline:
            return slots
        time.sleep(_POLL_SECONDS)
    return wanted


def require_slots(session: SparkSession, workers: int) -> None:
    """Raise if the cluster cannot run this many tasks at once. Spark would wait for minutes."""
    age = max(time.time() - int(session.conf.get("spark.app.startTime", "0")) / 1000, 0)
    has_executors = session.conf.get("spark.master", "").partition("[")[0] != "local"
    slots = _wait_for_slots(session, workers, _SECONDS_TO_REGISTER - age if has_executors else 0)
    if slots < workers:
        raise HornbeamError(
            f"num_workers is {workers}, but Spark has slots for {slots} tasks at once, and all "
            "workers must run together. Lower num_workers or spark.task.cpus, or add executors."
        )


def workers_after_loss(session: SparkSession, workers: int) -> int:
    """How many workers to go on with. Spark gets some time to replace a lost executor."""
    time.sleep(2 * _POLL_SECONDS)  # The other workers may notice a loss before Spark does.
    return max(_wait_for_slots(session, workers, _SECONDS_TO_REGISTER), 1)
