// An op is one OpDef: its slots, its rules for attributes, shapes and costs, its traits and its kernels. The compiler
// and the runtime know of an op only what it declares here. docs/operators.md writes one from start to finish.
#pragma once

#include <any>
#include <optional>
#include <string>
#include <vector>

#include "framework/core/op_desc.h"
#include "framework/core/tensor.h"
#include "framework/op/epilogue.h"
#include "framework/op/layer.h"
#include "platform/device_kind.h"
#include "platform/function_ref.h"

namespace scull::core {

class GradientBuilder;
class KernelContext;
class OpContext;
class Rewriter;
class ShapeContext;
struct FoundOp;
struct TileRule;

enum SlotFlags : unsigned {
  kOptional = 1,
  kList = 2,
  kAnyType = 4,    // Exempt from the rule that every input has the type of the first.
  kShapeOnly = 8,  // The kernel does not read the data, so it need not be kept or waited for.
  kWeight = 16,    // Read by the kernel's `pack` alone.
  kImage = 32,     // Subject to the op's LayoutRule. Other slots are always plain.
  // The shape rule reads the data. Unless that follows from shapes and constants, the call is dynamic.
  kSizes = kOptional | kAnyType | 64,
  kSparse = 128,                 // Takes Form::kSparseRows as it is. Other slots get a dense copy.
  kAnyForm = kSparse | 256,      // Takes arrays and unset values too.
  kByproduct = kOptional | 512,  // An output that is dead unless an op reads it, even if it is persistable.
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

// What an op is to the passes and the reports, beyond something that computes.
enum class Role {
  kCompute,
  kUpload,  // These three move data in or out of the program, or between host and device.
  kDownload,
  kFetch,
  kLayout,      // Only puts elements in another order.
  kShape,       // Gives the sizes of its input, which the host knows.
  kLookUp,      // Reads a few rows of a large table.
  kUpdate,      // An optimizer's, of one parameter.
  kCollective,  // Serves the sharing of gradients among places and ranks.
  kRunsBlock,   // See sub_block.h.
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

// Replaces a pattern of ops around one by something faster on the CPU. See rewriter.h.
using Rewrite = void (*)(Rewriter& graph, const FoundOp& op);

// Adds an element-wise op or an update to `chain`, which is the device's own and starts empty, and runs it all if this
// is the last. The slots with a bit in `chained` hold the result so far, and have no memory.
using JoinFunction = void (*)(const KernelContext& ctx, unsigned chained, bool is_last, std::any& chain);
inline constexpr int kMostJoined = 8;

// A call runs the first of its op's kernels whose device and three types match. A type that is unset matches any.
struct Kernel {
  DeviceKind device = DeviceKind::kCpu;
  std::optional<DataType> dtype = DataType::kFloat32;  // Of the first input, or else output.
  std::optional<DataType> weight_dtype;                // Of the first kWeight input.
  std::optional<DataType> output_dtype;                // Of the first output.
  KernelFunction run = nullptr;
  // Rearranges the kWeight inputs, whenever they have changed, into bytes that only `run` has to understand. It may
  // not depend on the other inputs' shapes, or on the activation.
  PackFunction pack = nullptr;
  KernelFunction run_unpacked = nullptr;  // Replaces both, for weights that would be packed for one use.
  // Makes of the packed weights a larger form, which is faster for some shapes. `run` has it for just those.
  PackFunction expand = nullptr;
  bool (*gains_from_expanding)(const OpContext& ctx) = nullptr;
  // Of a GPU's kernel that leaves some attributes or types to the host. It may not rely on sizes or the plan.
  bool (*accepts)(const OpContext& ctx) = nullptr;
  JoinFunction join = nullptr;
  const char* library = "";  // For reports: the one that does a GPU kernel's work.
};

// Contexts name slots by their position in `inputs` and `outputs`.
struct OpDef {
  std::string type;
  std::string doc;
  std::vector<SlotDef> inputs;
  std::vector<SlotDef> outputs;
  // Of two for one attribute, the first wins. They count as kSizes, so they are for what decides shapes.
  std::vector<AttributeInput> attribute_inputs;

  // Rewrites an op as loaded, so that what follows needs no knowledge of Paddle's releases.
  void (*resolve)(OpDesc& op, Release release) = nullptr;
  // Declares the attributes by reading each, with its type and default. It checks them, and returns what the contexts'
  // params() give. It never sees that some came from tensors.
  std::any (*parse)(const Attributes& attrs) = nullptr;
  void (*infer_shape)(ShapeContext& ctx) = nullptr;
  // By default, one for each element that the first output stores.
  int64_t (*flops)(const OpContext& ctx) = nullptr;
  // For an op that needs only a part of some input, as a lookup does: the most elements of it that it touches, or
  // kAllElements. If the input is `in_place`, they are those that it changes, and the rest are copied if need be.
  int64_t (*touched)(const OpContext& ctx, int slot) = nullptr;
  // For reports: about what the CPU's `pack` makes, if that is far from the size of the weights.
  int64_t (*packed_bytes)(const OpContext& ctx) = nullptr;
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
  // For an op that only copies elements of its first input, which another such op has made: the plan by which it would
  // read that op's input instead. Nothing if one copy cannot do the work of both.
  std::any (*read_through)(const OpContext& ctx, const OpContext& earlier, int earlier_output) = nullptr;
  std::vector<Rewrite> early_rewrites;  // These come before epilogues are fused.
  std::vector<Rewrite> rewrites;
  const LayerRule* layer = nullptr;
  const TileRule* tiles = nullptr;
  const EpilogueRule* epilogue = nullptr;                        // If it has one.
  EpilogueStage (*as_epilogue)(const OpContext& ctx) = nullptr;  // If it can be part of another op's.
  // If it needs the statistics of the whole batch: the op that does its work where places or ranks share the batch.
  const char* (*joint_op)(const Attributes& attrs) = nullptr;
  Role role = Role::kCompute;
  bool is_view = false;  // The first output holds the same bytes as the first input.
  // The outputs' shapes are known only to the kernel, which calls AllocateOutput. The shape rule only checks the
  // inputs.
  bool sizes_outputs = false;
  // Without this, not even a kernel for every type is given complex numbers.
  bool takes_complex = false;

  std::vector<Kernel> kernels;

  // The slot that the registry adds to every op, for the tensors that its attributes are read from.
  int AttributeSlot() const { return static_cast<int>(inputs.size()) - 1; }
  // -1 if there is no such slot.
  int InputSlot(std::string_view name) const;
  int OutputSlot(std::string_view name) const;
  bool IsTransfer() const { return role == Role::kUpload || role == Role::kDownload || role == Role::kFetch; }
  const Kernel* FindKernel(DeviceKind device, DataType dtype, std::optional<DataType> weight_dtype = {},
                           std::optional<DataType> output_dtype = {}) const;
};

inline constexpr int64_t kAllElements = INT64_MAX;
inline int64_t NoFlops(const OpContext& /*ctx*/) { return 0; }
// For counts that are products of sizes, which absurd shapes could take past int64.
inline constexpr int64_t kMostFlops = int64_t{1} << 60;
inline int64_t FlopsOf(double count) { return static_cast<int64_t>(std::min<double>(count, kMostFlops)); }

}  // namespace scull::core
