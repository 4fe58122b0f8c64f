#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Plays a ramp, and then answers each frame of a sensor, on a GPU if PyTorch has one.

To try it without a card, set GPUP2P_PEER=software. With a card, give each ring `start` and `stop`,
as capture.py does.
"""

import contextlib

import gpup2p

with contextlib.suppress(ImportError):
    import torch  # type: ignore[import]

actuator = gpup2p.Ring(1024, "int32", direction="playout")
with actuator, gpup2p.Ring(1024, "int32") as sensor:
    for level, frame in zip(range(10), actuator, strict=False):
        samples = frame.numpy() if actuator.device == "cpu" else torch.from_dlpack(frame)
        samples[:] = level
    actuator.drain()

    good = sensor.run(lambda x: -(x // 2), frames=1000, output=actuator)
print(f"{good} frames answered on {sensor.device}, {actuator.stats().frames} played")
