#include "operators/cpu/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "operators/cpu/parallel.h"
#include "operators/cpu/pixel_loops.h"
#include "operators/resize_taps.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace {

// The taps of a whole output line, within an input line.
template <typename T>
class LineTaps {
 public:
  explicit LineTaps(const ResizeGeometry& resize)
      : count_(resize.taps()), offsets_(resize.x.out * count_), weights_(resize.x.out * count_) {
    for (int64_t x = 0; x < resize.x.out; ++x) {
      SetTaps(resize, resize.x, x, resize.channels, offsets_.data() + x * count_, weights_.data() + x * count_);
    }
  }

  Taps<T> taps() const { return {count_, offsets_.data(), weights_.data()}; }

 private:
  const int64_t count_;
  const Scratch<int64_t> offsets_;
  const Scratch<T> weights_;
};

// Keeps the last few input lines at their new width, since neighbouring output lines share them.
template <typename T>
void ResizeLines(const ResizeGeometry& resize, Taps<T> along_x, const T* in, T* out, int64_t begin, int64_t end) {
  const auto& loops = PixelLoops<T>::Best();
  const int64_t line_size = resize.x.out * resize.channels;
  const Scratch<T> kept(resize.taps() * line_size);
  std::array<int64_t, kMostTaps> kept_lines = {-1, -1, -1, -1};
  std::array<int64_t, kMostTaps> offsets{};
  std::array<T, kMostTaps> weights{};
  for (int64_t line = begin; line < end; ++line) {
    SetTaps(resize, resize.y, line % resize.y.out, 1, offsets.data(), weights.data());
    for (int64_t tap = 0; tap < resize.taps(); ++tap) {
      const int64_t source = line / resize.y.out * resize.y.in + offsets[tap];
      const int64_t slot = source % resize.taps();
      offsets[tap] = slot * line_size;
      if (std::exchange(kept_lines[slot], source) == source) continue;
      loops.blend(resize.x.out, resize.channels, along_x, in + source * resize.x.in * resize.channels,
                  {kept.data() + offsets[tap], resize.channels});
    }
    loops.blend(1, line_size, {resize.taps(), offsets.data(), weights.data()}, kept.data(),
                {out + line * line_size, 0});
  }
}

double LineNs(const ResizeGeometry& resize) {
  return static_cast<double>(resize.x.out * resize.channels) * static_cast<double>(resize.taps()) * kStreamedElementNs;
}

}  // namespace

LineRange ResizeGeometry::SourcesOf(LineRange lines) const {
  const auto source = [&](int64_t line, int64_t tap) {
    std::array<int64_t, kMostTaps> offsets{};
    std::array<float, kMostTaps> weights{};
    SetTaps(*this, y, line % y.out, 1, offsets.data(), weights.data());
    return line / y.out * y.in + offsets[tap];
  };
  return {source(lines.begin, 0), source(lines.end - 1, taps() - 1) + 1};
}

void ResizeNearest(Team& team, const ResizeGeometry& resize, LineRange lines, DataType dtype, const void* in,
                   void* out) {
  if (resize.batch * resize.channels == 0) return;
  const Scratch<int64_t> offsets(resize.x.out);
  for (int64_t x = 0; x < resize.x.out; ++x) offsets.data()[x] = NearestSource(resize, resize.x, x) * resize.channels;
  const size_t element = SizeOf(dtype);
  const size_t pixel = resize.channels * element;
  const auto gather = PixelLoops<float>::Best().gather;
  team.ParallelFor(lines.end - lines.begin, LineNs(resize), [&](int64_t begin, int64_t end) {
    for (int64_t line = lines.begin + begin; line < lines.begin + end; ++line) {
      const int64_t source = line / resize.y.out * resize.y.in + NearestSource(resize, resize.y, line % resize.y.out);
      const void* from = static_cast<const char*>(in) + source * resize.x.in * pixel;
      void* to = static_cast<char*>(out) + line * resize.x.out * pixel;
      if (dtype == DataType::kFloat32) {
        gather(resize.x.out, resize.channels, offsets.data(), static_cast<const float*>(from), static_cast<float*>(to));
        continue;
      }
      for (int64_t x = 0; x < resize.x.out; ++x) {
        std::memcpy(static_cast<char*>(to) + x * pixel, static_cast<const char*>(from) + offsets.data()[x] * element,
                    pixel);
      }
    }
  });
}

template <typename T>
void Resize(Team& team, const ResizeGeometry& resize, LineRange lines, const T* in, T* out) {
  if (resize.batch * resize.channels == 0) return;
  const LineTaps<T> along_x(resize);
  team.ParallelFor(lines.end - lines.begin, LineNs(resize), [&](int64_t begin, int64_t end) {
    ResizeLines(resize, along_x.taps(), in, out, lines.begin + begin, lines.begin + end);
  });
}

// An image at a time, since neighbouring output lines add to the same input lines.
template <typename T>
void ResizeGradient(Team& team, const ResizeGeometry& resize, const T* out_gradient, T* in_gradient) {
  if (resize.batch * resize.channels == 0) return;
  const auto& loops = PixelLoops<T>::Best();
  const LineTaps<T> along_x(resize);
  const int64_t line_size = resize.x.in * resize.channels;
  team.ParallelFor(
      resize.batch, 2 * LineNs(resize) * static_cast<double>(resize.y.out), [&](int64_t begin, int64_t end) {
        const Scratch<T> narrowed(line_size);
        std::array<int64_t, kMostTaps> offsets{};
        std::array<T, kMostTaps> weights{};
        std::fill(in_gradient + begin * resize.y.in * line_size, in_gradient + end * resize.y.in * line_size, T{0});
        for (int64_t line = begin * resize.y.out; line < end * resize.y.out; ++line) {
          std::fill_n(narrowed.data(), line_size, T{0});
          loops.spread(resize.x.out, resize.channels, along_x.taps(),
                       out_gradient + line * resize.x.out * resize.channels, narrowed.data());
          SetTaps(resize, resize.y, line % resize.y.out, line_size, offsets.data(), weights.data());
          loops.spread(1, line_size, {resize.taps(), offsets.data(), weights.data()}, narrowed.data(),
                       in_gradient + line / resize.y.out * resize.y.in * line_size);
        }
      });
}

template void Resize(Team&, const ResizeGeometry&, LineRange, const float*, float*);
template void Resize(Team&, const ResizeGeometry&, LineRange, const double*, double*);
template void ResizeGradient(Team&, const ResizeGeometry&, const float*, float*);
template void ResizeGradient(Team&, const ResizeGeometry&, const double*, double*);

}  // namespace scull::core
