// SPDX-License-Identifier: MIT
#include "machine.hpp"

#include <memory>

extern "C" {
#include <pci/pci.h>
}

namespace inventory {
namespace {

/// Indexing a vendor's devices takes some milliseconds, and no real machine has so many vendors.
constexpr std::size_t max_searched_vendors = 64;
constexpr std::size_t longest_name = 256;

/// Names, in lower case, and their IDs. Some names have several.
using Index = std::multimap<std::string, std::uint16_t, std::less<>>;

void ignore_warning(char* /*format*/, ...) {}

/// libpci only finds the name of an ID, so each index is made by trying every ID.
class Database {
public:
    Database() {
        // Looking up names needs no bus access, but pci_init() requires an access method. An empty
        // dump is one that always works.
        std::string parameter = "dump.name";
        std::string empty = "/dev/null";
        library_->method = PCI_ACCESS_DUMP;
        library_->warning = ignore_warning;
        pci_set_param(library_.get(), parameter.data(), empty.data());
        pci_init(library_.get());
    }

    std::string name(int what, unsigned first, unsigned second = 0) {
        const char* found =
            pci_lookup_name(library_.get(), buffer_.data(), static_cast<int>(buffer_.size()),
                            what | PCI_LOOKUP_NO_NUMBERS | PCI_LOOKUP_NO_HWDB, first, second);
        std::string text = found ? found : "";
        std::erase_if(text, [](char each) { return each < ' ' || each > '~'; });
        return text;
    }

    const Index& classes() { return index(PCI_LOOKUP_CLASS, 0); }
    const Index& vendors() { return index(PCI_LOOKUP_VENDOR, 0); }
    const Index& devices(std::uint16_t vendor) { return index(PCI_LOOKUP_DEVICE, vendor); }

private:
    const Index& index(int what, std::uint16_t vendor) {
        const auto [entry, is_new] = indexes_.try_emplace({what, vendor});
        for (unsigned id = 0; is_new && id <= UINT16_MAX; ++id) {
            const std::string found =
                what == PCI_LOOKUP_DEVICE ? name(what, vendor, id) : name(what, id);
            // An unknown subclass gets the name of its class and its own number.
            if (!found.empty() && (what != PCI_LOOKUP_CLASS || !found.ends_with(']')))
                entry->second.emplace(lower_case(found), id);
        }
        return entry->second;
    }

    std::unique_ptr<pci_access, decltype(&pci_cleanup)> library_{pci_alloc(), pci_cleanup};
    std::array<char, longest_name> buffer_{};
    std::map<std::pair<int, std::uint16_t>, Index> indexes_;
};

Database& database() {
    static Database one;
    return one;
}

/// Parses the four hex digits that end `text`, in brackets or not.
std::optional<std::uint16_t> final_id(std::string_view text) {
    if (text.ends_with(']'))
        text.remove_suffix(1);
    const std::string_view last = text.substr(text.find_last_of(" [") + 1);
    return last.size() == 4 ? whole_number<std::uint16_t>(last, 16) : std::nullopt;
}

/// Finds "vendor:device" at the end of `text`, as -n and -nn print it.
bool take_ids(std::string_view text, Function& function) {
    const std::size_t colon = text.rfind(':');
    if (colon == std::string_view::npos || contains(text.substr(colon), " "))
        return false;
    const auto vendor = final_id(text.substr(0, colon));
    const auto device = final_id(text.substr(colon + 1));
    if (!vendor || !device)
        return false;
    function.vendor = *vendor;
    function.device = *device;
    function.device_known = true;
    return true;
}

void look_up(std::string_view words, Function& function, std::set<std::uint16_t>& searched) {
    // The vendor's name is the longest one with which the words start.
    const std::string lower = lower_case(words.substr(0, longest_name));
    const Index& vendors = database().vendors();
    std::size_t end = lower.size();
    while (end != std::string::npos && !vendors.contains(std::string_view(lower).substr(0, end)))
        end = end == 0 ? std::string::npos : lower.rfind(' ', end - 1);
    if (end == std::string::npos)
        return;
    const std::string name = lower.substr(std::min(lower.size(), end + 1));
    const auto number =
        name.size() == 11 && name.starts_with("device ") ? final_id(name) : std::nullopt;
    if (!number)
        function.name = words.substr(lower.size() - name.size(), name.size());
    function.device = number.value_or(0);
    function.device_known = number.has_value();

    // Of vendors with the same name, take the one that has this device, or else the most devices.
    std::size_t most = 0;
    const auto [first, last] = vendors.equal_range(lower.substr(0, end));
    function.vendor = first->second;
    if (number && std::next(first) == last)
        return;
    for (auto vendor = first; vendor != last; ++vendor) {
        if (searched.size() < max_searched_vendors)
            searched.insert(vendor->second);
        if (!searched.contains(vendor->second))
            continue;
        const Index& devices = database().devices(vendor->second);
        if (const auto found = devices.find(name); found != devices.end()) {
            function.vendor = vendor->second;
            function.device_known = devices.count(name) == 1;
            function.device = function.device_known ? found->second : 0;
            return;
        }
        if (devices.size() > most) {
            most = devices.size();
            function.vendor = vendor->second;
        }
    }
}

} // namespace

std::string device_name(std::uint16_t vendor, std::uint16_t device) {
    return database().name(PCI_LOOKUP_DEVICE, vendor, device);
}

bool identify(std::string_view heading, Function& function, std::set<std::uint16_t>& searched) {
    function.device_known = false;
    const std::string lower = lower_case(heading);
    if (!contains(lower, ": "))
        return false;
    const std::string_view kind = before(lower, ": ");
    std::optional<std::uint16_t> device_class = final_id(kind);
    if (!device_class) {
        const Index& classes = database().classes();
        if (const auto found = classes.find(kind); found != classes.end())
            device_class = found->second;
    }
    function.device_class = device_class.value_or(0);

    std::string_view words = before(before(behind(lower, ": "), " (rev"), " (prog-if");
    words = words.substr(0, words.find_last_not_of(' ') + 1);
    if (!take_ids(words, function))
        look_up(heading.substr(kind.size() + 2, words.size()), function, searched);
    return device_class || function.vendor != 0;
}

} // namespace inventory
