// SPDX-License-Identifier: MIT
#include "copy/routines.hpp"

#ifdef __x86_64__
#include <immintrin.h>

namespace p2p::detail {

[[gnu::target("avx2")]] void store_avx2(std::byte* to, const std::byte* from, std::size_t size) {
    auto* out = reinterpret_cast<__m256i*>(to);
    const auto* in = reinterpret_cast<const __m256i*>(from);
    for (; size != 0; size -= CopyRoutine::line, in += 2, out += 2) {
        const __m256i a = _mm256_loadu_si256(in);
        const __m256i b = _mm256_loadu_si256(in + 1);
        _mm256_stream_si256(out, a);
        _mm256_stream_si256(out + 1, b);
    }
}

[[gnu::target("avx2")]] void load_avx2(std::byte* to, const std::byte* from, std::size_t size) {
    auto* out = reinterpret_cast<__m256i*>(to);
    const auto* in = reinterpret_cast<const __m256i*>(from);
    for (; size != 0; size -= CopyRoutine::line, in += 2, out += 2) {
        const __m256i a = _mm256_stream_load_si256(in);
        const __m256i b = _mm256_stream_load_si256(in + 1);
        _mm256_storeu_si256(out, a);
        _mm256_storeu_si256(out + 1, b);
    }
}

} // namespace p2p::detail
#endif
