// SPDX-License-Identifier: MIT
// Overrides the libc and libdrm functions through which ROCm calls the Linux kernel.
#undef _FORTIFY_SOURCE
#include "sim.hpp"

#include <amdgpu.h>
#include <amdgpu_drm.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <xf86drm.h>

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdarg>
#include <cstdio>

#define REAL(name) reinterpret_cast<decltype(&(name))>(::dlsym(RTLD_NEXT, #name))
#define REAL_DRM(name)                                                                             \
    reinterpret_cast<decltype(&(name))>(::dlsym(::dlopen("libdrm_amdgpu.so.1", RTLD_NOW), #name))

namespace {

/// /dev/kfd is simulated by a memfd. It is identified by inode, because its fd gets duplicated.
std::atomic<ino_t> kfd_inode = 0;
std::atomic<dev_t> kfd_device = 0;

int open_kfd() {
    static const int fd = ::memfd_create("kfd", MFD_CLOEXEC);
    struct stat status = {};
    ::fstat(fd, &status);
    kfd_device = status.st_dev;
    kfd_inode = status.st_ino;
    return ::fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

bool is_kfd(int fd) {
    struct stat status = {};
    return kfd_inode != 0 && ::fstat(fd, &status) == 0 && status.st_ino == kfd_inode &&
           status.st_dev == kfd_device;
}

std::string redirect(std::string_view path) {
    constexpr std::string_view topology = "/sys/devices/virtual/kfd/kfd/topology";
    if (path.starts_with(topology))
        return sim::topology_folder() + std::string(path.substr(topology.size()));
    // ROCm's compiler reads clang's own headers from where Debian would have installed them.
    const char* root = std::getenv("SIM_KFD_ROOT");
    const bool is_clangs =
        path.starts_with("/usr/lib/llvm-") && path.find("/lib/clang/") != std::string_view::npos;
    return (root != nullptr && is_clangs ? root : "") + std::string(path);
}

int open_file(const char* path, int flags, std::va_list rest) {
    if (std::string_view(path) == "/dev/kfd")
        return open_kfd();
    if (std::string_view(path).starts_with("/dev/dri/renderD") && !sim::has_real_nodes())
        return ::memfd_create("render", MFD_CLOEXEC);
    const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
    return ::openat(AT_FDCWD, redirect(path).c_str(), flags, creates ? va_arg(rest, mode_t) : 0);
}

} // namespace

int open(const char* path, int flags, ...) {
    std::va_list rest;
    va_start(rest, flags);
    const int fd = open_file(path, flags, rest);
    va_end(rest);
    return fd;
}

[[gnu::alias("open")]] int open64(const char* path, int flags, ...);

FILE* fopen(const char* path, const char* mode) {
    static const auto real = REAL(fopen);
    return real(redirect(path).c_str(), mode);
}

[[gnu::alias("fopen")]] FILE* fopen64(const char* path, const char* mode);

int stat(const char* path, struct stat* status) noexcept {
    return ::fstatat(AT_FDCWD, redirect(path).c_str(), status, 0);
}

int stat64(const char* path, struct stat64* status) noexcept {
    return ::fstatat64(AT_FDCWD, redirect(path).c_str(), status, 0);
}

DIR* opendir(const char* path) {
    static const auto real = REAL(opendir);
    return real(redirect(path).c_str());
}

int ioctl(int fd, unsigned long request, ...) noexcept {
    static const auto real = REAL(ioctl);
    std::va_list rest;
    va_start(rest, request);
    void* argument = va_arg(rest, void*);
    va_end(rest);
    if (_IOC_TYPE(request) != AMDKFD_IOCTL_BASE || !is_kfd(fd))
        return real(fd, request, argument);
    const int error = sim::kfd_ioctl(_IOC_NR(request), argument);
    if (error != 0)
        errno = error;
    return error != 0 ? -1 : 0;
}

void* mmap(void* address, size_t size, int protection, int flags, int fd, off_t offset) noexcept {
    static const auto real = REAL(mmap);
    if (const int file = sim::file_at(offset); file >= 0)
        return real(address, size, protection, flags, file, off_t(std::uint32_t(offset)));
    if (offset < 0 && is_kfd(fd)) // doorbells and event mailboxes, which nobody reads
        return real(address, size, protection, flags | MAP_ANONYMOUS, -1, 0);
    return real(address, size, protection, flags, fd, offset);
}

[[gnu::alias("mmap")]] void* mmap64(void* address, size_t size, int protection, int flags, int fd,
                                    off64_t offset) noexcept;

// Without the simulated amdgpu, libdrm is replaced too. A device handle then points to an fd.

int drmOpenRender(int minor) {
    return open(("/dev/dri/renderD" + std::to_string(minor)).c_str(), O_RDWR | O_CLOEXEC);
}

int amdgpu_device_initialize(int fd, uint32_t* major, uint32_t* minor,
                             amdgpu_device_handle* device) {
    if (sim::has_real_nodes())
        return REAL_DRM(amdgpu_device_initialize)(fd, major, minor, device);
    *major = 3;
    *minor = 57;
    *device = reinterpret_cast<amdgpu_device_handle>(new int(::fcntl(fd, F_DUPFD_CLOEXEC, 0)));
    return 0;
}

int amdgpu_device_deinitialize(amdgpu_device_handle device) {
    if (sim::has_real_nodes())
        return REAL_DRM(amdgpu_device_deinitialize)(device);
    ::close(*reinterpret_cast<int*>(device));
    delete reinterpret_cast<int*>(device);
    return 0;
}

int amdgpu_device_get_fd(amdgpu_device_handle device) {
    return sim::has_real_nodes() ? REAL_DRM(amdgpu_device_get_fd)(device)
                                 : *reinterpret_cast<int*>(device);
}

const char* amdgpu_get_marketing_name(amdgpu_device_handle /*device*/) { return "Simulated GPU"; }

int amdgpu_query_gpu_info(amdgpu_device_handle /*device*/, amdgpu_gpu_info* info) {
    *info = {.family_id = AMDGPU_FAMILY_AI, .gpu_counter_freq = 1'000'000};
    return 0;
}
