"""Data-parallel training, for any launcher. Nothing here imports Dask.

The driver holds the model and runs the callbacks. Each worker holds a shard, which is one range of
the rows, and all of them grow the same tree from all-reduced histograms.

A launcher supplies two things. On each worker, it makes a `TrainingWorker` over a `Communicator`
that carries messages to the other workers. On the driver, it implements `WorkerGroup`, which starts
those workers and sends them commands.
"""
