// SPDX-License-Identifier: MIT
// The demo's kernel as gfx90a code in the lab's interpreter, against the same filter in C++.
#include "pipeline.hpp"
#include "support/row.hpp"

int main() try {
    demo::Pipeline pipeline;
    cl_context context = nullptr;
    clGetCommandQueueInfo(pipeline.queue(), CL_QUEUE_CONTEXT, sizeof(cl_context),
                          static_cast<void*>(&context), nullptr);
    bench::Row row = {
        .name = "interpreter", .unit = "ms", .ours_at_most = 41, .note = pipeline.describe()};
    std::mt19937 random;
    demo::Pixels pixels(demo::frame_size);
    for (int sample = 0; sample < 100; ++sample) {
        std::ranges::generate(pixels, [&] { return std::uint8_t(random() % 48); });
        cl_mem frame =
            clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, pixels.size(), pixels.data(), nullptr);
        auto start = bench::Clock::now();
        pipeline.start(frame);
        clFinish(pipeline.queue());
        row.ours.push_back(bench::seconds_since(start) * 1e3);

        start = bench::Clock::now();
        const demo::Pixels edges = demo::find_edges(pixels);
        row.baseline.push_back(bench::seconds_since(start) * 1e3);
        if (pipeline.read(frame, pixels.size()).edges != edges)
            throw std::runtime_error("the kernel's result is wrong");
        clReleaseMemObject(frame);
    }
    row.print();
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
