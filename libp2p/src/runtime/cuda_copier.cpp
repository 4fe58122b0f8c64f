// SPDX-License-Identifier: MIT
#include "runtime/cuda_copier.hpp"

namespace p2p::detail {

namespace {

constexpr unsigned group_size = 256;

// The first index of a group is its row. Each work-item copies `unit` bytes, which is 16, 4 or 1.
constexpr const char* source = R"(
.version 6.0
.target sm_50
.address_size 64
.entry gpup2p_copy(.param .u64 to, .param .u64 to_pitch, .param .u64 from, .param .u64 from_pitch,
                   .param .u32 width, .param .u32 unit) {
    .reg .pred outside, wide, word, byte;
    .reg .u32 column, item, size, end, w<4>;
    .reg .u64 row, offset, pitch, source, target;

    ld.param.u32 size, [unit];
    ld.param.u32 end, [width];
    mov.u32 column, %ctaid.y;
    mov.u32 item, %tid.x;
    mad.lo.u32 column, column, 256, item;
    mul.lo.u32 column, column, size;
    setp.ge.u32 outside, column, end;
    @outside ret;

    cvt.u64.u32 row, %ctaid.x;
    cvt.u64.u32 offset, column;
    ld.param.u64 source, [from];
    ld.param.u64 pitch, [from_pitch];
    mad.lo.u64 source, row, pitch, source;
    add.u64 source, source, offset;
    ld.param.u64 target, [to];
    ld.param.u64 pitch, [to_pitch];
    mad.lo.u64 target, row, pitch, target;
    add.u64 target, target, offset;

    setp.eq.u32 wide, size, 16;
    setp.eq.u32 word, size, 4;
    setp.eq.u32 byte, size, 1;
    @wide ld.global.v4.u32 {w0, w1, w2, w3}, [source];
    @wide st.global.v4.u32 [target], {w0, w1, w2, w3};
    @word ld.global.u32 w0, [source];
    @word st.global.u32 [target], w0;
    @byte ld.global.u8 w0, [source];
    @byte st.global.u8 [target], w0;
    ret;
})";

} // namespace

CudaCopier::CudaCopier(const gpu::Device& device) : device_(device) {
    try {
        module_ = device.make(device.calls.unload_module, device.calls.load_module, source);
        device.call(device.calls.find_kernel, &kernel_, module_.get(), "gpup2p_copy");
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): copy() says so
    }
}

bool CudaCopier::copy(const RowCopy& rows, gpu::Handle stream) const {
    if (kernel_ == nullptr)
        return false;
    std::array<std::uint64_t, 4> sides = {
        reinterpret_cast<std::uintptr_t>(rows.to.at(0)), rows.to.pitch,
        reinterpret_cast<std::uintptr_t>(rows.from.at(0)), rows.from.pitch};
    auto width = std::uint32_t(rows.width);
    const std::uint64_t all = sides[0] | sides[1] | sides[2] | sides[3] | width;
    std::uint32_t unit = all % 16 == 0 ? 16 : all % 4 == 0 ? 4 : 1;
    std::array<void*, 6> arguments = {sides.data(), &sides[1], &sides[2], &sides[3], &width, &unit};
    const unsigned groups = (width - 1) / (unit * group_size) + 1;
    device_.call(device_.calls.launch, kernel_, unsigned(rows.count), groups, 1, group_size, 1, 1,
                 0, stream, arguments.data(), nullptr);
    return true;
}

} // namespace p2p::detail
