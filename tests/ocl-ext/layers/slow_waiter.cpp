// SPDX-License-Identifier: MIT
// For LD_PRELOAD: pauses the layer's waiter thread whenever it releases a lock, also inside the
// OpenCL runtime. That makes races with the layer's other threads happen every time.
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
    if (std::string_view(name.data()) == "gpup2p-wait")
        ::usleep(15000);
    return result;
}
