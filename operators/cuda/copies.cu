#include "operators/cuda/copies.h"

namespace scull::core {
namespace {

using Axis = CopyPlan::Axis;

struct FillBytes {
  int64_t words;
  uint64_t pattern;
  uint8_t* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    if (index < words) {
      reinterpret_cast<WideWord*>(out)[index] = {pattern, pattern};
    } else {
      const int64_t byte = index + words * int64_t{sizeof(WideWord) - 1};
      out[byte] = static_cast<uint8_t>(pattern >> (byte % 8 * 8));
    }
  }
};

// Nested loops over a source and a target, with strides in bytes.
class Nest {
 public:
  struct Place {
    const char* from;
    char* to;
  };

  Nest(std::span<const Axis> axes, Place start) : start_(start) {
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      loops_[rank_++] = {axis->size, axis->from_stride, axis->to_stride};
      count_ *= axis->size;
    }
  }

  SCULL_HOST_DEVICE int64_t count() const { return count_; }
  SCULL_HOST_DEVICE Place At(int64_t index) const {
    Place place = start_;
    SCULL_KEEP_LOOP
    for (int axis = 0; axis < rank_; ++axis) {
      const auto [rest, position] = loops_[axis].size.Split(index);
      place = {place.from + position * loops_[axis].from_stride, place.to + position * loops_[axis].to_stride};
      index = rest;
    }
    return place;
  }

 private:
  struct Loop {
    Divider size;
    int64_t from_stride;
    int64_t to_stride;
  };

  Place start_;
  int64_t count_ = 1;
  int rank_ = 0;
  Loop loops_[CopyPlan::kMostAxes + 1] = {};  // The innermost first.
};

template <typename Word>
struct MoveWords {
  static constexpr int kEach = sizeof(Word) < sizeof(WideWord) ? 4 : 2;

  Nest nest;

  SCULL_HOST_DEVICE void operator()(const ThreadBlock& block) const {
    Word words[kEach] = {};
    char* targets[kEach] = {};
    SCULL_UNROLL
    for (int i = 0; i < kEach; ++i) {
      const int64_t index = (int64_t{block.index} * kEach + i) * kBlockThreads + block.thread;
      if (index >= nest.count()) continue;
      const Nest::Place place = nest.At(index);
      words[i] = *reinterpret_cast<const Word*>(place.from);
      targets[i] = place.to;
    }
    SCULL_UNROLL
    for (int i = 0; i < kEach; ++i) {
      if (targets[i] != nullptr) *reinterpret_cast<Word*>(targets[i]) = words[i];
    }
  }
};

// A block reads a tile along the source's rows and writes it along the target's.
struct TransposeTiles {
  static constexpr int kSide = 2 * kWarpThreads;
  static constexpr int kPitch = kSide + 1;  // A column then lies in as many banks as a row.
  static constexpr int kRowsAtOnce = kBlockThreads / kSide;
  static constexpr size_t kSharedBytes = sizeof(uint32_t) * kSide * kPitch;

  Nest matrices;
  Axis read;     // Along which the source is contiguous,
  Axis written;  // and the target.
  Divider read_tiles;
  Divider written_tiles;

  SCULL_HOST_DEVICE static int Left(const Axis& axis, int64_t tile) {
    return static_cast<int>(std::min<int64_t>(axis.size - tile * kSide, int{kSide}));
  }

  SCULL_HOST_DEVICE void operator()(const ThreadBlock& block) const {
    const auto [rest, read_tile] = read_tiles.Split(block.index);
    const auto [matrix, written_tile] = written_tiles.Split(rest);
    const Nest::Place corner = matrices.At(matrix);
    const int reads = Left(read, read_tile);
    const int writes = Left(written, written_tile);
    const int column = block.thread % kSide;
    const int first_row = block.thread / kSide;
    auto* tile = static_cast<uint32_t*>(block.shared);

    const char* from = corner.from + (written_tile * kSide + first_row) * written.from_stride +
                       (read_tile * kSide + column) * sizeof(uint32_t);
    uint32_t words[kSide / kRowsAtOnce] = {};
    SCULL_UNROLL
    for (int row = 0; row < kSide; row += kRowsAtOnce) {
      if (column < reads && first_row + row < writes)
        words[row / kRowsAtOnce] = *reinterpret_cast<const uint32_t*>(from + row * written.from_stride);
    }
    SCULL_UNROLL
    for (int row = 0; row < kSide; row += kRowsAtOnce)
      tile[(first_row + row) * kPitch + column] = words[row / kRowsAtOnce];
    block.Sync();
    char* to = corner.to + (read_tile * kSide + first_row) * read.to_stride +
               (written_tile * kSide + column) * sizeof(uint32_t);
    SCULL_UNROLL
    for (int row = 0; row < kSide; row += kRowsAtOnce) {
      if (column < writes && first_row + row < reads)
        *reinterpret_cast<uint32_t*>(to + row * read.to_stride) = tile[column * kPitch + first_row + row];
    }
  }
};

// A copy as runs of bytes that are contiguous on both sides.
struct Runs {
  explicit Runs(const PlannedCopy& copy) {
    CopyPlan::Loops loops = copy.plan.AsLoops();
    if (loops.axes.empty()) return;
    start = {static_cast<const char*>(copy.from) + loops.from_offset, static_cast<char*>(copy.to) + loops.to_offset};
    axes = std::move(loops.axes);
    for (bytes = 1; !axes.empty() && axes.back().from_stride == bytes && axes.back().to_stride == bytes;
         axes.pop_back())
      bytes *= axes.back().size;
  }

  Nest::Place start{};
  std::vector<Axis> axes;
  int64_t bytes = 0;
};

// Returns false if the copy is no transposition, or too thin a one to fill the tiles.
bool Transpose(CudaDevice& gpu, Runs runs) {
  constexpr int64_t kThinnest = 12;
  if (runs.bytes != sizeof(uint32_t) || runs.axes.back().to_stride != runs.bytes) return false;
  const Axis written = runs.axes.back();
  runs.axes.pop_back();
  const auto found = std::ranges::find(runs.axes, runs.bytes, &Axis::from_stride);
  if (found == runs.axes.end() || std::min(found->size, written.size) < kThinnest) return false;
  const Axis read = *found;
  runs.axes.erase(found);
  const TransposeTiles body{Nest(runs.axes, runs.start), read, written, CeilDiv(read.size, TransposeTiles::kSide),
                            CeilDiv(written.size, TransposeTiles::kSide)};
  LaunchBlocks(gpu, body.matrices.count() * body.read_tiles.size() * body.written_tiles.size(),
               TransposeTiles::kSharedBytes, body);
  return true;
}

void MoveInWords(CudaDevice& gpu, Runs runs) {
  uint64_t alignment =
      runs.bytes | reinterpret_cast<uintptr_t>(runs.start.from) | reinterpret_cast<uintptr_t>(runs.start.to);
  for (const Axis& axis : runs.axes) alignment |= axis.from_stride | axis.to_stride;
  VisitWord(alignment, [&](auto word) {
    using Body = MoveWords<decltype(word)>;
    constexpr int64_t kBytes = sizeof(word);
    if (runs.bytes > kBytes) runs.axes.push_back({runs.bytes / kBytes, kBytes, kBytes});
    const Body body{Nest(runs.axes, runs.start)};
    LaunchIndependentBlocks(gpu, CeilDiv(body.nest.count(), Body::kEach * kBlockThreads), body);
  });
}

}  // namespace

void Fill(CudaDevice& gpu, int64_t count, size_t element_bytes, uint64_t bits, void* out) {
  if (element_bytes < sizeof(bits)) bits &= (uint64_t{1} << 8 * element_bytes) - 1;
  for (size_t filled = element_bytes; filled < sizeof(bits); filled *= 2) bits |= bits << 8 * filled;
  const int64_t bytes = count * static_cast<int64_t>(element_bytes);
  const int64_t words =
      reinterpret_cast<uintptr_t>(out) % sizeof(WideWord) == 0 ? bytes / int64_t{sizeof(WideWord)} : 0;
  Launch(gpu, bytes - words * int64_t{sizeof(WideWord) - 1}, FillBytes{words, bits, static_cast<uint8_t*>(out)});
}

void MoveAll(CudaDevice& gpu, std::span<const PlannedCopy> copies) {
  std::vector<RowCopy> rows;
  for (const PlannedCopy& copy : copies) {
    const Runs runs(copy);
    if (runs.axes.size() <= 1) {
      const Axis axis = runs.axes.empty() ? Axis{} : runs.axes[0];
      rows.push_back({runs.start.to, runs.start.from, runs.bytes, axis.size, axis.to_stride, axis.from_stride});
    } else if (!Transpose(gpu, runs)) {
      MoveInWords(gpu, runs);
    }
  }
  gpu.CopyRows(rows);
}

void Move(CudaDevice& gpu, const CopyPlan& plan, const void* from, void* to) {
  const PlannedCopy copy{plan, from, to};
  MoveAll(gpu, {&copy, 1});
}

void Move(CudaDevice& gpu, const TensorType& from_type, const void* from, const TensorType& to_type, void* to) {
  if (from_type.layout == to_type.layout) return gpu.Copy(to, from, from_type.bytes());
  std::vector<Axis> axes(from_type.shape.rank());
  for (int axis = 0; axis < from_type.shape.rank(); ++axis) {
    axes[axis] = {from_type.shape[axis], from_type.Strides()[axis], to_type.Strides()[axis]};
  }
  Move(gpu, CopyPlan(SizeOf(from_type.dtype), axes), from, to);
}

}  // namespace scull::core
