#include "operators/cuda/correlation.h"

#include "operators/cuda/copies.h"
#include "operators/cuda/gemm.h"

namespace scull::core {
namespace {

// Such a convolution is a product of matrices, with a row for each pixel.
bool IsPointwise(const ConvGeometry& conv) { return conv.groups == 1 && conv.y.IsPointwise() && conv.x.IsPointwise(); }
int64_t InputsOfAnImage(const ConvGeometry& conv) { return conv.y.in * conv.x.in * conv.in_channels; }
int64_t OutputsOfAnImage(const ConvGeometry& conv) { return conv.y.out * conv.x.out * conv.out_channels; }
int64_t PixelsOf(const ConvGeometry& conv) { return conv.batch * conv.y.out * conv.x.out; }

// cuDNN pads both sides alike, so where that would give other windows, X is copied to or from a frame that is just as
// large as the windows need.
class LibraryCall {
 public:
  LibraryCall(CudaDevice& gpu, const ConvGeometry& conv) : gpu_(gpu), conv_(conv) {}

  // cuDNN counts a tensor's elements in an int, so a larger batch goes in parts.
  void Run(ConvProblem::Result result, const float* x, const float* w, const float* y) {
    const int64_t largest = std::max({InputsOfAnImage(conv_), OutputsOfAnImage(conv_), FrameElements(), int64_t{1}});
    const int64_t at_once = gpu_.properties().most_conv_elements / largest;
    Require(at_once > 0, "one image has {} elements here, and cuDNN stops at 2^31; cut the image into tiles", largest);
    for (int64_t first = 0, batch = conv_.batch; first < batch; first += at_once) {
      conv_.batch = std::min(at_once, batch - first);
      RunPart(result, /*accumulates=*/result == ConvProblem::kW && first > 0,
              {const_cast<float*>(x) + first * InputsOfAnImage(conv_), const_cast<float*>(w),
               const_cast<float*>(y) + first * OutputsOfAnImage(conv_)});
    }
  }

 private:
  void RunPart(ConvProblem::Result result, bool accumulates, ConvTensors tensors) const {
    const bool is_framed = FrameElements() > 0;
    const auto pair = [&](auto of) { return ConvProblem::Pair{Narrow(of(conv_.y)), Narrow(of(conv_.x))}; };
    const ConvProblem problem{result,
                              Narrow(conv_.batch),
                              Narrow(conv_.in_channels),
                              Narrow(conv_.out_channels),
                              Narrow(conv_.groups),
                              pair([&](const WindowAxis& axis) { return is_framed ? FrameSize(axis) : axis.in; }),
                              pair([](const WindowAxis& axis) { return axis.kernel; }),
                              pair([&](const WindowAxis& axis) { return is_framed ? 0 : axis.pad_before; }),
                              pair([](const WindowAxis& axis) { return axis.stride; }),
                              pair([](const WindowAxis& axis) { return axis.dilation; }),
                              false,
                              accumulates};
    if (!is_framed) return gpu_.Convolve(problem, tensors);

    const DeviceScratch<> frame(gpu_, conv_.batch * FrameElements());
    float* image = std::exchange(tensors.x, frame.data());
    if (result != ConvProblem::kX) {
      Clear(gpu_, conv_.batch * FrameElements(), frame.data());
      Move(gpu_, Overlap(/*into_frame=*/true), image, frame.data());
    }
    gpu_.Convolve(problem, tensors);
    if (result != ConvProblem::kX) return;
    Clear(gpu_, conv_.batch * InputsOfAnImage(conv_), image);
    Move(gpu_, Overlap(/*into_frame=*/false), frame.data(), image);
  }

  // Of one image; 0 if it needs no frame.
  int64_t FrameElements() const {
    return NeedsFrame(conv_.y) || NeedsFrame(conv_.x) ? FrameSize(conv_.y) * FrameSize(conv_.x) * conv_.in_channels : 0;
  }

  static int64_t FrameSize(const WindowAxis& axis) { return (axis.out - 1) * axis.stride + axis.extent(); }

  static bool NeedsFrame(const WindowAxis& axis) {
    const int64_t slack = axis.in + 2 * axis.pad_before - axis.extent();
    return slack < 0 || slack / axis.stride + 1 != axis.out || axis.pad_before < 0 || axis.pad_before >= axis.extent();
  }

  CopyPlan Overlap(bool into_frame) const {
    std::vector<CopyPlan::Axis> axes = {{conv_.in_channels, 1, 1}};
    int64_t image_stride = conv_.in_channels;
    int64_t frame_stride = conv_.in_channels;
    int64_t image_start = 0;
    int64_t frame_start = 0;
    for (const WindowAxis& axis : {conv_.x, conv_.y}) {
      const int64_t first = std::max<int64_t>(-axis.pad_before, 0);
      const int64_t end = std::min(axis.in, FrameSize(axis) - axis.pad_before);
      axes.push_back({std::max<int64_t>(end - first, 0), image_stride, frame_stride});
      image_start += first * image_stride;
      frame_start += (first + axis.pad_before) * frame_stride;
      image_stride *= axis.in;
      frame_stride *= FrameSize(axis);
    }
    axes.push_back({conv_.batch, image_stride, frame_stride});
    if (into_frame) return {sizeof(float), axes, image_start, frame_start};
    for (CopyPlan::Axis& axis : axes) std::swap(axis.from_stride, axis.to_stride);
    return {sizeof(float), axes, frame_start, image_start};
  }

  CudaDevice& gpu_;
  ConvGeometry conv_;
};

}  // namespace

void Correlate(CudaDevice& gpu, const ConvGeometry& conv, const float* x, const float* w, const Epilogue& epilogue,
               float* y) {
  if (IsPointwise(conv))
    return Multiply(gpu, {PixelsOf(conv), conv.out_channels, conv.in_channels, x, false, w, true}, y, epilogue);
  ProduceWithEpilogue(gpu, conv.batch * OutputsOfAnImage(conv), {epilogue, conv.out_channels}, y,
                      [&](float* sums) { LibraryCall(gpu, conv).Run(ConvProblem::kY, x, w, sums); });
}

void CorrelateBack(CudaDevice& gpu, const ConvGeometry& conv, const float* y, const float* w, const Epilogue& epilogue,
                   float* x) {
  if (IsPointwise(conv))
    return Multiply(gpu, {PixelsOf(conv), conv.in_channels, conv.out_channels, y, false, w, false}, x, epilogue);
  ProduceWithEpilogue(gpu, conv.batch * InputsOfAnImage(conv), {epilogue, conv.in_channels}, x,
                      [&](float* sums) { LibraryCall(gpu, conv).Run(ConvProblem::kX, sums, w, y); });
}

void CorrelateIntoFilter(CudaDevice& gpu, const ConvGeometry& conv, const float* x, const float* y, float* w) {
  if (conv.batch == 0) return Clear(gpu, conv.out_channels * conv.group_inputs() * conv.window(), w);
  if (IsPointwise(conv))
    return Multiply(gpu, {conv.out_channels, conv.in_channels, PixelsOf(conv), y, true, x, false}, w);
  LibraryCall(gpu, conv).Run(ConvProblem::kW, x, w, y);
}

}  // namespace scull::core
