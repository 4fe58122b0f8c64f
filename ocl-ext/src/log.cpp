// SPDX-License-Identifier: MIT
#include "log.hpp"

#include <charconv>
#include <cstdio>
#include <map>
#include <mutex>
#include <set>

namespace ocl {

namespace {

/// The index of the variable's value among `choices`; 0 if it is unset.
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
    result.policy =
        p2p::WaitPolicy(choose(result, "GPUP2P_WAIT", {"adaptive", "spin", "interrupt"}));
    result.always_stage = choose(result, "GPUP2P_EXTERNAL", {"auto", "staged"}) == 1;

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

struct Log {
    std::mutex mutex;
    std::map<cl_context, std::pair<Notify, void*>> callbacks;
    std::set<std::string> noticed;
};

void print(const std::string& text) {
    if (settings().log != Settings::Log::off)
        std::fprintf(stderr, "gpup2p: %s\n", text.c_str());
}

} // namespace

const Settings& settings() {
    static const Settings& read = *new Settings(read_settings());
    return read;
}

void remember_callback(cl_context context, Notify notify, void* data) {
    Log& log = immortal<Log>();
    const std::scoped_lock lock(log.mutex);
    if (notify)
        log.callbacks[context] = {notify, data};
    else
        log.callbacks.erase(context);
}

void report(cl_context context, const std::string& text) {
    print(text);
    Log& log = immortal<Log>();
    std::unique_lock lock(log.mutex);
    if (const auto found = log.callbacks.find(context); found != log.callbacks.end()) {
        const auto [notify, data] = found->second;
        lock.unlock();
        notify(("gpup2p: " + text).c_str(), nullptr, 0, data);
    }
}

void notice(const std::string& text) {
    Log& log = immortal<Log>();
    const std::scoped_lock lock(log.mutex);
    if (log.noticed.insert(text).second)
        print(text);
}

void trace(const std::string& text) {
    if (settings().log == Settings::Log::verbose)
        print(text);
}

cl_int report_exception(cl_context context, const char* call, cl_int code) noexcept {
    try {
        throw;
    } catch (const std::bad_alloc&) {
        return CL_OUT_OF_HOST_MEMORY;
    } catch (const std::exception& error) {
        report(context, std::string(call) + ": " + error.what());
        const auto* failure = dynamic_cast<const Failure*>(&error);
        return failure ? failure->code : code;
    }
}

} // namespace ocl
