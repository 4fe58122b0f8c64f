// SPDX-License-Identifier: MIT
#include "../any_input.hpp"

/// Takes the input as text, and then as registers, which text mutations would seldom reach.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    test::answer({reinterpret_cast<const char*>(data), size});

    std::vector<std::uint8_t> config(data, data + size);
    config.resize(4096);
    try {
        const doctor::Machine machine{{doctor::decode({}, config)}};
        to_text(doctor::analyse(machine, "", ""), false);
    } catch (const doctor::BadInput&) { // NOLINT(bugprone-empty-catch): a refusal is an answer
    }
    return 0;
}
