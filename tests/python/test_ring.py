# SPDX-License-Identifier: MIT
"""How a ring starts, waits, fails and ends."""

import asyncio
import math
import os
import pickle
import signal
import subprocess
import sys

import gpup2p
import pytest
from support import SoftwareCard, once_waiting


def test_the_card_is_started_with_the_addresses_and_stopped_once():
    calls = []
    with gpup2p.Ring(8, slots=3, start=calls.append, stop=lambda: calls.append("stop")) as ring:
        assert calls == [ring]
        assert len({*ring.slot_addresses, ring.marker_address, ring.credit_address}) == 5
    ring.close()
    assert calls == [ring, "stop"]
    assert list(ring) == []


def test_an_exception_in_start_or_in_the_loop_stops_the_card():
    stops = []
    with pytest.raises(ZeroDivisionError):
        gpup2p.Ring(8, start=lambda ring: 1 / 0, stop=lambda: stops.append(1))
    with pytest.raises(KeyError), gpup2p.Ring(8, stop=lambda: stops.append(2)):
        raise KeyError
    assert stops == [1, 2]


def test_a_failed_stop_is_reported():
    with pytest.raises(ZeroDivisionError):
        gpup2p.Ring(8, stop=lambda: 1 / 0).close()
    with pytest.raises(gpup2p.Error, match="returned False"):
        gpup2p.Ring(8, stop=lambda: False).close()


@pytest.mark.parametrize("ending", ["del ring; print('later')", "", "raise KeyError"])
def test_a_ring_that_is_never_closed_stops_its_card_but_not_from_a_forked_child(ending):
    program = f"""
import gpup2p, os, sys
ring = gpup2p.Ring(8, stop=lambda: print("stop"))
array = next(ring).data
if os.fork() == 0:
    sys.exit()
print(os.wait()[1])
{ending}"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert done.stdout.split() == [b"0", b"stop", *([b"later"] if "del" in ending else [])]
    assert done.returncode == ("raise" in ending)


def test_a_wait_lets_other_threads_run():
    with SoftwareCard() as card, gpup2p.Ring(1, timeout=30) as ring:
        once_waiting(card.send, ring, 0, b"x")
        assert bytes(next(ring).data) == b"x"


@pytest.mark.parametrize("way", ["cancel", "close"])
def test_another_thread_can_end_the_iteration(way):
    with SoftwareCard(), gpup2p.Ring(1, timeout=30) as ring:
        once_waiting(getattr(ring, way))
        assert list(ring) == []


def test_ctrl_c_ends_a_wait():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with SoftwareCard(), gpup2p.Ring(1, timeout=30) as ring:
        once_waiting(os.kill, os.getpid(), signal.SIGINT)
        with pytest.raises(KeyboardInterrupt) as caught:
            next(ring)
    assert caught.value.__context__ is None  # it did not wait for the timeout


def test_a_signal_during_a_wait_still_reaches_the_event_loop():
    async def main():
        received = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, received.set)
        with SoftwareCard() as card, gpup2p.Ring(1, timeout=30) as ring:
            once_waiting(lambda: (os.kill(os.getpid(), signal.SIGUSR1), card.send(ring, 0, b"x")))
            assert bytes(next(ring).data) == b"x"
        await asyncio.wait_for(received.wait(), 60)

    asyncio.run(main())


def test_an_error_keeps_its_code_and_fix():
    with SoftwareCard(), gpup2p.Ring(1, timeout=0.01) as ring:
        with pytest.raises(gpup2p.Error) as caught:
            next(ring)
        error = pickle.loads(pickle.dumps(caught.value))
        assert error.code == "timed_out"
        assert error.cause == "the card did not finish frame 0 within 10 ms"
        assert str(error) == f"{error.cause}: {error.fix}"
        assert "check that the card is running" in error.fix


def test_a_wrong_marker_is_an_error():
    with SoftwareCard() as card, gpup2p.Ring(1) as ring:
        card.send(ring, 99, b"x")
        with pytest.raises(gpup2p.Error) as caught:
            next(ring)
    assert caught.value.code == "bad_marker"


def test_an_error_can_quote_any_bytes(monkeypatch):
    monkeypatch.setitem(os.environb, b"GPUP2P_SOFTWARE_FILE", b"/no/\xff")
    with pytest.raises(gpup2p.Error, match="cannot be read"):
        gpup2p.Ring(1)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"shape": ()}, "shape is"),
        ({"shape": (4, 0)}, "in shape is 0"),
        ({"shape": (2**40, 2**40)}, "fits in memory"),
        ({"dtype": "rgb"}, "use one of int8"),
        ({"slots": 1025}, "from 1 to 1024"),
        ({"device": "tpu"}, "device is 'tpu'"),
        ({"device": "cpu", "wait": "gpu"}, "needs a GPU"),
        ({"device": "gpu", "free_running": True}, "needs credits"),
        ({"device": "gpu:999"}, 'device="cpu"'),
        ({"memory": "disk"}, "use one of vram"),
        ({"timeout": math.nan}, "timeout is nan"),
        ({"peer": "nonsense"}, "nonsense"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_bad_argument_is_named(arguments, words):
    with pytest.raises(gpup2p.Error, match=words):
        gpup2p.Ring(**{"shape": 4, **arguments})
