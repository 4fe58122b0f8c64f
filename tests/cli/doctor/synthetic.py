# SPDX-License-Identifier: MIT
"""Invented machines, which the real lspci prints from a folder in the shape of sysfs.

None of these bytes came from hardware. The offsets are those of the PCIe specification.
"""

import struct
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

ENDPOINT, ROOT_PORT, UPSTREAM, DOWNSTREAM, TO_PCI, INTEGRATED = 0, 4, 5, 6, 7, 9
Link = tuple[int, int]  # the generation and the width
MEMORY, PREFETCHABLE, WIDE = 0x200, 0x2000, 0x100000


@dataclass
class Function:
    address: str
    id: str
    kind: int  # its class
    type: int | None = None  # None without PCIe
    link: Link = (4, 16)
    best: Link | None = None  # the same as `link` unless given
    payload: int = 256
    secondary: int | None = None
    acs: bool = False
    wide_bar: bool = False
    driver: str = ""
    node: int = -1
    subsystem: int = 0
    virtual_functions: tuple[int, int] = (0, 0)  # the count and the offset
    state: str = ""  # or "virtual", "silent", "reset", or "reset, then enabled"

    @property
    def has_bar(self) -> bool:
        return self.secondary is None and self.kind != 0x0600

    def config(self, bar: int) -> bytes:
        data = bytearray(256 if self.type is None else 4096)
        if self.state == "silent":
            return b"\xff" * len(data)

        def put(at: int, form: str, *values: int) -> None:
            struct.pack_into("<" + form, data, at, *values)

        virtual, reset = self.state == "virtual", self.state.startswith("reset")
        ids = [0xFFFF, 0xFFFF] if virtual else [int(part, 16) for part in self.id.split(":")]
        put(0, "HHH", *ids, 4 if virtual else 0 if self.state == "reset" else 6)
        put(10, "H", self.kind)
        if self.secondary is not None:
            put(0x0E, "B", 1)
            put(0x18, "BBB", int(self.address[-7:-5], 16), self.secondary, self.secondary)
        else:
            put(0x2C, "I", self.subsystem)
        if self.has_bar and not virtual:
            put(0x10, "Q", (0 if reset else bar) | (0xC if self.wide_bar else 0))
        if self.type is None:
            return bytes(data)
        best = self.best or self.link
        payload = 0 if virtual or reset else self.payload.bit_length() - 8
        put(6, "H", 0x10)
        put(0x34, "B", 0x40)
        put(0x40, "HHIH", 0x10, self.type << 4 | 2, 2, payload << 5)
        put(0x4C, "I", best[1] << 4 | best[0])
        put(0x52, "H", 0 if virtual else self.link[1] << 4 | self.link[0])
        put(0x100, "I", 0x14010001)
        put(0x140, "IHH", 0x1801000D, 0x1F, 0x1D if self.acs else 0)
        count, offset = self.virtual_functions
        if count:
            put(0x180, "IIH", 0x00010010, 0, 9)
            put(0x18C, "HHHHHHHH", count, count, count, 0, offset, 1, 0, 0xA03F)
        return bytes(data)


@dataclass
class Machine:
    functions: list[Function] = field(default_factory=list)
    domain: str = "0000"
    last_bus: int = 0
    node: int = -1

    def add(self, place: str, ids: str, kind: int, port_type: int | None = None) -> Function:
        function = Function(f"{self.domain}:{place}", ids, kind, port_type, node=self.node)
        self.functions.append(function)
        return function

    def bridge(self, place: str, ids: str, port_type: int, link: Link = (4, 16)) -> Function:
        """Adds a bridge to the next free bus."""
        bridge = self.add(place, ids, 0x0604, port_type)
        self.last_bus += 1
        bridge.secondary, bridge.link, bridge.driver = self.last_bus, link, "pcieport"
        return bridge

    def port(self, place: str, link: Link = (4, 16), ids: str = "1022:1483") -> Function:
        return self.bridge(place, ids, ROOT_PORT, link)

    def plug(self, port: Function, ids: str, kind: int, number: int = 0) -> Function:
        device = self.add(below(port, number), ids, kind, ENDPOINT)
        device.link = port.link
        return device

    def switch(self, port: Function, ids: str, slots: list[int], lower: str = "") -> list[Function]:
        """Adds a switch, and returns its upstream port followed by its downstream ones."""
        upstream = self.bridge(below(port), ids, UPSTREAM, port.link)
        return [upstream] + [
            self.bridge(below(upstream, slot * 8), lower or ids, DOWNSTREAM) for slot in slots
        ]

    def card(self, port: Function) -> Function:
        card = self.plug(port, "10ee:9038", 0x0580)
        card.driver = "xdma"
        return card

    def polaris(self, port: Function, ids: str = "1002:67df") -> Function:
        gpu = self.plug(port, ids, 0x0300)
        gpu.driver, gpu.wide_bar = "amdgpu", True
        self.plug(port, "1002:aaf0", 0x0403, 1)
        return gpu

    def navi(self, port: Function, ids: tuple[str, str] = ("1002:1478", "1002:1479")) -> Function:
        """Adds a GPU behind the switch on its die, and returns that switch's upstream port."""
        upstream, inner = self.switch(port, ids[0], [0], ids[1])
        self.polaris(inner, "1002:73bf")
        return upstream

    def write(self, folder: Path) -> None:
        for number, function in enumerate(self.functions):
            path = folder / "devices" / function.address
            path.mkdir(parents=True)
            bar = (0x4000 + number if function.wide_bar else 0x800 + number % 0x800) << 20
            flags = MEMORY | (PREFETCHABLE | WIDE | 0xC if function.wide_bar else 0)
            first = f"{bar:#x} {bar + 0xFFFFF:#x} {flags:#x}\n" if function.has_bar else "0 0 0\n"
            vendor, device = function.id.split(":")
            (path / "config").write_bytes(function.config(bar))
            for name, text in {
                "vendor": f"0x{vendor}",
                "device": f"0x{device}",
                "class": f"{function.kind << 8:#x}",
                "irq": "0",
                "numa_node": str(function.node),
                "resource": first + "0 0 0\n" * 6,
            }.items():
                (path / name).write_text(text)
            if function.driver:
                driver = folder / "drivers" / function.driver
                driver.mkdir(parents=True, exist_ok=True)
                (path / "driver").symlink_to(f"../../drivers/{function.driver}")


def below(bridge: Function, number: int = 0) -> str:
    return f"{bridge.secondary:02x}:{number // 8:02x}.{number % 8}"


def zen(host: str = "1022:1480", fabric: str = "1022:1443") -> Machine:
    machine = Machine()
    machine.add("00:00.0", host, 0x0600)
    machine.add("00:18.3", fabric, 0x0600)
    return machine


def intel(host: str) -> Machine:
    machine = Machine()
    machine.add("00:00.0", host, 0x0600)
    return machine


def lspci(folder: Path, options: str) -> str:
    command = ["lspci", "-A", "linux-sysfs", "-O", f"sysfs.path={folder}", *options.split()]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
