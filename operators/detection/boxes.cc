#include "operators/detection/boxes.h"

#include "operators/rows.h"

namespace scull::core {
namespace {

Lod::Level GivenOffsets(const KernelContext& ctx, int rows_slot, int offsets_slot) {
  IntegerInput::Check(ctx, offsets_slot, "RoisLod");
  Lod::Level offsets(ctx.InputShape(offsets_slot).numel());
  for (int64_t at = 0; at < std::ssize(offsets); ++at) offsets[at] = IntegerInput(ctx, offsets_slot)[at];
  const int64_t rows = ctx.InputShape(rows_slot)[0];
  Require(!offsets.empty() && offsets[0] == 0 && offsets.back() == rows && std::ranges::is_sorted(offsets),
          "RoisLod must rise from 0 to the number of boxes, which is {}", rows);
  return offsets;
}

}  // namespace

Lod::Level RowsOfImages(const KernelContext& ctx, int rows_slot, int counts_slot) {
  const TensorType& rows = ctx.InputType(rows_slot);
  if (!ctx.HasInput(counts_slot)) {
    Require(!rows.lod.empty(), "nothing says which image each box is in; give RoisNum, or the boxes a LoD");
    return rows.lod.innermost();
  }
  const TensorType& counts = ctx.InputType(counts_slot);
  IntegerInput::Check(ctx, counts_slot, "RoisNum");
  Lod::Level offsets = {0};
  for (int64_t image = 0; image < counts.shape.numel(); ++image) {
    offsets.push_back(Plus(offsets.back(), IntegerInput(ctx, counts_slot)[image]));
  }
  Require(std::ranges::is_sorted(offsets) && offsets.back() == rows.shape[0],
          "RoisNum adds up to {} but there are {} boxes; it must count those of each image", offsets.back(),
          rows.shape[0]);
  return offsets;
}

std::vector<int64_t> ImageOfEachRow(const KernelContext& ctx, int rows_slot, int counts_slot, int offsets_slot,
                                    int64_t images) {
  const Lod::Level offsets = ctx.HasInput(offsets_slot) ? GivenOffsets(ctx, rows_slot, offsets_slot)
                                                        : RowsOfImages(ctx, rows_slot, counts_slot);
  Require(std::ssize(offsets) - 1 == images, "the boxes are of {} images but X has {}; they must be as many",
          offsets.size() - 1, images);
  std::vector<int64_t> result;
  for (int64_t image = 0; image < images; ++image) result.resize(offsets[image + 1], image);
  return result;
}

void WriteCounts(const KernelContext& ctx, int slot, const Lod::Level& offsets, int index) {
  const int64_t images = std::ssize(offsets) - 1;
  auto* counts = ctx.AllocateOutput<int32_t>(slot, {DataType::kInt32, {images}}, index);
  for (int64_t i = 0; counts != nullptr && i < images; ++i)
    counts[i] = static_cast<int32_t>(offsets[i + 1] - offsets[i]);
}

}  // namespace scull::core
