// SPDX-License-Identifier: MIT
#include "log.hpp"

#include "settings.hpp"

#include <cstdio>
#include <map>
#include <set>

namespace ocl {

namespace {

struct Log {
    std::map<cl_context, std::pair<Notify, void*>> callbacks;
    std::set<std::string> noticed;
};

void print(const std::string& text) {
    if (settings().log != Settings::Log::off)
        std::fprintf(stderr, "gpup2p: %s\n", text.c_str());
}

} // namespace

void remember_callback(cl_context context, Notify notify, void* data) {
    const Locked<Log> log;
    if (notify)
        log->callbacks[context] = {notify, data};
    else
        log->callbacks.erase(context);
}

void report(cl_context context, const std::string& text) {
    print(text);
    Locked<Log> log;
    if (const auto found = log->callbacks.find(context); found != log->callbacks.end()) {
        const auto [notify, data] = found->second;
        log.unlock();
        notify(("gpup2p: " + text).c_str(), nullptr, 0, data);
    }
}

void notice(const std::string& text) {
    const Locked<Log> log;
    if (log->noticed.insert(text).second)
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
    } catch (const Failure& failure) {
        report(context, std::string(call) + ": " + std::string(failure.cause()));
        return failure.code;
    } catch (const std::exception& error) {
        report(context, std::string(call) + ": " + error.what());
        return code;
    }
}

} // namespace ocl
