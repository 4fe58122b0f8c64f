// SPDX-License-Identifier: MIT
// Every test program's main. It adds a result line for each test, and the closing count.
// With --cases, it only names the tests, as those lines do.
#define CATCH_CONFIG_RUNNER
#include "support/catch.hpp"

#ifdef GPUP2P_CATCH_V3
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_case_info.hpp>
#include <catch2/interfaces/catch_interfaces_registry_hub.hpp>
#include <catch2/interfaces/catch_interfaces_testcase.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#endif

#include <filesystem>
#include <iostream>

namespace {

#ifdef GPUP2P_CATCH_V3
using Listener = Catch::EventListenerBase;
const auto& all_tests() { return Catch::getRegistryHub().getTestCaseRegistry().getAllInfos(); }
#else
using Listener = Catch::TestEventListenerBase;
const auto& all_tests() { return Catch::getRegistryHub().getTestCaseRegistry().getAllTests(); }
#endif

std::string program;
std::string skip_reason;
int reported = 0;
bool failed = false;

// Catch2 v2 hands out references, and v3 pointers.
std::string name_of(const Catch::TestCaseInfo& test) { return test.name + " [" + program + "]"; }
[[maybe_unused]] std::string name_of(const Catch::TestCaseInfo* test) { return name_of(*test); }

struct ResultLines : Listener {
    using Listener::Listener;

    void testCaseEnded(const Catch::TestCaseStats& stats) override {
        const auto& assertions = stats.totals.assertions;
        const std::string name = name_of(stats.testInfo);
        std::string line = "ok - " + name;
        if (assertions.failed > 0)
            line = "\nnot ok - " + name;
        else if (!skip_reason.empty())
            line = "skip - " + name + ": " + skip_reason;
        else if (assertions.passed == 0)
            line = "\nnot ok - asserts nothing: " + name;
        std::cout << line << '\n' << std::flush;
        failed = failed || line.starts_with("\nnot ok");
        ++reported;
        skip_reason.clear();
    }
};

} // namespace

CATCH_REGISTER_LISTENER(ResultLines)

void test::note_skip(const std::string& why) { skip_reason = why; }

int main(int argc, char** argv) {
    program = std::filesystem::path(argv[0]).filename();
    if (argc == 2 && argv[1] == std::string_view("--cases")) {
        for (const auto& test : all_tests())
            std::cout << name_of(test) << '\n';
        return 0;
    }
    const int status = Catch::Session().run(argc, argv);
    std::cout << "1.." << reported << '\n';
    return status != 0 ? status : static_cast<int>(failed);
}
