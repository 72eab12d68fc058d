#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/updates.h"
#include "operators/optimizer/adam.h"

namespace scull::core {
namespace adam {
namespace {

struct Adam {
  static constexpr int kTensors = 3;

  Scalars scalars;

  Adam() = default;
  explicit Adam(const KernelContext& ctx) : scalars(ctx) {}

  SCULL_HOST_DEVICE auto Read() const {
    const Coefficients<double> exact = scalars.Read<double>();
    const auto narrow = [](double value) { return static_cast<float>(value); };
    return [beta1 = narrow(exact.beta1), fresh1 = narrow(1 - exact.beta1), beta2 = narrow(exact.beta2),
            fresh2 = narrow(1 - exact.beta2), epsilon = narrow(exact.epsilon), rate = narrow(exact.rate),
            kept = narrow(1 - scalars.learning_rate.Read() * scalars.params.weight_decay)](
               float gradient, UpdatedValues& values, bool keeps_largest) {
      auto& [first, second, largest] = values.state;
      first = beta1 * first + fresh1 * gradient;
      second = beta2 * second + fresh2 * (gradient * gradient);
      largest = keeps_largest && second < largest ? largest : second;
      values.param = values.param * kept - rate * (first / (sqrtf(largest) + epsilon));
    };
  }
  SCULL_HOST_DEVICE void Finish() const { scalars.AdvancePowers(); }
};

bool NeverSkips(const OpContext& ctx) { return !ctx.HasInput(kSkipUpdate); }

}  // namespace
}  // namespace adam

void AddAdamKernels(OpRegistry& registry) {
  using namespace adam;
  AddGpuKernel(registry, {"adam", "adamw"}, MergedUpdates<Adam>::AsKernel(NeverSkips));
}

}  // namespace scull::core
