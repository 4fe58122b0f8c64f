// SPDX-License-Identifier: MIT
// For tests in shell: `edu load FILE` and `edu write ADDRESS LENGTH`.
#include "edu.hpp"

int main(int argc, char** argv) {
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (words.size() == 2 && words[0] == "load") {
        const std::string bytes = test::read_file(words[1]);
        test::Edu().load(std::as_bytes(std::span(bytes)));
    } else if (words.size() == 3 && words[0] == "write") {
        test::Edu().write({std::stoull(words[1], nullptr, 0)}, std::stoul(words[2]));
    } else {
        return 2;
    }
    return 0;
}
