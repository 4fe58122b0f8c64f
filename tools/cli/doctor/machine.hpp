// SPDX-License-Identifier: MIT
// The description of a machine, read either from the running system or from a saved lspci dump. The
// analysis uses nothing else.
#pragma once

#include <p2p/pin_info.hpp>

#include <array>
#include <map>
#include <span>
#include <stdexcept>

namespace doctor {

/// Thrown for input that cannot be analysed. The message gives the cause and the fix.
struct BadInput : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline const std::string dump_command = "sudo lspci -vvvxxxx > lspci.txt";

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
    unsigned payload = 0;
    unsigned best_payload = 0;
};

struct Bar {
    unsigned index = 0;
    std::uint64_t address = 0;
    std::uint64_t size = 0;    ///< 0 if unknown
    std::uint64_t largest = 0; ///< the largest size that Resizable BAR offers, or 0
    bool prefetchable = false; ///< set only for a dump, where sizes may be missing
};

struct Function {
    p2p::PciAddress address;
    std::string name;
    std::uint16_t vendor = 0;
    std::uint16_t device = 0;
    std::uint16_t device_class = 0;
    std::optional<std::uint8_t> secondary_bus; ///< set only for a bridge
    bool decodes_memory = false;
    bool bus_master = false;
    std::vector<Bar> bars; ///< memory BARs

    /// False if some capabilities could not be read, in which case the next four members may be
    /// incomplete.
    bool complete = false;
    std::optional<Express> express;
    std::uint16_t acs_redirects = 0; ///< the PCI_ACS_CTRL_* bits that send peer traffic upstream
    std::uint32_t uncorrected_errors = 0;
    std::uint32_t corrected_errors = 0;

    // The remaining members are known only for the running system, not for a dump.
    std::string driver;
    std::string iommu; ///< "off", or the type of its IOMMU group
    int numa_node = -1;
    unsigned dma_bits = 0;
    std::uint64_t vram = 0;
    std::uint64_t logged_errors = 0; ///< AER errors that Linux has counted and cleared
    std::string peer_node;           ///< the card's device file, if it is enabled
    std::string gpu_node;
    std::string forbidden_node; ///< either of those two files, if this user cannot open it
    std::string missing_node;   ///< either of them, if this container was not given it

    [[nodiscard]] bool is_gpu() const;
    [[nodiscard]] bool is_amd() const;
    [[nodiscard]] bool translated() const { return iommu.starts_with("DMA"); }
    /// Returns the BAR that maps the GPU's VRAM, or null if it has no memory BAR.
    [[nodiscard]] const Bar* aperture() const;
};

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

    [[nodiscard]] const Function* find(const p2p::PciAddress& address) const;
    [[nodiscard]] const Function* parent(const Function& function) const;
};

/// Decodes at least 64 bytes of configuration space. Throws BadInput if the capability list has a
/// loop.
Function decode(const p2p::PciAddress& address, std::span<const std::uint8_t> config);

inline constexpr std::size_t max_dump_size = std::size_t{32} << 20U;
/// Parses the saved output of `lspci -xxxx`. Throws BadInput if it is not valid.
Machine read_dump(std::string_view bytes);

Machine read_live();
System read_system();
/// Fills in each function's name from the PCI ID database.
void add_names(Machine& machine);

} // namespace doctor
