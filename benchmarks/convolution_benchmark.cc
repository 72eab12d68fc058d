// Times a model's convolutions, and nothing else of it, in scull and in oneDNN. They run in the model's order between
// two buffers, with random weights packed beforehand and a bias and ReLU fused. oneDNN gets the better of channels-last
// and its own choice of layout, pays for no change of layout, and runs a tiling transposed convolution as a 1x1.
//
// usage: OMP_NUM_THREADS=N convolution_benchmark MODEL FEED.npz N [layers]
#include <algorithm>
#include <cmath>
#include <dnnl.hpp>
#include <functional>
#include <random>
#include <thread>

#include "framework/compiler/compile.h"
#include "framework/program/io/model_files.h"
#include "framework/program/io/numpy_files.h"
#include "framework/program/io/parameters.h"
#include "framework/program/io/program_file.h"
#include "framework/program/resolve.h"
#include "operators/builtin_ops.h"
#include "operators/cpu/conv/convolution.h"
#include "platform/error.h"
#include "platform/os/clock.h"

namespace scull::core {
namespace {

using Tag = dnnl::memory::format_tag;
using Pass = std::vector<std::function<void()>>;

std::vector<ConvGeometry> LayersOf(const std::string& model, const std::string& feed_path) {
  const OpRegistry registry = BuiltinOps();
  const auto program = std::make_shared<Program>(ReadProgram(FindPrograms(model).main));
  ResolveOpsOrFail(*program, program->StampedRelease(), registry);
  Scope scope;
  LoadParameters(*program, FindParameters(*program), scope);
  const std::vector<NamedTensor> feed = ReadNpz(feed_path);
  const std::array views = {feed.at(0).tensor.view()};
  const std::shared_ptr<const Plan> plan =
      Lower(Compile({program, {feed[0].name}, program->DefaultFetches()}, views, registry, scope, {}), views, {});
  std::vector<ConvGeometry> layers;
  for (const ShapePlan& call : plan->inferred.plans) {
    if (const auto* conv = std::any_cast<ConvGeometry>(&call.plan)) {
      layers.push_back(*conv);
    }
  }
  return layers;
}

std::vector<float> RandomFloats(int64_t count, float bound) {
  static std::mt19937 engine(1);
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution<float>(-bound, bound)(engine);
  return values;
}

struct Weights {
  explicit Weights(const ConvGeometry& conv)
      : fan_in(conv.group_inputs() * conv.y.kernel * conv.x.kernel),
        filter(RandomFloats(conv.out_channels * fan_in, 1 / std::sqrt(static_cast<float>(fan_in)))),
        bias(RandomFloats(conv.out_channels, 1)) {}

  int64_t fan_in;
  std::vector<float> filter;
  std::vector<float> bias;
};

std::function<void()> ScullLayer(const ConvGeometry& layer, const Weights& weights, Team& team, const float* in,
                                 float* out) {
  const ConvKernel kernel = ChooseConvKernel(layer);
  const auto packed = std::make_shared<Memory>();
  const std::vector<float> ones(layer.out_channels, 1);
  Team alone;
  kernel.pack(alone, layer, {weights.filter.data(), ones.data(), weights.bias.data()}, *packed);
  return [=, &team] { kernel.run(team, layer, {in, packed->data<float>(), out, {.activation = {.low = 0}}}); };
}

std::function<void()> OneDnnLayer(const ConvGeometry& layer, Weights weights, Tag layout, dnnl::stream& stream,
                                  float* in, float* out) {
  ConvGeometry conv = layer;
  if (layer.transposed) {
    conv.out_channels *= conv.y.kernel * conv.x.kernel;
    conv.y = {.in = conv.y.in, .out = conv.y.in};
    conv.x = {.in = conv.x.in, .out = conv.x.in};
    weights.bias.resize(conv.out_channels);
  }
  const auto describe = [](const dnnl::memory::dims& dims, Tag tag) {
    return dnnl::memory::desc(dims, dnnl::memory::data_type::f32, tag);
  };
  dnnl::memory::dims filter = {conv.group_outputs(), conv.group_inputs(), conv.y.kernel, conv.x.kernel};
  if (conv.groups > 1) filter.insert(filter.begin(), conv.groups);
  dnnl::post_ops relu;
  relu.append_eltwise(1, dnnl::algorithm::eltwise_relu, 0, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(relu);
  const dnnl::engine engine = stream.get_engine();
  const dnnl::convolution_forward::primitive_desc plan(
      {dnnl::prop_kind::forward_inference,
       dnnl::algorithm::convolution_direct,
       describe({conv.batch, conv.in_channels, conv.y.in, conv.x.in}, layout),
       describe(filter, Tag::any),
       describe({conv.out_channels}, Tag::x),
       describe({conv.batch, conv.out_channels, conv.y.out, conv.x.out}, layout),
       {conv.y.stride, conv.x.stride},
       {conv.y.dilation - 1, conv.x.dilation - 1},
       {conv.y.pad_before, conv.x.pad_before},
       {conv.y.pad_after, conv.x.pad_after}},
      attributes, engine);
  std::unordered_map<int, dnnl::memory> arguments = {{DNNL_ARG_SRC, {plan.src_desc(), engine, in}},
                                                     {DNNL_ARG_DST, {plan.dst_desc(), engine, out}},
                                                     {DNNL_ARG_WEIGHTS, {plan.weights_desc(), engine}},
                                                     {DNNL_ARG_BIAS, {plan.bias_desc(), engine}}};
  dnnl::memory plain(describe(filter, conv.groups > 1 ? Tag::goihw : Tag::oihw), engine, weights.filter.data());
  dnnl::reorder(plain, arguments[DNNL_ARG_WEIGHTS]).execute(stream, plain, arguments[DNNL_ARG_WEIGHTS]);
  std::ranges::copy(weights.bias, static_cast<float*>(arguments[DNNL_ARG_BIAS].get_data_handle()));
  return [primitive = dnnl::convolution_forward(plan), arguments, &stream] { primitive.execute(stream, arguments); };
}

// The fastest pass so far, and the fastest time of each layer.
struct Best {
  double pass_ms = 1e9;
  std::vector<double> layer_us;
};

void Time(const Pass& pass, Best& best) {
  std::this_thread::sleep_for(std::chrono::milliseconds(30));  // Until the other side's threads have stopped spinning.
  best.layer_us.resize(pass.size(), 1e9);
  for (const int64_t end = SteadyNanoseconds() + 60'000'000; SteadyNanoseconds() < end;) {
    const int64_t start = SteadyNanoseconds();
    int64_t now = start;
    for (size_t i = 0; i < pass.size(); ++i) {
      pass[i]();
      const int64_t before = std::exchange(now, SteadyNanoseconds());
      best.layer_us[i] = std::min(best.layer_us[i], static_cast<double>(now - before) / 1e3);
    }
    best.pass_ms = std::min(best.pass_ms, static_cast<double>(now - start) / 1e6);
  }
}

void Compare(const std::vector<ConvGeometry>& layers, int threads, bool by_layer) {
  constexpr int64_t kBufferFloats = 8 << 20;
  const std::array buffers = {Memory(kBufferFloats * sizeof(float)), Memory(kBufferFloats * sizeof(float))};
  for (const Memory& buffer : buffers) std::ranges::copy(RandomFloats(kBufferFloats, 1), buffer.data<float>());
  ThreadPool pool(threads);
  Team team(pool);
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  std::array<Pass, 3> passes;
  for (size_t i = 0; i < layers.size(); ++i) {
    const ConvGeometry& conv = layers[i];
    const int64_t outputs = conv.batch * conv.out_channels * conv.y.out * conv.x.out;
    Require(16 * conv.batch * conv.y.out * conv.x.out + outputs <= kBufferFloats,
            "layer {} is too large for the buffers", i);
    float* in = buffers[i % 2].data<float>();
    float* out = buffers[1 - i % 2].data<float>();
    const Weights weights(conv);
    passes[0].push_back(ScullLayer(layers[i], weights, team, in, out));
    passes[1].push_back(OneDnnLayer(layers[i], weights, Tag::nhwc, stream, in, out));
    passes[2].push_back(OneDnnLayer(layers[i], weights, Tag::any, stream, in, out));
    passes[0].back()();
    const std::vector<float> ours(out, out + outputs);
    passes[1].back()();
    const auto close = [](float a, float b) { return std::abs(a - b) < 1e-3; };
    Require(layers[i].transposed || std::equal(ours.begin(), ours.end(), out, close), "layer {} disagrees with oneDNN",
            i);
  }
  std::array<Best, 3> best;
  for (int round = 0; round < 10; ++round) {
    for (size_t side = 0; side < passes.size(); ++side) Time(passes[side], best[side]);
  }
  for (size_t i = 0; by_layer && i < layers.size(); ++i) {
    const ConvGeometry& c = layers[i];
    fmt::print("{:>4} -> {:<4} {}x{} /{} groups {:<4} {:>3}x{:<3} {:9.1f} {:9.1f} {:9.1f} us\n", c.in_channels,
               c.out_channels, c.y.kernel, c.x.kernel, c.y.stride, c.groups, c.y.out, c.x.out, best[0].layer_us[i],
               best[1].layer_us[i], best[2].layer_us[i]);
  }
  fmt::print("{:.4f} {:.4f}\n", best[0].pass_ms, std::min(best[1].pass_ms, best[2].pass_ms));
}

}  // namespace
}  // namespace scull::core

int main(int argc, char** argv) try {
  scull::core::Require(argc >= 4, "usage: OMP_NUM_THREADS=N convolution_benchmark MODEL FEED.npz N [layers]");
  scull::core::Compare(scull::core::LayersOf(argv[1], argv[2]), std::stoi(argv[3]), argc > 4);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
