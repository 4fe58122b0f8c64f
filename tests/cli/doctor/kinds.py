# SPDX-License-Identifier: MIT
"""One machine of each kind that doctor must know, with model-labelled answers."""

from collections.abc import Iterator
from dataclasses import dataclass

from synthetic import INTEGRATED, TO_PCI, UPSTREAM, Machine, below, intel, zen

WORKS, SLOW, UNKNOWN, BROKEN = "works", "works but slowly", "cannot tell", "will not work"


@dataclass
class Case:
    name: str
    machine: Machine
    verdict: str
    pair: str  # the best card and GPU
    ceiling: float | None
    says: str = ""  # regular expressions for the text, which is joined into one line
    never: str = ""
    options: str = ""
    needs_hex: bool = False  # the text alone cannot tell


def plain(machine: Machine) -> Machine:
    """Adds a card at 01:00.0 and a GPU at 02:00.0."""
    machine.card(machine.port("00:01.1", (3, 8)))
    machine.polaris(machine.port("00:03.1", (3, 16)))
    return machine


def desktops() -> Iterator[Case]:
    yield Case("a Zen desktop", plain(zen()), WORKS, "01:00.0 02:00.0", 7.2)
    old = plain(zen("1022:1576", "1022:1573"))
    yield Case("an AMD CPU from before Zen", old, UNKNOWN, "01:00.0 02:00.0", 7.2, "does not list")
    yield Case("a listed Xeon", plain(intel("8086:2f00")), WORKS, "01:00.0 02:00.0", 7.2)

    m = zen("1022:14e8", "1022:14f3")
    m.card(m.port("00:01.2", (3, 4))).best = (3, 8)
    m.navi(m.port("00:01.1"))
    inside = m.port("00:08.1", ids="1022:14eb")
    m.polaris(inside, "1002:15bf")
    m.plug(m.port("00:08.2", ids="1022:14eb"), "1022:1502", 0x1180)
    m.plug(m.port("00:02.1"), "144d:a80a", 0x0108)
    m.plug(m.port("00:02.2"), "1b21:2142", 0x0C03)
    yield Case(
        "an APU beside a discrete GPU", m, SLOW, "01:00.0 04:00.0", 3.6, never="card .{5}0[678]"
    )
    yield Case(
        "that APU by name",
        m,
        BROKEN,
        "01:00.0 05:00.0",
        3.6,
        "APU.*host memory",
        "",
        "--gpu 05:00.0",
    )

    m = zen()
    m.card(m.port("00:01.1", (3, 8)))
    m.polaris(m.port("00:08.1", ids="1022:1635"), "1002:1638")
    yield Case("an APU alone", m, BROKEN, "01:00.0 02:00.0", 7.2, "APU.*host memory")
    m = zen()
    m.card(m.port("00:01.1", (3, 8)))
    m.polaris(m.port("00:08.1", ids="1022:1635"), "1002:1638")
    m.plug(m.port("00:03.1"), "10de:2204", 0x0300)
    yield Case("an APU beside another maker's GPU", m, UNKNOWN, "01:00.0 03:00.0", 7.2, "not AMD's")

    m = plain(intel("8086:3e30"))
    m.add("00:02.0", "8086:3e98", 0x0300, INTEGRATED)
    yield Case("an Intel desktop", m, UNKNOWN, "01:00.0 02:00.0", 7.2, "fail peer reads.*playout")

    m = intel("8086:4660")
    m.polaris(m.port("00:01.0", ids="8086:460d"))
    m.add("00:0e.0", "8086:467f", 0x0104).driver = "vmd"
    m.domain, m.last_bus = "10000", 0xE0
    m.card(m.port("e0:06.0", (3, 4), "8086:464d"))
    yield Case("VMD", m, UNKNOWN, "e1:00.0 01:00.0", 3.6, r"Intel VMD \(0000:00:0e.0", "meet only")


def servers() -> Iterator[Case]:
    for name, ids in [("ASPEED", "1a03:2000"), ("Matrox", "102b:0536"), ("ES1000", "1002:515e")]:
        m = intel("8086:2f00")
        bridge = m.bridge(below(m.port("00:1c.0", (1, 1))), "1a03:1150", TO_PCI, (1, 1))
        m.add(below(bridge), ids, 0x0300)
        m.card(m.port("00:02.0", (3, 8)))
        m.navi(m.port("00:03.0"), ("1022:1470", "1022:1471"))
        yield Case(f"a management display ({name})", m, WORKS, "03:00.0 06:00.0", 7.2)
    yield Case(
        "that display by name",
        m,
        BROKEN,
        "03:00.0 02:00.0",
        None,
        "management",
        "",
        "--gpu 02:00.0",
    )

    m = zen()
    port = m.port("00:01.1", (3, 8))
    card = m.card(port)
    card.best, card.virtual_functions = (3, 16), (3, 255)
    m.last_bus = 2
    for place in ["01:1f.7", "02:00.0", "02:00.1"]:
        function = m.add(place, "10ee:a03f", 0x0580, 0)
        function.state, function.wide_bar = "virtual", True
    m.navi(m.port("00:03.1"))
    yield Case("virtual functions", m, SLOW, "01:00.0 05:00.0", 7.2, never="card .{5}02")
    yield Case("one on the next bus", m, SLOW, "02:00.1 05:00.0", 7.2, "", "lost", "--peer 02:00.1")

    m = zen("1022:14a4", "1022:14b0")
    m.add("00:19.3", "1022:14b0", 0x0600)
    m.node = 0
    m.navi(m.port("00:01.1"), ("1022:14c7", "1022:14c8"))
    m.node, m.last_bus = 1, 0x80
    m.navi(m.port("80:01.1"), ("1022:14c7", "1022:14c8"))
    m.last_bus = 0xA0
    m.card(m.port("a0:01.1", (3, 8)))
    m.card(m.port("a0:03.1", (3, 8))).driver = "vfio-pci"
    yield Case("two sockets", m, WORKS, "a1:00.0 83:00.0", 7.2)
    yield Case(
        "the far socket", m, SLOW, "a1:00.0 03:00.0", 7.2, "node 1 .* node 0", "", "--gpu 03:00.0"
    )
    yield Case(
        "a card under vfio", m, BROKEN, "a2:00.0 83:00.0", 7.2, "vfio-pci", "", "--peer a2:00.0"
    )

    m = zen()
    _, first, second = m.switch(m.port("00:03.1"), "10b5:8747", [8, 16])
    first.acs = second.acs = True
    m.card(first)
    m.polaris(second)
    argument = " 'pci=disable_acs_redir=0000:02:08.0;0000:02:10.0' "
    yield Case("ACS on two ports", m, SLOW, "03:00.0 04:00.0", 28.81, argument)


def broken_cards() -> Iterator[Case]:
    for name, state, wide, says in [
        ("reads all ones", "silent", False, "does not answer"),
        ("has lost a 32-bit BAR", "reset", False, "lost its BARs"),
        ("has lost a 64-bit BAR", "reset", True, "lost its BARs"),
        ("has lost it, and was enabled again", "reset, then enabled", True, "lost its BARs"),
    ]:
        m = plain(zen())
        m.functions[3].state, m.functions[3].wide_bar = state, wide
        m.plug(m.port("00:02.1"), "144d:a80a", 0x0108)
        says += ".*gpup2p rescan 0000:01:00.0"
        ceiling = None if state == "silent" else 6.63
        yield Case(
            f"a card that {name}",
            m,
            BROKEN,
            "01:00.0 02:00.0",
            ceiling,
            says,
            "as root",
            needs_hex=wide,
        )


def links() -> Iterator[Case]:
    m = zen()
    m.card(m.port("00:01.1"))
    m.navi(m.port("00:03.1", (4, 4)))
    idle = m.port("00:03.2", (1, 8))
    idle.best = m.navi(idle).best = (4, 16)
    yield Case(
        "a Radeon with four lanes", m, WORKS, "01:00.0 04:00.0", 7.2, options="--gpu 04:00.0"
    )
    yield Case(
        "an idle Radeon",
        m,
        SLOW,
        "01:00.0 07:00.0",
        1.83,
        "lanes, so look again",
        "Reseat",
        "--gpu 07:00.0",
    )

    m = zen()
    m.card(m.port("00:01.1"))
    m.polaris(m.switch(m.port("00:01.2", (4, 4)), "1022:43f4", [0], "1022:43f5")[1])
    yield Case("a GPU behind the chipset", m, SLOW, "01:00.0 04:00.0", 7.2, "behind this bridge")

    for name, root, chip in [
        ("named", "8086:9a23", "8086:15ef"),
        ("unknown", "1022:ffe0", "1b21:ffe1"),
    ]:
        m = zen()
        m.card(m.port("00:02.4", (2, 4)))
        upstream, slot = m.switch(m.port("00:04.1", (1, 1), root), chip, [1])
        upstream.link, slot.link = (1, 4), (3, 4)
        m.navi(slot).best = (4, 16)
        yield Case(
            f"a GPU in an enclosure of {name} chips",
            m,
            WORKS,
            "01:00.0 06:00.0",
            1.83,
            "GPU is behind Thunderbolt or USB4",
            "move it",
        )

    m = zen()
    host = m.switch(m.port("00:01.2", (3, 4)), "8086:1136", [1])[1]
    host.link = (1, 4)
    slot = m.switch(host, "8086:15da", [1])[1]
    slot.link = (3, 4)
    m.card(slot)
    m.polaris(m.port("00:03.1"))
    yield Case(
        "a card in an enclosure", m, SLOW, "05:00.0 06:00.0", None, "card is behind Thunderbolt"
    )

    m = zen()
    m.card(m.port("00:01.1"))
    m.navi(m.port("00:03.1", (1, 1)))
    yield Case("a real link of 2.5 GT/s", m, WORKS, "01:00.0 04:00.0", 0.23, never="Thunderbolt")

    m = zen()
    port = m.port("00:01.1", (3, 8))
    for _ in range(40):
        port = m.bridge(
            below(m.bridge(below(port), "10b5:8747", UPSTREAM, port.link)), "10b5:8747", 6, (3, 8)
        )
    m.card(port)
    m.polaris(m.port("00:03.1"))
    yield Case("forty switches in a row", m, WORKS, "51:00.0 52:00.0", 7.2)


def guests() -> Iterator[Case]:
    for name, host, port, display in [
        ("QEMU", "8086:29c0", "1b36:000c", "1234:1111"),
        ("VMware", "8086:7190", "15ad:07a0", "15ad:0405"),
    ]:
        m = intel(host)
        m.add("00:01.0", display, 0x0300)
        m.polaris(m.port("00:15.0", ids=port))
        m.card(m.port("00:16.0", ids=port))
        says = rf"virtual machine \({name}\).*on the host"
        yield Case(f"a guest of {name}", m, UNKNOWN, "02:00.0 01:00.0", None, says, "PCIe switch")

    m = Machine(domain="3f2a")
    m.add("00:00.0", "1002:73bf", 0x0300, 0).driver = "amdgpu"
    m.domain = "9c01"
    m.add("00:00.0", "10ee:9038", 0x0580, 0)
    yield Case("a guest of Hyper-V", m, UNKNOWN, "00:00.0 00:00.0", None, r"\(Hyper-V\)")


CASES = [*desktops(), *servers(), *broken_cards(), *links(), *guests()]
