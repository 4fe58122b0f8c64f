#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Captures frames and adds up their bytes: on the GPU with PyTorch, or else on the CPU.

Usage: capture.py [FRAMES]. To try it without a card, set GPUP2P_PEER=software.
"""

import itertools
import sys

import gpup2p

try:
    import torch  # type: ignore[import]
except ImportError:
    torch = None


def start_card(ring: gpup2p.Ring) -> None:
    """Replace this with the code that programs and starts your card."""
    print("slots", *map(hex, ring.slot_addresses))
    print("marker", hex(ring.marker_address))
    print("credit", hex(ring.credit_address), flush=True)


def stop_card() -> None:
    """Replace this with the code that stops your card, and waits until it is idle."""


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 10
    total = 0
    with gpup2p.Ring(shape=(480, 640), dtype="uint8", start=start_card, stop=stop_card) as ring:
        for frame in itertools.islice(ring, count):
            if ring.device != "cpu":
                total += torch.from_dlpack(frame).sum()
            else:
                total += sum(frame.data.tobytes())
    print(f"{count} frames on {ring.device}, sum {int(total)}")


if __name__ == "__main__":
    try:
        main()
    except gpup2p.Error as error:
        sys.exit(f"capture.py: {error}")
