#pragma once

#include <any>
#include <optional>
#include <string>
#include <vector>

#include "framework/core/tensor.h"
#include "framework/program/program.h"
#include "platform/device_kind.h"
#include "platform/function_ref.h"

namespace scull::core {

class GradientBuilder;
class KernelContext;
class OpContext;
class ShapeContext;
struct TileRule;

enum SlotFlags : unsigned {
  kOptional = 1,
  kList = 2,
  kAnyType = 4,    // Exempt from the rule that every input has the type of the first.
  kShapeOnly = 8,  // The kernel does not read the data, so it need not be kept or waited for.
  kWeight = 16,    // Read by the kernel's `pack` alone.
  kImage = 32,     // Subject to the op's LayoutRule. Other slots are always plain.
  // The shape rule reads the data. Unless that follows from shapes and constants, the node is dynamic.
  kSizes = kOptional | kAnyType | 64,
  kSparse = 128,             // Takes Form::kSparseRows as it is. Other slots get a dense copy.
  kAnyForm = kSparse | 256,  // Takes arrays and unset values too.
};

struct SlotDef {
  std::string name;
  unsigned flags = 0;

  SlotDef(const char* slot_name, unsigned slot_flags = 0) : name(slot_name), flags(slot_flags) {}
  bool Is(unsigned wanted) const { return (flags & wanted) == wanted; }
};

// The layout of the kImage slots.
enum class LayoutRule {
  kPlain,
  kChannelsLast,
  kFollowInputs,  // Channels-last if any input is, and then all of rank 4 are.
  kAnyToPlain,    // Inputs come as they are, and outputs are plain.
  kAnyToChannelsLast,
};

// The kernel works if this output is in the memory of this input.
struct InPlace {
  int input;
  int output;
  bool broadcasts = false;  // If so, the output may be the larger, and the pair holds only where they are alike.
};

// Of a tensor in the first input slot and one in the first output slot, the smaller is a stretch of the larger's bytes.
// If memory is planned so, the kernel has nothing to copy.
struct Alias {
  int input;
  int output;
  int64_t offset;  // Of the output's first byte from the input's.
};

// An input whose elements, if it is given, are the value of an attribute.
struct AttributeInput {
  std::string slot;
  std::string attribute;
};

struct Cost {
  int64_t flops = 0;
  int64_t bytes = 0;
};

using KernelFunction = void (*)(const KernelContext& ctx);
using PackFunction = void (*)(const KernelContext& ctx, Memory& packed);

// Adds an element-wise op or an update to `chain`, which is the device's own and starts empty, and runs it all if this
// is the last. The slots with a bit in `chained` hold the result so far, and have no memory.
using JoinFunction = void (*)(const KernelContext& ctx, unsigned chained, bool is_last, std::any& chain);
inline constexpr int kMostJoined = 8;

struct Kernel {
  DeviceKind device = DeviceKind::kCpu;
  std::optional<DataType> dtype = DataType::kFloat32;  // Of the first input, or else output. Unset for any type.
  KernelFunction run = nullptr;
  // Rearranges the kWeight inputs, whenever they have changed. It may not depend on the other inputs' shapes.
  PackFunction pack = nullptr;
  KernelFunction run_unpacked = nullptr;  // Replaces both, for weights that would be packed for one use.
  // Of a GPU's kernel that leaves some attributes or types to the host. It may not rely on sizes or the plan.
  bool (*accepts)(const OpContext& ctx) = nullptr;
  JoinFunction join = nullptr;
  const char* library = "";  // For reports: the one that does a GPU kernel's work.
};

// All that scull knows of an op. Contexts name slots by their position in `inputs` and `outputs`.
struct OpDef {
  std::string type;
  std::string doc;
  std::vector<SlotDef> inputs;
  std::vector<SlotDef> outputs;
  // Of two for one attribute, the first wins. They count as kSizes, so they are for what decides shapes.
  std::vector<AttributeInput> attribute_inputs;

  // Rewrites an op as loaded, so that what follows needs no knowledge of Paddle's releases.
  void (*resolve)(OpDesc& op, Release release) = nullptr;
  // Checks the attributes, and returns what the contexts' params() give. It never sees that some came from tensors.
  std::any (*parse)(const Attributes& attrs) = nullptr;
  void (*infer_shape)(ShapeContext& ctx) = nullptr;
  // By default, one for each element of the first output. Bytes are those of the operands.
  int64_t (*flops)(const OpContext& ctx) = nullptr;
  // For reports: how the CPU's kernel works, where it has several ways or uses a tuned engine.
  const char* (*algorithm)(const OpContext& ctx) = nullptr;
  // By default kFollowInputs, which is moot without kImage slots.
  LayoutRule (*layout)(const Attributes& attrs) = nullptr;

  // The op that gives the gradients. Its slots are named after ours, with "@GRAD" added for gradients.
  std::string gradient;
  // Instead, for a gradient that is made of other ops.
  void (*make_gradient)(GradientBuilder& builder) = nullptr;
  std::vector<InPlace> in_place;
  void (*aliases)(const OpContext& ctx, FunctionRef<void(const Alias&)> offer) = nullptr;
  const TileRule* tiles = nullptr;
  bool is_update = false;      // An optimizer's, of one parameter.
  bool is_view = false;        // The first output holds the same bytes as the first input.
  bool is_transfer = false;    // Moves data in or out of the program, and so has no phases.
  bool is_collective = false;  // Serves the sharing of gradients among places and ranks.
  // The outputs' shapes are known only to the kernel, which calls AllocateOutput. The shape rule only checks the
  // inputs.
  bool sizes_outputs = false;

  std::vector<Kernel> kernels;

  // The slot that the registry adds to every op, for the tensors that its attributes are read from.
  int AttributeSlot() const { return static_cast<int>(inputs.size()) - 1; }
  // -1 if there is no such slot.
  int InputSlot(std::string_view name) const;
  int OutputSlot(std::string_view name) const;
  const Kernel* FindKernel(DeviceKind device, DataType dtype) const;
};

inline int64_t NoFlops(const OpContext& /*ctx*/) { return 0; }
// For counts that are products of sizes, which absurd shapes could take past int64.
inline int64_t FlopsOf(double count) { return static_cast<int64_t>(std::min(count, 0x1p60)); }

}  // namespace scull::core
