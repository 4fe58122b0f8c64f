// SPDX-License-Identifier: MIT
// The description of a machine, read either from the running system or from a saved lspci dump. The
// analysis uses nothing else.
#pragma once

#include "support/text.hpp"

#include <p2p/internal/gpu_drivers.hpp>
#include <p2p/pin_info.hpp>

#include <array>
#include <map>
#include <set>
#include <span>

namespace inventory {

using namespace cli;

inline const std::string dump_command = "sudo lspci -vvvxxxx > lspci.txt";

inline constexpr std::uint16_t amd = 0x1022;
inline constexpr std::uint16_t ati = 0x1002;
inline constexpr std::uint16_t intel = 0x8086;

bool has(const auto& list, const auto& item) { return std::ranges::count(list, item) != 0; }

struct LinkRate {
    unsigned generation = 0; ///< 1 is 2.5 GT/s; 0 if unknown
    unsigned width = 0;

    [[nodiscard]] bool known() const { return generation != 0 && width != 0; }
    [[nodiscard]] double gigatransfers() const;
    /// Returns the maximum throughput in GB/s for writes of `payload` bytes each.
    [[nodiscard]] double ceiling(unsigned payload) const;
};

struct Express {
    unsigned type = 0; ///< PCI_EXP_TYPE_*
    LinkRate link;
    LinkRate best_link;
    unsigned payload = 0; ///< 0 if unknown
    unsigned best_payload = 0;
    bool link_active = false; ///< only some ports report this
};

struct Bar {
    unsigned index = 0;
    std::uint64_t address = 0;
    std::uint64_t size = 0;    ///< 0 if unknown
    std::uint64_t largest = 0; ///< the largest size that Resizable BAR offers, or 0
    bool prefetchable = false;
};

/// A BAR as Linux has assigned it, which is what lspci's Region lines show.
struct Region {
    Bar bar;
    bool wide = false;            ///< it has 64 bits
    bool enhanced = false;        ///< its address is fixed, and is in no register
    bool not_in_register = false; ///< lspci saw that the register is 0
};

/// The virtual functions that a physical function has enabled.
struct VirtualFunctions {
    std::uint16_t count = 0;
    std::uint16_t offset = 0; ///< from the physical function's routing ID to that of the first
    std::uint16_t stride = 0;
    std::uint16_t device = 0;
};

struct Function {
    p2p::PciAddress address;
    std::string name;
    std::string heading; ///< its first line in a dump, in lower case
    std::uint16_t vendor = 0;
    std::uint16_t device = 0;
    bool device_known = true; ///< false if a dump has only a name that stands for no single ID
    std::uint16_t device_class = 0;
    bool emulated = false;                     ///< it has QEMU's subsystem ID
    bool is_virtual = false;                   ///< it is a virtual function
    bool silent = false;                       ///< its registers read as all ones
    std::optional<std::uint8_t> secondary_bus; ///< set only for a bridge
    bool command_known = false;                ///< the next two members could be read
    bool decodes_memory = false;
    bool bus_master = false;
    std::vector<Bar> bars;      ///< memory BARs
    bool lost_bars = false;     ///< Linux assigned an address that the register no longer holds
    bool bars_confirmed = true; ///< false if the dump's form would not show that

    /// False if some capabilities could not be read, in which case the next five members may be
    /// incomplete.
    bool complete = false;
    std::optional<Express> express;
    std::uint16_t acs_redirects = 0; ///< the PCI_ACS_CTRL_* bits that send peer traffic upstream
    std::uint32_t uncorrected_errors = 0;
    std::uint32_t corrected_errors = 0;
    VirtualFunctions virtual_functions;
    std::string why_incomplete; ///< continues "The dump ..."

    // recognise() sets these.
    std::optional<p2p::PciAddress> above;    ///< the bridge that leads to it
    std::optional<p2p::PciAddress> physical; ///< of a virtual function
    bool on_die = false;                     ///< it is part of the CPU
    bool is_apu = false;
    bool behind_gpu_switch = false; ///< its link is inside the GPU's chip
    bool tunnelled = false;         ///< its link is a tunnel through Thunderbolt or USB4

    std::string driver;
    int numa_node = -1;

    // The remaining members are known only for the running system, not for a dump.
    std::string iommu; ///< "off", or the type of its IOMMU group
    unsigned dma_bits = 0;
    std::uint64_t vram = 0;
    std::uint64_t logged_errors = 0; ///< AER errors that Linux has counted and cleared
    std::string peer_node;           ///< the card's device file, if it is enabled
    std::string gpu_node;
    std::string forbidden_node; ///< either of those two files, if this user cannot open it
    std::string missing_node;   ///< either of them, if this container was not given it

    [[nodiscard]] bool is_gpu() const;
    /// Returns whether ROCm runs on its driver or, if none is known, on its vendor's usual one.
    [[nodiscard]] bool is_amd() const;
    [[nodiscard]] p2p::detail::GpuKind gpu_kind() const;
    [[nodiscard]] bool is(std::uint16_t maker, std::initializer_list<int> devices) const;
    /// Returns whether its name contains `words`, which are in lower case.
    [[nodiscard]] bool mentions(std::string_view words) const;
    [[nodiscard]] bool is_type(unsigned type) const { return express && express->type == type; }
    /// Linux numbers VMD's domains above those that firmware can use.
    [[nodiscard]] bool behind_vmd() const { return address.domain > UINT16_MAX; }
    [[nodiscard]] bool translated() const { return iommu.starts_with("DMA"); }
    /// Returns the BAR that maps the GPU's VRAM, or null if it has no memory BAR.
    [[nodiscard]] const Bar* aperture() const;
};

/// Some of a machine's functions.
using Chain = std::vector<const Function*>;

std::string name_of(const Function& function);
/// Returns vendor:device.
std::string id_of(const Function& function);

struct Module {
    bool loaded = false;
    bool installed = false; ///< for the running kernel
    bool out_of_tree = false;
};

/// The software configuration of the running system.
struct System {
    std::string release;
    std::pair<unsigned, unsigned> version;
    std::optional<bool> p2pdma; ///< Linux build options; empty if they could not be read
    std::optional<bool> move_notify;
    bool encrypts_memory = false;
    bool cpu_forwards = false; ///< Linux trusts every host bridge of this CPU
    std::map<std::string, Module> modules;
    bool headers = false;
    bool dkms = false;
    bool in_dkms = false;
    bool needs_signature = false;
    std::map<std::pair<int, int>, unsigned> numa_distance;
    std::string rocm;         ///< its version; empty if absent
    bool kfd_missing = false; ///< Linux has /dev/kfd, but the file does not exist here
    bool kfd_usable = false;
    bool kfd_exports = true; ///< false only if KFD is known to be unable to export dma-bufs
    std::string loader;      ///< the OpenCL loader's file; empty if absent
    bool loader_layers = false;

    [[nodiscard]] Module module(std::string_view name) const;
};

struct Machine {
    std::vector<Function> functions; ///< by address
    std::optional<System> system;    ///< empty for a dump
    std::string hypervisor;          ///< empty unless it is a virtual machine

    [[nodiscard]] const Function* find(const p2p::PciAddress& address) const;
    [[nodiscard]] const Function* parent(const Function& function) const;

    template <typename Test>
    [[nodiscard]] Chain functions_that(Test test) const {
        Chain found;
        for (const Function& function : functions)
            if (test(function))
                found.push_back(&function);
        return found;
    }
};

/// Decodes at least 64 bytes of configuration space. Throws UsageError if the capability list has a
/// loop.
Function decode(const p2p::PciAddress& address, std::span<const std::uint8_t> config);

/// Replaces the BARs that were decoded from the registers with Linux's, and compares the two.
void take_regions(const std::vector<Region>& regions, Function& function);
/// The same for a dump that does not show the registers.
void take_regions_alone(const std::vector<Region>& regions, Function& function);

/// Completes a machine whose functions are in order of address.
void recognise(Machine& machine);

/// Returns the functions that a PCI address or vendor:device names. Throws UsageError if there is
/// none. `option` is the selector's name for that message.
Chain select(const Machine& machine, std::string_view selector, const std::string& option);

/// Reads the running machine's PCI functions, and leaves its System empty.
Machine read_bus();
/// Returns as much of a function's configuration space as this user may read.
std::vector<std::uint8_t> read_config(const p2p::PciAddress& address);
Machine read_live();
System read_system();
/// Returns the file of the OpenCL loader that dlopen() finds, or an empty string.
std::string opencl_loader();

/// Returns the device's name, or an empty string if the database lacks it.
std::string device_name(std::uint16_t vendor, std::uint16_t device);

/// Sets the class, the IDs and the name from what follows the address in a dump, such as "Memory
/// controller: Xilinx Corporation Device 7024". Returns false if lspci prints no such line.
/// `searched` collects the vendors whose devices one dump has looked up, in order to limit them.
bool identify(std::string_view heading, Function& function, std::set<std::uint16_t>& searched);

} // namespace inventory
