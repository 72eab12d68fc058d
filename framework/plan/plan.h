// A plan is all that the runtime needs to run one step for feeds of certain shapes: a list of instructions, the place
// of each buffer, and the order between instructions. It is plain data, which the compiler fills and any number of runs
// share. docs/architecture.md follows a small program into one.
#pragma once

#include <atomic>
#include <optional>
#include <unordered_map>

#include "framework/op/op_context.h"
#include "framework/plan/plan_template.h"
#include "platform/profiler/names.h"

namespace scull::core {

// What the shape rules give.
struct InferredTypes {
  std::vector<TensorType> types;  // By value.
  std::vector<ShapePlan> plans;   // By call.
  // The small tensors that shapes were computed from, evaluated on the host.
  std::unordered_map<ValueId, Memory> sizes;
};

// Calls that run as one instruction. Whether that pays depends on sizes, so a template keeps them apart.
struct FusionGroup {
  enum Kind {
    kTiled,       // Each stage hands tiles of its output to the next, so only the last output ever exists whole.
    kOneLaunch,   // On a device.
    kSideBySide,  // They do not depend on each other, and the short ones are dealt out to the threads.
  };
  // An input that an earlier stage makes.
  struct Source {
    int slot;
    int index;
    int stage;
  };
  struct Stage {
    int call;
    int buffer;  // Of its output.
    int64_t elements;
    int64_t grain;
    std::vector<Source> sources;
  };

  static constexpr int kMostStages = 16;

  Kind kind;
  std::vector<int> calls;  // In order. All run in the place of the last.
  std::string name;
  std::vector<Stage> stages;  // Those of the calls that have work to do, if they pass values on.
  int64_t shards = 1;         // Parts of the last output, each of which a thread begins afresh.
  int64_t tile_grains = 1;    // Of the last output, the most that are made at a time.
};

// One kernel call, fusion group or copy. In a profile it is one row.
struct Instruction {
  int call;        // Of a group, the last.
  int group = -1;  // Among the plan's.
  int copies = 0;  // So many instructions just before it bring its inputs from or to a device, and it runs them.
  profiler::NameId name = 0;
  bool needs_preparing = false;  // Whether it has copies, or weights to pack.
  bool is_invariant = false;
  bool is_bypassed = false;      // A copy whose readers go to its input, so that it has nothing to do.
  KernelFunction run = nullptr;  // Null for a group, and for a dynamic call.
};

// Where a temporary buffer lies.
struct Location {
  enum Region : uint8_t {
    kArena,        // Borrowed from the process's pool for one run.
    kConstants,    // Kept by the workspace, since it holds an invariant.
    kDeviceArena,  // Kept by the workspace, since a captured step holds its addresses.
    kResult,       // Within the caller's result, which spares a copy.
    kPool,         // Allocated by its first user, and freed after its last.
  };

  Region region = kArena;
  bool is_hidden = false;    // It is within a fusion group, and so has no memory.
  bool has_aliases = false;  // Other buffers lie within it.
  int base = -1;             // The outermost buffer that it lies within, or itself.
  int result = -1;           // For kResult, the position of the fetch.
  int spent_feed = -1;       // The position of a feed that its op could overwrite, were that the result's memory.
  size_t offset = 0;
};

// The edges in flat arrays, for the threads of a run to count down.
struct Schedule {
  struct Entry {
    int first_successor = 0;
    int end_successor = 0;
  };
  struct Successor {
    int instruction = 0;
    int counter = -1;            // Among `counts`, or -1 if the instruction waits for nothing else.
    bool worth_sharing = false;  // Whether enough work hangs on it to pay for handing it to another thread.
  };

  std::vector<Entry> entries;  // By instruction.
  std::vector<Successor> successors;
  std::vector<Successor> roots;
  std::vector<int> counts;  // The predecessors of each instruction that has several.
};

// Which of a device's streams each instruction goes to, and the marks that order them. The feeds' uploads come before
// the body and the fetches after it, all on stream 0.
struct StreamPlan {
  static constexpr int kStartMark = 0;

  struct Entry {
    int stream = 0;
    int mark = -1;  // To set after the instruction.
    std::vector<int> awaits;
  };

  int body_begin = 0;
  int body_end = 0;
  std::vector<Entry> entries;  // By instruction.
  std::vector<int> end_marks;  // What stream 0 awaits after the body.
};

struct Plan {
  ~Plan();

  std::shared_ptr<const PlanTemplate> common;
  uint64_t serial = 0;  // Unlike its address, never reused.
  std::vector<TensorType> feed_types;
  InferredTypes inferred;

  std::vector<Instruction> instructions;  // In an order in which they can run one by one.
  std::vector<FusionGroup> groups;
  std::vector<int> instruction_of;  // By call.
  std::vector<double> call_ns;      // A rough time for each call on one thread.

  std::vector<Location> locations;       // By buffer.
  std::array<size_t, 3> region_bytes{};  // Of the first three regions.
  std::vector<int> in_results;           // The buffers in kResult.
  std::vector<std::vector<int>> pooled;  // By instruction, the buffers in kPool that it uses. Empty if none is.
  std::vector<size_t> state_bytes;       // For each of the template's states, the size of its largest version.

  std::vector<Edge> edges;            // Between instructions, and sorted by `to`.
  std::optional<Schedule> schedule;   // Without one, instructions run in order.
  std::optional<StreamPlan> streams;  // Set for a device.

  int threads = 1;
  bool plans_memory = true;    // If not, every temporary is in kPool.
  bool may_replay = false;     // Whether a device may capture its body.
  bool tunes_threads = false;  // Whether its steps are of a length at which other threads may do harm.
  std::string passes;
  Stopwatch stages;
  // The serial of the recording that has this plan, above the id that it gave the first instruction.
  mutable std::atomic<uint64_t> recorded_as = 0;
  mutable bool is_recorded_in_full = false;  // Other plans may then rest on its record, which the template retires.

  const FusionGroup* GroupOf(int instruction) const {
    return instructions[instruction].group < 0 ? nullptr : &groups[instructions[instruction].group];
  }
  std::span<const int> CallsOf(int instruction) const {
    const FusionGroup* group = GroupOf(instruction);
    return group != nullptr ? std::span(group->calls) : std::span(&instructions[instruction].call, 1);
  }
  const Call& LastCallOf(int instruction) const { return common->calls[instructions[instruction].call]; }
  const std::string& NameOf(int instruction) const {
    const FusionGroup* group = GroupOf(instruction);
    return group != nullptr ? group->name : common->provenance[instructions[instruction].call].name;
  }
  // These two are for calls that are not dynamic.
  OpContext ContextOf(int call) const { return {common->calls[call], inferred.types.data(), inferred.plans[call]}; }
  size_t BytesOf(int buffer) const { return inferred.types[common->buffers[buffer].values[0]].bytes(); }
  // Nothing for a dynamic call. Once there are locations, it leaves out the traffic that they spare.
  Cost CostOf(int call) const;
  size_t arena_bytes() const { return region_bytes[0] + region_bytes[1] + region_bytes[2]; }
};

}  // namespace scull::core
