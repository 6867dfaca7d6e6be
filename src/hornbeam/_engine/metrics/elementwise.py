"""Metrics that are a weighted mean over rows."""

import math

from hornbeam._engine.cpu.device import Device
from hornbeam._engine.maths import losses
from hornbeam._engine.metrics.base import (
    Scored,
    require_binary,
    require_multiclass,
    require_one_output,
)


def rmse(device: Device, scored: Scored) -> float:
    require_one_output("rmse", scored)
    return math.sqrt(device.mean_loss(losses.PowerError(squared=True), *scored))


def mae(device: Device, scored: Scored) -> float:
    require_one_output("mae", scored)
    return device.mean_loss(losses.PowerError(squared=False), *scored)


def logloss(device: Device, scored: Scored) -> float:
    require_binary("logloss", scored)
    return device.mean_loss(losses.BinaryLogLoss(), *scored)


def error(device: Device, scored: Scored, threshold: float = 0.5) -> float:
    require_binary("error", scored)
    return device.mean_loss(losses.BinaryError(threshold), *scored)


def mlogloss(device: Device, scored: Scored) -> float:
    require_multiclass("mlogloss", scored)
    return device.mean_loss(losses.ClassLogLoss(), *scored)


def merror(device: Device, scored: Scored) -> float:
    require_multiclass("merror", scored)
    return device.mean_loss(losses.ClassError(scored.predictions.shape[1]), *scored)
