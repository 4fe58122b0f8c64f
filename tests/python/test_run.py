# SPDX-License-Identifier: MIT
"""Ring.run() on the CPU."""

import os
import signal
import threading

import gpup2p
import numpy as np
import pytest
from support import once_waiting, pattern


def test_the_work_gets_each_frame_once():
    seen = []
    with gpup2p.Ring(4, "u4", slots=1) as ring:
        counts = [ring.run(lambda x: seen.append(x.tobytes()), frames) for frames in (5, 0, 4)]
        assert next(ring).number == 9
    assert (counts, seen) == ([5, 0, 4], [pattern(number, 4) for number in range(9)])


def fill(x, y):
    y[:] = -x


@pytest.mark.parametrize(
    "work",
    [fill, np.negative, lambda x: -x, lambda x, y: -x, lambda x, gain=-1: gain * x],
    ids=["fills", "built-in", "returns", "returns-too", "default"],
)
def test_a_closed_loop_plays_what_the_work_fills_or_returns(work):
    with (
        gpup2p.SoftwareCard() as card,
        gpup2p.Ring(2, "i1") as ring,
        gpup2p.Ring(2, "i1", direction="playout") as output,
    ):
        for data in (b"\1\2", b"\3\4"):
            card.send(ring, data)
        assert ring.run(work, 2, output) == 2
        assert [card.receive(output) for _ in range(3)] == [b"\xff\xfe", b"\xfd\xfc", None]


@pytest.mark.parametrize(
    ("work", "error", "words"),
    [
        (lambda x, y: (y.fill(1), 1 / 0), ZeroDivisionError, "zero"),
        (lambda x: None, gpup2p.Error, "returned no array"),
        (lambda x: x[:1], gpup2p.Error, r"the shape \(1,\) for an output of the shape \(2,\)"),
    ],
    ids=["raises", "nothing", "shape"],
)
def test_work_that_fails_plays_nothing(work, error, words):
    with (
        gpup2p.SoftwareCard() as card,
        gpup2p.Ring(2) as ring,
        gpup2p.Ring(2, direction="playout") as output,
    ):
        card.send(ring, b"ab")
        with pytest.raises(error, match=words):
            ring.run(work, output=output)
        assert card.receive(output) is None


@pytest.mark.parametrize("way", ["seconds", "stop", "cancel", "close"])
def test_a_run_ends_in_a_pause_and_counts_its_frames(way):
    stop = threading.Event()
    with gpup2p.SoftwareCard() as card, gpup2p.Ring(1, timeout=60) as ring:
        card.send(ring, b"x")
        if way != "seconds":
            once_waiting(stop.set if way == "stop" else getattr(ring, way))
        assert ring.run(len, seconds=0.5 if way == "seconds" else None, stop=stop) == 1
        assert ring.cancelled == (way in ("cancel", "close"))


def test_a_busy_run_ends_too():
    stop = threading.Event()
    with gpup2p.Ring(1) as ring:
        frames = ring.run(lambda x: stop.set(), stop=stop)
        assert ring.run(len, stop=stop) == 0
        assert next(ring).number == frames > 0


def test_ctrl_c_and_the_timeout_end_a_run():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with gpup2p.SoftwareCard():
        with gpup2p.Ring(1, timeout=60) as ring, pytest.raises(KeyboardInterrupt):
            once_waiting(os.kill, os.getpid(), signal.SIGINT)
            ring.run(len)
        with gpup2p.Ring(1, timeout=0.01) as ring, pytest.raises(gpup2p.Error, match="frame 0"):
            ring.run(len, seconds=60)


def test_a_frame_that_was_overwritten_during_the_work_is_not_good():
    def work(x):
        calls.append(x[0])
        if len(calls) == 1:
            card.signal(ring.marker_address, 9)

    calls = []
    with gpup2p.SoftwareCard() as card, gpup2p.Ring(1, free_running=True) as ring:
        card.send(ring, b"x")
        assert (ring.run(work, 1), len(calls)) == (1, 2)


def test_a_bad_argument_is_named():
    with gpup2p.Ring(1) as ring:
        for name, value in {
            "work": 1,
            "frames": -1,
            "output": ring,
            "seconds": -1,
            "framework": "jax",
        }.items():
            with pytest.raises(gpup2p.Error, match=f"{name} is "):
                ring.run(**{"work": len, name: value})
