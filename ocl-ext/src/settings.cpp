// SPDX-License-Identifier: MIT
#include "settings.hpp"

#include <p2p/internal/text.hpp>

namespace ocl {
namespace {

using namespace p2p::detail;

/// Returns the index of the variable's value in `choices`. Returns 0 if the variable is unset, or
/// if it is invalid, in which case the error is recorded in `result`.
std::size_t choose(Settings& result, const char* name, std::initializer_list<std::string> choices) {
    const std::string value = setting(name);
    const auto* const choice = std::ranges::find(choices, value);
    if (choice != choices.end())
        return choice - choices.begin();
    if (!value.empty())
        result.error =
            std::string(name) + " is '" + value + "': use one of " + joined(choices, ", ");
    return 0;
}

Settings read_settings() {
    Settings result;
    result.log = Settings::Log(choose(result, "GPUP2P_LOG", {"normal", "off", "verbose"}));
    constexpr std::size_t gpu = 3;
    const std::size_t wait =
        choose(result, "GPUP2P_WAIT", {"adaptive", "spin", "interrupt", "gpu"});
    result.gpu_wait = wait == gpu;
    result.policy = result.gpu_wait ? p2p::WaitPolicy::interrupt : p2p::WaitPolicy(wait);
    result.always_stage = choose(result, "GPUP2P_EXTERNAL", {"auto", "staged"}) == 1;
    result.send_whole = choose(result, "GPUP2P_STAGED_SEND", {"changes", "whole"}) == 1;
    result.stop_on_release = choose(result, "GPUP2P_STOP_ON_RELEASE", {"0", "1"}) == 1;

    const std::string text = setting("GPUP2P_WAIT_TIMEOUT_MS");
    if (const auto ms = whole_number<std::uint32_t>(text); !ms && !text.empty())
        result.error = "GPUP2P_WAIT_TIMEOUT_MS is '" + text +
                       "': give whole milliseconds under 2^32, or 0 for no timeout";
    else if (ms > 0U)
        result.timeout = std::chrono::milliseconds(*ms);
    return result;
}

} // namespace

const Settings& settings() {
    static const Settings& read = *new Settings(read_settings());
    return read;
}

} // namespace ocl
