#include "tools/tuning/deviation.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "framework/core/half.h"
#include "operators/detection/boxes.h"
#include "platform/error.h"

namespace scull::tools {

using namespace core;

namespace {

using Squares = Deviation::Squares;

bool IsDenseFloat(const core::Tensor& tensor) {
  return tensor.type().form == Form::kDense && tensor.dtype() == core::DataType::kFloat32;
}

template <typename T>
Squares CompareFloats(const T* result, const T* exact, int64_t count) {
  Squares squares;
  for (int64_t i = 0; i < count; ++i) {
    if (std::isfinite(exact[i])) squares.exact += static_cast<double>(exact[i]) * exact[i];
    if (result[i] == exact[i] || (std::isnan(result[i]) && std::isnan(exact[i]))) continue;
    const double difference = static_cast<double>(result[i]) - exact[i];
    squares.differences += std::isnan(difference) ? HUGE_VAL : difference * difference;
  }
  return squares;
}

// An integer is a label, so it counts as 1, and is right or wrong. A result of another shape is all wrong.
Squares CompareElements(const core::Tensor& result, const core::Tensor& exact) {
  const int64_t count = exact.shape().numel();
  const bool is_alike = result.type().dtype == exact.dtype() && result.shape() == exact.shape();
  const core::Tensor& compared = is_alike ? result : exact;
  Squares squares{0, static_cast<double>(count)};
  if (exact.dtype() == core::DataType::kFloat32) {
    squares = CompareFloats(compared.data<float>(), exact.data<float>(), count);
  } else if (exact.dtype() == core::DataType::kFloat64) {
    squares = CompareFloats(compared.data<double>(), exact.data<double>(), count);
  } else if (exact.dtype() == core::DataType::kFloat16) {
    std::vector<float> floats(2 * count);
    std::transform(compared.data<uint16_t>(), compared.data<uint16_t>() + count, floats.begin(), FromHalf);
    std::transform(exact.data<uint16_t>(), exact.data<uint16_t>() + count, floats.begin() + count, FromHalf);
    squares = CompareFloats(floats.data(), floats.data() + count, count);
  } else {
    const size_t size = SizeOf(exact.dtype());
    for (size_t at = 0; at < count * size; at += size)
      squares.differences += std::memcmp(compared.data<char>() + at, exact.data<char>() + at, size) != 0 ? 1 : 0;
  }
  if (!is_alike) squares.differences = squares.exact = std::max(squares.exact, 1.0);
  return squares;
}

// A row of Paddle's detectors.
struct Detection {
  float label;
  float score;
  Corners<float> box;

  // Two empty boxes are alike, though they have no area to share.
  double Overlap(const Detection& other) const {
    return box.Area(0) + other.box.Area(0) > 0 ? box.Overlap(other.box, 0) : 1;
  }
};

std::optional<std::span<const Detection>> AsDetections(const core::Tensor& tensor) {
  constexpr int64_t kMostRows = 10'000;
  if (!IsDenseFloat(tensor) || tensor.shape().rank() != 2 || tensor.shape()[1] != 6 || tensor.shape()[0] > kMostRows)
    return std::nullopt;
  const std::span rows(tensor.data<Detection>(), tensor.shape()[0]);
  const auto is_one = [](const Detection& row) {
    return row.label == std::round(row.label) && row.score >= 0 && row.score <= 1;
  };
  return std::ranges::all_of(rows, is_one) ? std::optional(rows) : std::nullopt;
}

// Their order means nothing. Each is set against the nearest of its label, and matters as much as its score.
double MissesOf(std::span<const Detection> these, std::span<const Detection> among) {
  double misses = 0;
  for (const Detection& row : these) {
    double least = row.score * row.score;
    for (const Detection& other : among) {
      if (other.label == row.label)
        least =
            std::min(least, std::pow(row.score - other.score, 2) + std::pow(row.score * (1 - row.Overlap(other)), 2));
    }
    misses += least;
  }
  return misses;
}

}  // namespace

void Deviation::Add(std::span<const core::Tensor> results, std::span<const core::Tensor> exact) {
  outputs_.resize(exact.size());
  const bool detects =
      std::ranges::any_of(exact, [](const core::Tensor& tensor) { return AsDetections(tensor).has_value(); });
  bool has_ranked = detects;
  for (size_t i = 0; i < exact.size(); ++i) {
    Require(exact[i].type().form == Form::kDense, "an output is {}; name plain tensors to judge by in --fetch",
            exact[i].type().ToString());
    const auto found = AsDetections(results[i]);
    const auto wanted = AsDetections(exact[i]);
    Squares squares;
    if (found && wanted) {
      squares = {(MissesOf(*wanted, *found) + MissesOf(*found, *wanted)) / 2, MissesOf(*wanted, {})};
    } else if (!detects || IsFloat(exact[i].dtype())) {  // A detector's integers only count its rows.
      squares = CompareElements(results[i], exact[i]);
    }
    outputs_[i].differences += squares.differences;
    outputs_[i].exact += squares.exact;
    const Shape& shape = exact[i].shape();
    if (has_ranked || !IsDenseFloat(exact[i]) || shape.rank() < 2 || shape != results[i].shape()) continue;
    CompareTopClasses(results[i], exact[i]);
    has_ranked = rankings_ > 0;
  }
}

// An image has its classes as channels, and anything else has them last.
void Deviation::CompareTopClasses(const core::Tensor& result, const core::Tensor& exact) {
  const Shape& shape = exact.shape();
  const int axis = shape.rank() == 4 ? 1 : shape.rank() - 1;
  const int64_t classes = shape[axis];
  const int64_t inner = shape.Product(axis + 1, shape.rank());
  if (classes < 2) return;
  for (int64_t ranking = 0; ranking < shape.numel() / classes; ++ranking, ++rankings_) {
    const auto top_of = [&](const core::Tensor& tensor) {
      const float* scores = tensor.data<float>() + ranking / inner * classes * inner + ranking % inner;
      int64_t top = 0;
      for (int64_t i = 1; i < classes; ++i) top = scores[i * inner] > scores[top * inner] ? i : top;
      return top;
    };
    same_tops_ += top_of(result) == top_of(exact) ? 1 : 0;
  }
}

double Deviation::error() const {
  double worst = 0;
  for (const Squares& squares : outputs_) {
    if (squares.differences > 0) worst = std::max(worst, std::sqrt(squares.differences / squares.exact));
  }
  return worst;
}

std::optional<double> Deviation::top_class_agreement() const {
  return rankings_ > 0 ? std::optional(static_cast<double>(same_tops_) / static_cast<double>(rankings_)) : std::nullopt;
}

}  // namespace scull::tools
