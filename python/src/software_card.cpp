// SPDX-License-Identifier: MIT
// The class gpup2p._native.SoftwareCard. An access may wait for a GPU's copy, so it releases the
// GIL.
#include "binding.hpp"

#include <p2p/software_card.hpp>

namespace binding {

using p2p::SoftwareCard;

void define_software_card(py::module_& module) {
    using Unlocking = py::call_guard<Unlocked>;
    py::class_<SoftwareCard>(module, "SoftwareCard")
        .def(py::init<>())
        .def(
            "write",
            [](const SoftwareCard& card, std::uint64_t to, std::string_view data) {
                card.write({to}, std::as_bytes(std::span(data)));
            },
            Unlocking())
        .def("read",
             [](const SoftwareCard& card, std::uint64_t from, std::size_t size) {
                 // The pages are not touched before the range has been checked.
                 const auto data = std::make_unique_for_overwrite<char[]>(size);
                 (Unlocked(),
                  card.read({from}, std::as_writable_bytes(std::span(data.get(), size))));
                 return py::bytes(data.get(), size);
             })
        .def(
            "signal",
            [](const SoftwareCard& card, std::uint64_t marker, std::uint32_t value) {
                card.signal({marker}, value);
            },
            Unlocking())
        .def(
            "load", [](const SoftwareCard& card, std::uint64_t word) { return card.load({word}); },
            Unlocking())
        .def("unplug", &SoftwareCard::unplug, Unlocking());
}

} // namespace binding
