// SPDX-License-Identifier: MIT
// Every test program's main. It adds the one line for each test that tests/run counts.
#define CATCH_CONFIG_RUNNER
#include "support/catch.hpp"

#ifdef GPUP2P_CATCH_V3
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_case_info.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#endif

#include <iostream>

namespace {

#ifdef GPUP2P_CATCH_V3
using Listener = Catch::EventListenerBase;
const std::string& name_of(const Catch::TestCaseStats& stats) { return stats.testInfo->name; }
#else
using Listener = Catch::TestEventListenerBase;
const std::string& name_of(const Catch::TestCaseStats& stats) { return stats.testInfo.name; }
#endif

std::string skip_reason;

struct ResultLines : Listener {
    using Listener::Listener;

    void testCaseEnded(const Catch::TestCaseStats& stats) override {
        const auto& assertions = stats.totals.assertions;
        if (assertions.failed > 0)
            std::cout << "not ok - " << name_of(stats);
        else if (!skip_reason.empty())
            std::cout << "skip - " << name_of(stats) << ": " << skip_reason;
        else if (assertions.passed == 0)
            std::cout << "not ok - " << name_of(stats) << ": asserts nothing";
        else
            std::cout << "ok - " << name_of(stats);
        std::cout << std::endl;
        skip_reason.clear();
    }
};

} // namespace

CATCH_REGISTER_LISTENER(ResultLines)

void test::note_skip(const std::string& why) { skip_reason = why; }

int main(int argc, char** argv) { return Catch::Session().run(argc, argv); }
