// SPDX-License-Identifier: MIT
// The demo takes any file for grey video: a byte a pixel, with a last frame that may be short.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace demo {

inline constexpr std::size_t width = 640;
inline constexpr std::size_t height = 480;
inline constexpr std::size_t frame_size = width * height;

using Pixels = std::vector<std::uint8_t>;

void generate_video(const std::string& path);
/// What the OpenCL kernel must give.
Pixels find_edges(std::span<const std::uint8_t> frame);
/// A PNG of the frame, with its edges beside it.
void save_picture(const std::string& path, Pixels frame, Pixels edges);

} // namespace demo
