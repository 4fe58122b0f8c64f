# SPDX-License-Identifier: MIT
"""The video BIOS, firmware and options that amdgpu needs for tools/lab/devices/mi210.

The BIOS and the firmware contain none of AMD's code, only headers and tables.
"""

from pathlib import Path
from struct import pack, pack_into

from .host import BUILD

MODEL = BUILD / "lib/liblab_mi210.so"
LEAST_VRAM_MB = 1024

KERNEL_ARGUMENTS = (
    # The model has no security processor to load firmware, and no power or video blocks.
    "amdgpu.fw_load_type=0 amdgpu.ip_block_mask=0x1f",
    # A busy host, or a test that stalls an engine, must not trigger a GPU reset.
    "amdgpu.lockup_timeout=600000",
)

ROM_SIZE = 4096
ROM_BLOCKS = ROM_SIZE // 512
# Offsets of the parts of the BIOS.
PCI_DATA, ATOM_HEADER, COMMAND_LIST, DATA_LIST = 0x1C0, 0x200, 0x240, 0x340
FIRMWARE_INFO, SMU_INFO, GFX_INFO, ASIC_INIT = 0x400, 0x500, 0x600, 0x700
BIOS_SCRATCH = 0x4C

# For each file: the header's major version, and the code version that amdgpu and ROCm expect.
FIRMWARE = {"rlc": (2, 17), "mec": (1, 78), "sdma": (1, 8)}


def video_bios() -> bytes:
    rom = bytearray(ROM_SIZE)

    def table(at: int, size: int, version: tuple[int, int], body: bytes) -> None:
        rom[at : at + 4 + len(body)] = pack("<HBB", size, *version) + body

    # An option ROM's header. Its code type keeps the guest's firmware from running it.
    pack_into("<HB21xH", rom, 0, 0xAA55, ROM_BLOCKS, PCI_DATA)
    efi_code, last_image = 3, 0x80
    pack_into("<4sHH2xH", rom, PCI_DATA, b"PCIR", 0x1002, 0x740F, 0x18)
    pack_into("<H2xBB", rom, PCI_DATA + 0x10, ROM_BLOCKS, efi_code, last_image)

    # ATOM's signature, date and part number, and the pointers to its lists of tables.
    pack_into("<10s14xH6x14s", rom, 0x30, b" 761295520", ATOM_HEADER, b"01/01/26 00:00")
    pack_into("16s", rom, 0x80, b"GPUP2P-LAB-MI210")
    table(ATOM_HEADER, 0x28, (2, 2), pack("<4s22xHH", b"ATOM", COMMAND_LIST, DATA_LIST))
    pack_into("<H", rom, COMMAND_LIST + 4, ASIC_INIT)
    for index, at in {4: FIRMWARE_INFO, 8: SMU_INFO, 14: GFX_INFO}.items():
        pack_into("<H", rom, DATA_LIST + 4 + 2 * index, at)

    # Clocks are in units of 10 kHz.
    engine_clock, memory_clock, reference_clock = 80000, 160000, 10000
    table(FIRMWARE_INFO, 0x6C, (3, 4), pack("<III8xI", 1, engine_clock, memory_clock, BIOS_SCRATCH))
    table(SMU_INFO, 0x40, (3, 1), pack("<12xI", reference_clock))
    engines, compute_units, arrays, back_ends, caches = 1, 8, 1, 1, 4
    table(
        GFX_INFO, 0x50, (2, 4), pack("<2xBxBBBB", engines, compute_units, arrays, back_ends, caches)
    )
    registers, wave_size, waves, lds_kb, scratch_slots = 256, 64, 8, 64, 32
    pack_into("<H4xHHH3xB", rom, GFX_INFO + 48, registers, wave_size, waves, lds_kb, scratch_slots)

    # The ASIC_INIT table is one instruction, which sets the "done" bit in a scratch register.
    move_to_register, from_constant, init_complete, end = 1, 5, 0x200, 91
    code = pack("<2xBBHIB", move_to_register, from_constant, BIOS_SCRATCH + 7, init_complete, end)
    table(ASIC_INIT, 4 + len(code), (1, 1), code)
    return bytes(rom)


def firmware(major: int, version: int) -> bytes:
    """Returns a firmware image that has the common header and all-zero code."""
    header_size, code_size, feature_version = 256, 256, 44
    size = header_size + code_size
    header = pack(
        "<IIH6xIII4xI", size, header_size, major, version, code_size, header_size, feature_version
    )
    return header.ljust(size, b"\0")


def write_firmware(folder: Path) -> None:
    (folder / "amdgpu").mkdir(parents=True)
    for name, (major, version) in FIRMWARE.items():
        (folder / f"amdgpu/aldebaran_{name}.bin").write_bytes(firmware(major, version))
