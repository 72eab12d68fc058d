// The part of a plan that does not depend on sizes: a program's kernel calls, over numbered values, in flat arrays.
// It is compiled once for a list of fetches and the feeds' names, types and ranks. The plans for all sizes share it.
#pragma once

#include <map>
#include <memory>
#include <memory_resource>
#include <mutex>

#include "framework/op/op_call.h"
#include "platform/stopwatch.h"

namespace scull::core {

class Error;
class Variable;
struct PackedWeights;
struct Plan;

enum class ValueKind {
  kTemporary,
  kFeed,     // In the caller's memory, and never written.
  kState,    // A version of a persistable variable. All its versions share its memory.
  kResult,   // In a tensor that goes back to the caller.
  kMissing,  // Read, but neither fed nor written.
};

// What one write of a variable leaves in it.
struct Value {
  std::string name;
  ValueKind kind = ValueKind::kTemporary;
  // As it was for the feeds that the program was compiled with. Other feeds keep the dtype, rank and layout; a pass
  // that relies on more must make the shape rule check it.
  TensorType sample;
  Variable* variable = nullptr;  // For kState.
  int position = 0;              // For kFeed and kResult.
  // Its shape depends on data, and is inferred as the plan runs. The sample is then only what the program declares.
  bool is_dynamic = false;
  bool on_device = false;
};

enum class Placement : uint8_t { kHost, kDevice, kHostFallback };  // The last if a device was asked for, in vain.

struct Call : OpCall {
  const Kernel* kernel = nullptr;  // A dynamic call chooses anew as it runs.
  int weights = -1;                // Among the template's, if it packs parameters that the program never writes.
  int block = -1;                  // Among the template's, if it runs one.
  Placement placement = Placement::kHost;
  bool is_dynamic = false;     // Whether its outputs are.
  bool prepares_next = false;  // A copy to or from a device, which runs as part of the next call that is not one.
  bool is_invariant = false;   // It gives the same in every step, so a workspace runs it once.
  bool packs_once = false;     // Its weights come from invariant calls.

  bool on_device() const { return placement == Placement::kDevice; }
  // Weights that would be packed for one use are better read where they lie, if the kernel can do that.
  bool RunsUnpacked(const Kernel& chosen) const { return chosen.run_unpacked != nullptr && weights < 0 && !packs_once; }
  KernelFunction EntryOf(const Kernel& chosen) const { return RunsUnpacked(chosen) ? chosen.run_unpacked : chosen.run; }
};

// What leads from a call back to the program, for reports and errors.
struct Provenance {
  std::string name;
  std::vector<int> origins;  // The ops that it stands for. None if the compiler added it.
  const Attributes* attrs;
  std::shared_ptr<const Attributes> own_attrs;  // What `attrs` points to, if a pass has made them.
};

// Memory that holds one value and its views, or every version of a persistable variable.
struct Buffer {
  ValueKind kind = ValueKind::kTemporary;
  std::pmr::vector<ValueId> values;
  std::pmr::vector<int> users;  // The calls that read or write it, in order.
  bool is_kept = false;         // From run to run, as it holds an invariant.
};

struct Edge {
  // Numbered as in timeline.proto, which lacks the last: that holds an update back until nothing else can fail.
  enum Kind { kReadAfterWrite = 0, kWriteAfterRead = 1, kWriteAfterWrite = 2, kReuse = 3, kHoldBack };

  int from;  // Always the earlier.
  int to;
  Kind kind;

  bool operator==(const Edge&) const = default;
};

struct StateUse {
  Variable* variable;
  int buffer;                 // -1 if only its shape is used.
  ValueId initial;            // The version that a run finds, or -1 if it reads none.
  ValueId final;              // The version that a run leaves, or -1 if it writes none.
  bool on_device = false;     // A variable that is only read may have a use on the host too.
  int sole_reader = -1;       // The packed weights that make it needless, for as long as they are current.
  bool is_backed_up = false;  // Before each run, since a run that fails may have written it.
};

struct WeightsUse {
  std::vector<const Variable*> sources;
  std::vector<Variable*> sole_sources;    // Those that no other call reads.
  std::shared_ptr<PackedWeights> packed;  // The executor sets this, from the model's.
};

// What a profile says of a plan, and only the cache that holds it knows.
struct PlanNotes {
  uint32_t scope = 0;
  size_t cache_bytes = 0;
  std::shared_ptr<const Plan> with_all_passes;  // For the same feeds. Set if that was asked for, and some are off.
};

// Where a run gets the plans of a sub-block, which can be compiled only once the types of its variables are known.
class PlanSource {
 public:
  virtual ~PlanSource() = default;
  virtual std::shared_ptr<const Plan> PlanFor(std::span<const TensorView> feeds) = 0;
  virtual PlanNotes Notes(std::span<const TensorView> feeds, bool compares_passes) const = 0;
};

// A sub-block runs as a program of its own. It is fed the variables that it reads, and fetches those that it writes.
struct BlockUse {
  // A variable that the block shares with its surroundings, and its values in the outer plan, or -1.
  struct Shared {
    std::string name;
    ValueId before = -1;
    ValueId after = -1;
  };

  int block;
  std::vector<Shared> shared;
  std::vector<int> fed;  // These three hold positions in `shared`.
  std::vector<int> fetched;
  std::vector<int> by_slot;           // Of the first variable in each input slot of the call, or -1.
  std::unique_ptr<PlanSource> plans;  // The executor sets this.
};

// What the running recording has of a template, so that a new shape adds only its sizes.
struct RecordedPlans {
  ~RecordedPlans();

  std::mutex mutex;
  uint32_t serial = 0;
  std::map<std::vector<int>, uint32_t> full;  // The ids of the plans that it has in full, by their `instruction_of`.
};

struct PlanTemplate {
  std::string path;
  uint32_t model = 0;
  int block = 0;
  std::shared_ptr<const std::vector<OpDesc>> ops;  // The block's, as written.

  std::vector<Value> values;
  std::vector<Call> calls;             // In an order in which they can run one by one.
  std::vector<Provenance> provenance;  // By call.
  std::vector<int> operand_lists;      // The calls point into these two.
  std::vector<CallConstants> constants;

  std::pmr::monotonic_buffer_resource list_memory;  // Keeps the buffers' lists side by side.
  std::vector<Buffer> buffers;
  std::vector<int> buffer_of;  // By value; -1 for one whose data no call touches.
  std::vector<Edge> edges;     // Between calls, and sorted by `to`. Nothing else orders a run.
  std::vector<int> feed_buffers;
  std::vector<ValueId> results;    // In the order of the fetches.
  std::vector<ValueId> gradients;  // Of the parameters.
  std::vector<StateUse> states;
  std::vector<WeightsUse> weights;
  std::vector<BlockUse> blocks;
  std::vector<const Variable*> invariant_sources;

  std::string precision;  // What was asked of the CPU: "", "bfloat16", "int8" or "tuned".
  int places = 0;         // In this process, if it is compiled for a replica.
  bool writes_state = false;
  bool backs_up_state = false;
  bool is_dynamic = false;  // Whether any call is.
  bool has_invariants = false;
  Stopwatch stages;
  mutable RecordedPlans recorded;

  const Value& ValueIn(int buffer) const { return values[buffers[buffer].values[0]]; }
  // For each value, the call that writes it, or -1.
  std::vector<int> Producers() const;
  // Adds to an error where the call is in the program, and what its inputs are.
  void Locate(Error& error, int call, std::span<const TensorType> types) const;
};

}  // namespace scull::core
