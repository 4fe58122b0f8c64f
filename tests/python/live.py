# SPDX-License-Identifier: MIT
"""A slow model behind a camera, for the tests of each device."""

import os
import statistics
import time
from unittest import mock

import gpup2p

PERIOD = 1 / 60
WORDS = 1 << 16


def check_newest(model, **options):
    """`model` takes about 50 ms, and returns whether the frame was intact at the end of that."""
    with mock.patch.dict(os.environ, GPUP2P_SOFTWARE_FPS="60"):
        ring = gpup2p.Ring(WORDS, "int32", keep="newest", **options)
    ages, skipped, last = [], 0, next(ring).number  # an open card would keep the peer from starting
    with ring, gpup2p.SoftwareCard() as card:
        for _ in range(30):
            sent = card.load(ring.marker_address)
            frame, now = next(ring), time.monotonic()
            assert frame.number >= sent - 1
            assert frame.dropped_before == frame.number - last - 1
            ages.append(now - frame.record().timestamp / 1e9)
            skipped, last = skipped + frame.dropped_before, frame.number
            assert model(frame)
    # A loaded machine may now and then hold up the camera, or this thread after it has the frame.
    assert statistics.quantiles(ages, n=5)[-1] <= 2 * PERIOD, ages
    assert ring.counts.dropped >= skipped > 0
    print(f"# ages in ms: median {statistics.median(ages) * 1e3:.1f}, most {max(ages) * 1e3:.1f}")
