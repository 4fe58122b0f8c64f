// SPDX-License-Identifier: MIT
// For LD_PRELOAD: pauses the OpenCL runtime's own threads whenever they release a lock. That makes
// their races with the layer's threads likely.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <string_view>

extern "C" [[gnu::visibility("default")]] int pthread_mutex_unlock(pthread_mutex_t* mutex) {
    using Unlock = int (*)(pthread_mutex_t*);
    static const auto unlock = reinterpret_cast<Unlock>(::dlsym(RTLD_NEXT, "pthread_mutex_unlock"));
    const int result = unlock(mutex);
    std::array<char, 16> name{};
    ::prctl(PR_GET_NAME, name.data());
    if (::gettid() != ::getpid() && !std::string_view(name.data()).starts_with("gpup2p"))
        ::usleep(2000);
    return result;
}
