// Random ops draw from the engines and distributions that Paddle does, one element after another, so a seeded program
// gets Paddle's very numbers. That is also why they use neither vectors nor threads.
#pragma once

#include <random>

#include "framework/core/scope.h"
#include "framework/op/op_context.h"

namespace scull::core {

// Lets the op draw from the global engine, through its slots Engine and EngineOut.
inline void AttachGlobalEngine(OpDesc& op) { op.inputs["Engine"] = op.outputs["EngineOut"] = {kRandomEngineName}; }

inline void ResolveEngineKind(OpDesc& op, Release release) {
  op.attrs.Set("scull.old_engine", int64_t{release == Release::k1_8 ? 1 : 0});
}

// Where an op has those two slots.
struct EngineSlots {
  int input;
  int output;

  void Infer(const ShapeContext& ctx) const {
    ctx.RequireShape(input, {sizeof(std::mt19937_64)});
    Require(ctx.HasInput(input) == ctx.HasOutput(output), "Engine and EngineOut must go together");
    ctx.SetOutputType(output, {DataType::kUint8, {sizeof(std::mt19937_64)}});
  }

  // Calls `draw` with a new engine of the seed, or with the global one if the seed is 0 and the op has it.
  template <typename Draw>
  void WithEngine(const KernelContext& ctx, int64_t seed, bool old_engine, const Draw& draw) const {
    auto* global = ctx.Output<std::mt19937_64>(output);
    if (global != nullptr) *global = *ctx.Input<std::mt19937_64>(input);
    if (global != nullptr && seed == 0) {
      draw(*global);
    } else if (old_engine) {
      std::minstd_rand engine(static_cast<uint32_t>(seed));
      draw(engine);
    } else {
      std::mt19937_64 engine(seed);
      draw(engine);
    }
  }
};

}  // namespace scull::core
