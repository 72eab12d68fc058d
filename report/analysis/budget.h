// The wall time of the thread that ran the steps, in parts that do not overlap.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "report/analysis/input_wait.h"
#include "report/analysis/visitor_tables.h"

namespace scull::core {

enum class Part {
  kOps,
  kLayoutMoves,
  kTransfers,
  kOpPreparation,
  kGpuCalls,
  kWaitingForGpu,
  kGpuSetUp,
  kWaiting,
  kWaitingForCpu,
  kCommunication,
  kDispatch,
  kMemory,
  kCompiling,
  kBinding,
  kPacking,
  kRanges,
  kOutsideSteps,
  kPaused,
  kProfiler,
  kUnexplained,
};

struct PartText {
  const char* key;
  const char* meaning;
};

inline constexpr std::array kPartTexts = {
    PartText{"ops", "computing"},
    PartText{"layout_moves", "transposes and changes of layout"},
    PartText{"transfers", "copies into and out of the program"},
    PartText{"op_preparation", "prepare_data and infer_shape"},
    PartText{"gpu_calls", "in the GPU's runtime"},
    PartText{"waiting_for_gpu", "for queued kernels to finish; their time is in their ops' GPU column"},
    PartText{"gpu_set_up", "starting it, choosing algorithms, and capturing graphs"},
    PartText{"waiting", "for the ops of other threads, or helping with them"},
    PartText{"waiting_for_cpu", "ready to run, while other work or a quota kept it from a CPU"},
    PartText{"communication", "summing gradients with other places or ranks, and waiting for them"},
    PartText{"dispatch", "finding the plan, and going from op to op"},
    PartText{"memory", "laying out and freeing temporaries"},
    PartText{"compiling", "building the graph, with its passes"},
    PartText{"binding", "planning for new shapes"},
    PartText{"packing", "rearranging weights for the kernels"},
    PartText{"ranges", "the caller's own events"},
    PartText{"outside_steps", "the caller's code, in no event"},
    PartText{"paused", "not recorded, by request or schedule"},
    PartText{"profiler", "recording"},
    PartText{"unexplained", "gaps that no event accounts for"},
};

using PartTimes = std::array<double, kPartTexts.size()>;

struct Budget {
  double wall_ns = 0;
  PartTimes parts{};  // None is negative, and they sum to the wall time.

  InputWait input_wait;
  std::map<std::string, double> input_ranges;  // The own time of the caller's events outside steps.

  double& operator[](Part part) { return parts[static_cast<size_t>(part)]; }
  double operator[](Part part) const { return parts[static_cast<size_t>(part)]; }

  void Add(const Budget& added);
};

struct Budgets {
  // Follows the thread that spent longest in steps, or failing that in any event. If the timeline is kept to one
  // model, the wall time is that thread's time in the model's steps.
  Budget whole;
  std::vector<PartTimes> by_model;  // Of each model's steps, on whichever threads called them.
  // Of that, the time since a running step's last record. It may yet turn out to have been a wait for a CPU.
  std::vector<PartTimes> unsettled_by_model;
};

std::unique_ptr<Measure<Budgets>> MeasureBudgets(const profiler::Timeline& timeline);
// What that gives for another profiler's file.
std::unique_ptr<Measure<Budgets>> MeasureForeignBudgets(const profiler::Timeline& timeline);

// Going from one op to the next takes far less. A longer gap was spent on something that nobody recorded.
inline constexpr uint64_t kLongestDispatchNs = 3000;

// Of the events that scull's or fluid's executor records around its own work.
std::optional<Part> PartNamed(std::string_view name);

}  // namespace scull::core
