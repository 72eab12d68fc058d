// Random image networks, with values large enough for every pass to take an interest.
#include <random>

#include "tests/support/network.h"

namespace scull::core {
namespace {

class RandomNetwork : public Network {
 public:
  explicit RandomNetwork(int seed) : engine_(seed) {
    const Shape shape = {1 + Below(3), OneOf<int64_t>({3, 12, 16}), 60 + Below(60), 40 + Below(30)};
    images_.push_back({Input(shape), shape});
    for (int64_t layers = 3 + Below(10); layers > 0; --layers)
      images_.push_back(Layer(Below(5) == 0 ? AnyImage() : images_.back()));
  }

  std::vector<std::string> Fetches() {
    if (Below(3) == 0) return {images_.back().name, AnyImage().name};
    return {images_.back().name};
  }

 private:
  struct Image {
    std::string name;
    Shape shape;
  };

  int64_t Below(int64_t bound) { return static_cast<int64_t>(engine_() % bound); }
  template <typename T>
  T OneOf(const std::vector<T>& choices) {
    return choices[Below(std::ssize(choices))];
  }
  Image AnyImage() { return OneOf(images_); }

  // The first image that differs from `x` at most on one axis.
  Image Like(const Image& x, int free_axis) const {
    return *std::ranges::find_if(images_, [&](Image other) {
      if (free_axis >= 0) other.shape[free_axis] = x.shape[free_axis];
      return other.shape == x.shape;
    });
  }

  Image Layer(const Image& x) {
    const int64_t channels = x.shape[1];
    const bool may_grow = x.shape.numel() < 150'000;
    switch (Below(12)) {
      case 0:
      case 1:
        return {Unary(OneOf<std::string>({"relu", "hard_swish", "tanh", "swish", "scale"}), x.name), x.shape};
      case 2:
        return {Binary(OneOf<std::string>({"add", "mul", "max"}), x.name, Like(x, -1).name), x.shape};
      case 3:
        return {Binary(OneOf<std::string>({"add", "mul"}), x.name, Parameter({OneOf<int64_t>({1, channels})}), 1),
                x.shape};
      case 4:
        return Pooled(x);
      case 5:
        return may_grow ? Enlarged(x) : Pooled(x);
      case 6:
        return may_grow ? Joined(x) : Sliced(x);
      case 7:
        return Sliced(x);
      default:
        return Convolved(x);
    }
  }

  Image Convolved(const Image& x) {
    const int64_t groups = Below(3) == 0 ? x.shape[1] : 1;
    const int64_t outputs = groups > 1 ? groups : OneOf<int64_t>({2, 12, 16, 24});
    const auto side = OneOf<int64_t>({1, 3, groups > 1 ? 5 : 1});
    const int64_t stride = Below(5) == 0 ? 2 : 1;
    return {Conv(x.name, {outputs, x.shape[1] / groups, side, side}, stride, groups),
            {x.shape[0], outputs, (x.shape[2] - 1) / stride + 1, (x.shape[3] - 1) / stride + 1}};
  }

  Image Pooled(const Image& x) {
    const int64_t side = std::min({2 + Below(2), x.shape[2], x.shape[3]});
    const int64_t stride = 1 + Below(2);
    const int64_t pad = side == 3 ? Below(2) : 0;
    const auto size = [&](int axis) { return (x.shape[axis] + 2 * pad - side) / stride + 1; };
    return {Unary("pool2d", x.name,
                  {{"pooling_type", OneOf<std::string>({"max", "avg"})},
                   {"ksize", IntList{side, side}},
                   {"strides", IntList{stride, stride}},
                   {"paddings", IntList{pad, pad}},
                   {"exclusive", Below(2)}}),
            {x.shape[0], x.shape[1], size(2), size(3)}};
  }

  Image Enlarged(const Image& x) {
    Shape shape = {x.shape[0], x.shape[1], 2 * x.shape[2], 2 * x.shape[3]};
    if (Below(3) == 0) {
      const int64_t pad = Below(2);
      const std::string filter = Parameter({shape[1], shape[1], 2 + 2 * pad, 2 + 2 * pad}, 0.2);
      return {Add("conv2d_transpose", {{"Input", {x.name}}, {"Filter", {filter}}},
                  {{"strides", IntList{2, 2}}, {"paddings", IntList{pad, pad}}}, "Output"),
              shape};
    }
    shape[2] -= Below(shape[2] * 3 / 4 + 1);
    return {Unary(OneOf<std::string>({"nearest_interp_v2", "bilinear_interp_v2", "bicubic_interp_v2"}), x.name,
                  {{"out_h", shape[2]}, {"out_w", shape[3]}, {"align_corners", Below(2)}, {"align_mode", Below(2)}}),
            shape};
  }

  Image Joined(const Image& x) {
    const auto axis = static_cast<int>(Below(3));
    const Image other = Like(x, axis);
    Shape shape = x.shape;
    shape[axis] += other.shape[axis];
    return {Add("concat", {{"X", {other.name, x.name}}}, {{"axis", axis}}), shape};
  }

  Image Sliced(const Image& x) {
    const auto axis = static_cast<int>(Below(3));
    const int64_t start = Below(x.shape[axis] / 2 + 1);
    Shape shape = x.shape;
    shape[axis] -= start;
    return {Add("slice", {{"Input", {x.name}}},
                {{"axes", IntList{axis}}, {"starts", IntList{start}}, {"ends", IntList{x.shape[axis]}}}),
            shape};
  }

  std::mt19937 engine_;
  std::vector<Image> images_;
};

TEST(RandomNetworks, AgreeWithPassesAndWithout) {
  constexpr int kNetworks = 60;
  int with_chains = 0;
  for (int seed = 0; seed < kNetworks && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomNetwork net(seed);
    const std::vector<std::string> fetches = net.Fetches();
    with_chains += net.Lower(fetches, {.threads = 3})->groups.empty() ? 0 : 1;
    ExpectSameWithoutPasses(net, fetches, 1e-4);
  }
  EXPECT_GT(with_chains, kNetworks / 3);
}

}  // namespace
}  // namespace scull::core
