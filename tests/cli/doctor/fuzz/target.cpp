// SPDX-License-Identifier: MIT
#include "../any_input.hpp"

/// Parses the input first as a text dump and then as raw configuration space, because mutations of
/// the text would rarely reach the register decoder.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    test::answer({reinterpret_cast<const char*>(data), size});

    std::vector<std::uint8_t> config(data, data + size);
    config.resize(4096);
    try {
        inventory::Machine machine{{inventory::decode({}, config)}};
        recognise(machine);
        to_text(doctor::analyse(machine, "", ""), false);
    } catch (const cli::UsageError&) { // NOLINT(bugprone-empty-catch): rejection is allowed
    }
    return 0;
}
