// SPDX-License-Identifier: MIT
#include "settings.hpp"

#include <charconv>
#include <cstdlib>
#include <cstring>

namespace ocl {
namespace {

/// Returns the index of the variable's value in `choices`. Returns 0 if the variable is unset, or
/// if it is invalid, in which case the error is recorded in `result`.
std::size_t choose(Settings& result, const char* name, std::initializer_list<const char*> choices) {
    const char* value = std::getenv(name);
    if (!value || !*value)
        return 0;
    std::string known;
    for (const auto* choice = choices.begin(); choice != choices.end(); ++choice) {
        if (std::strcmp(*choice, value) == 0)
            return choice - choices.begin();
        known += (known.empty() ? "" : ", ") + std::string(*choice);
    }
    result.error = std::string(name) + " is '" + value + "': use one of " + known;
    return 0;
}

Settings read_settings() {
    Settings result;
    constexpr Settings::Log logs[] = {Settings::Log::normal, Settings::Log::off,
                                      Settings::Log::verbose};
    result.log = logs[choose(result, "GPUP2P_LOG", {"normal", "off", "verbose"})];
    constexpr std::size_t gpu = 3;
    const std::size_t wait =
        choose(result, "GPUP2P_WAIT", {"adaptive", "spin", "interrupt", "gpu"});
    result.gpu_wait = wait == gpu;
    result.policy = result.gpu_wait ? p2p::WaitPolicy::interrupt : p2p::WaitPolicy(wait);
    result.always_stage = choose(result, "GPUP2P_EXTERNAL", {"auto", "staged"}) == 1;
    result.stop_on_release = choose(result, "GPUP2P_STOP_ON_RELEASE", {"0", "1"}) == 1;

    if (const char* text = std::getenv("GPUP2P_WAIT_TIMEOUT_MS"); text && *text) {
        std::uint32_t ms = 0;
        const auto [end, error] = std::from_chars(text, text + std::strlen(text), ms);
        if (error != std::errc() || *end != '\0')
            result.error = std::string("GPUP2P_WAIT_TIMEOUT_MS is '") + text +
                           "': give whole milliseconds under 2^32, or 0 for no timeout";
        else if (ms != 0)
            result.timeout = std::chrono::milliseconds(ms);
    }
    return result;
}

} // namespace

const Settings& settings() {
    static const Settings& read = *new Settings(read_settings());
    return read;
}

} // namespace ocl
