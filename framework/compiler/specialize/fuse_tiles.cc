#include <algorithm>
#include <climits>
#include <map>

#include "framework/compiler/specialize/specialize.h"
#include "framework/op/tile_rule.h"

namespace scull::core {
namespace {

// A smaller value stays in the second-level cache anyway.
constexpr int64_t kLargeBytes = 384 << 10;
// What a group's tiles may take of the first-level cache, if it is element-wise, and else of the second.
constexpr int64_t kElementTileBytes = 16 << 10;
constexpr int64_t kTileBytes = 320 << 10;
constexpr int64_t kMostWeightBytes = 192 << 10;  // They are read again for every tile.
// More would gain little, and would blur the profile.
constexpr int kMostGemms = 3;

// Calls whose outputs all flow to the last.
struct Candidate {
  std::vector<int> calls;  // Views included.
  int stages = 1;
  int gemms = 0;
  int overlaps = 0;  // Values of which neighbouring tiles read a part twice.
  int64_t weight_bytes = 0;
  int64_t widest_bytes = 0;
  int64_t hidden_bytes = 0;
  double restart = 0;              // The largest share of any value that is made twice where two threads meet.
  int first_overwriter = INT_MAX;  // Of the state that it reads.
};

// Joins groups across values, widest first, so that they end where the least data has to be written out.
class GroupFinder {
 public:
  explicit GroupFinder(Plan& plan)
      : plan_(plan),
        common_(*plan.common),
        calls_(common_.calls),
        buffers_(common_.buffers),
        inferred_(plan.inferred),
        threads_(plan.threads),
        grains_(calls_.size()),
        last_of_(calls_.size(), -1) {}

  void Run() {
    if (std::ranges::none_of(inferred_.types, [](const TensorType& type) { return Bytes(type) >= kLargeBytes; }))
      return;
    std::vector<int> writers;
    for (int call = static_cast<int>(calls_.size()) - 1; call >= 0; --call) {
      if (StartGroup(call)) writers.push_back(call);
    }
    for (const Edge& edge : common_.edges) {
      if (edge.kind == Edge::kReadAfterWrite || last_of_[edge.from] < 0) continue;
      int& first = groups_[edge.from].first_overwriter;
      first = std::min(first, edge.to);
    }
    std::ranges::stable_sort(writers, std::greater(), [&](int call) { return Elements(call); });
    // A value with several readers can join only once they are together.
    constexpr int kRounds = 4;
    for (int round = 0; round < kRounds && std::erase_if(writers, [&](int writer) { return TryJoin(writer); }) > 0;)
      ++round;
    for (auto& [last, group] : groups_) {
      if (group.hidden_bytes >= kLargeBytes) plan_.groups.push_back(Finish(group));
    }
  }

 private:
  static int64_t Bytes(const TensorType& type) { return static_cast<int64_t>(type.bytes()); }
  OpContext Context(int call) const { return plan_.ContextOf(call); }
  int64_t Elements(int call) const { return Context(call).OutputShape(0).numel(); }
  int OutputBuffer(int call) const { return common_.buffer_of[calls_[call].outputs[0][0]]; }

  bool StartGroup(int index) {
    const Call& call = calls_[index];
    if (call.def->tiles == nullptr || call.is_dynamic || common_.calls[index].is_invariant) return false;
    const OpContext ctx = Context(index);
    int outputs = 0;
    bool is_plain = ctx.KernelDtype() == DataType::kFloat32 && ctx.HasOutput(0) && Elements(index) > 0;
    for (const ValueId value : call.outputs.all()) {
      is_plain &= ++outputs == 1 && inferred_.types[value].dtype == DataType::kFloat32 &&
                  common_.values[value].kind == ValueKind::kTemporary;
    }
    call.ForEachRead([&](ValueId value) { is_plain &= inferred_.types[value].form == Form::kDense; });
    if (!is_plain || (grains_[index] = call.def->tiles->grain(ctx)) == 0) return false;
    Candidate& group = groups_[index] = {.calls = {index}, .widest_bytes = Bytes(ctx.OutputType(0))};
    for (int slot = 0; slot < call.inputs.size(); ++slot) {
      if (!call.def->inputs[slot].Is(kWeight) || !ctx.HasInput(slot)) continue;
      group.gemms = 1;
      // Of a batch of matrices, a tile needs one.
      const Shape& shape = ctx.InputShape(slot);
      const bool is_batch = common_.values[call.inputs[slot][0]].kind != ValueKind::kState && shape.rank() > 2;
      group.weight_bytes += shape.Product(is_batch ? shape.rank() - 2 : 0, shape.rank()) * int64_t{sizeof(float)};
    }
    last_of_[index] = index;
    return true;
  }

  void ForEachReadOf(int buffer, int reader, FunctionRef<void(int, int)> visit) const {
    const Call& call = calls_[reader];
    for (int slot = 0; slot < call.inputs.size(); ++slot) {
      for (int index = 0; index < std::ssize(call.inputs[slot]) && !call.def->inputs[slot].Is(kShapeOnly); ++index) {
        if (common_.buffer_of[call.inputs[slot][index]] == buffer) visit(slot, index);
      }
    }
  }

  // Whether `reader` takes the writer's output in small tiles. If so, notes in `joined` what starting afresh costs.
  bool Streams(int writer, int reader, Candidate& joined) const {
    const int64_t grain = grains_[reader];
    const int64_t middle = Elements(reader) / grain / 2 * grain;
    bool streams = middle > 0;
    ForEachReadOf(OutputBuffer(writer), reader, [&](int slot, int index) {
      const SlotDef& def = calls_[reader].def->inputs[slot];
      streams &= !def.Is(kWeight) && !def.Is(kSizes);
      if (!streams) return;
      const auto reads = [&](int64_t begin) {
        return calls_[reader].def->tiles->reads(Context(reader), slot, index, {begin, begin + grain});
      };
      const int64_t overlap = std::max<int64_t>(reads(middle - grain).end - reads(middle).begin, 0);
      const auto elements = static_cast<double>(Elements(writer));
      streams &= 3 * std::max(reads(middle).size(), grains_[writer]) <= Elements(writer);
      joined.overlaps += overlap >= grains_[writer] && overlap > 1 ? 1 : 0;
      joined.restart = std::max(joined.restart, static_cast<double>(std::max(overlap, grains_[writer])) / elements);
    });
    return streams;
  }

  // A view of the buffer that nothing else depends on, and so has no work left.
  bool IsIdleView(int index, int buffer) const {
    bool is_idle = calls_[index].def->is_view && OutputBuffer(index) == buffer && !calls_[index].is_dynamic;
    for (const ValueId value : calls_[index].outputs.all()) {
      const int own = common_.buffer_of[value];
      is_idle &= own == buffer || (buffers_[own].kind == ValueKind::kTemporary && buffers_[own].users.size() == 1);
    }
    return is_idle;
  }

  bool TryJoin(int writer) {
    const int buffer = OutputBuffer(writer);
    const std::span<const int> users = std::span(buffers_[buffer].users).subspan(1);
    const int last = users.empty() ? -1 : last_of_[users.back()];
    if (last < 0 || users.size() > FusionGroup::kMostStages) return false;
    const Candidate& upper = groups_.at(writer);
    const int64_t bytes = Bytes(Context(writer).OutputType(0));
    if (bytes < kLargeBytes && (upper.gemms > 0 || groups_.at(last).widest_bytes < kLargeBytes)) return false;

    Candidate joined = groups_.at(last);
    for (const int user : users) {
      if (IsIdleView(user, buffer)) {
        joined.calls.push_back(user);
      } else if (last_of_[user] != last || !Streams(writer, user, joined)) {
        return false;
      }
    }
    joined.stages += upper.stages;
    joined.gemms += upper.gemms;
    joined.overlaps += upper.overlaps;
    joined.weight_bytes += upper.weight_bytes;
    joined.hidden_bytes += upper.hidden_bytes + bytes;
    joined.widest_bytes = std::max(joined.widest_bytes, upper.widest_bytes);
    joined.restart = std::max(joined.restart, upper.restart);
    joined.first_overwriter = std::min(joined.first_overwriter, upper.first_overwriter);
    const bool can_be_shared = threads_ == 1 || (joined.restart * (threads_ - 1) <= 0.125 &&
                                                 Elements(last) / grains_[last] >= 4 * int64_t{threads_});
    if (!can_be_shared || joined.stages > FusionGroup::kMostStages || joined.gemms > kMostGemms ||
        joined.overlaps > 1 || joined.weight_bytes > kMostWeightBytes || joined.first_overwriter <= last) {
      return false;
    }
    for (const int call : upper.calls) last_of_[joined.calls.emplace_back(call)] = last;
    groups_.at(last) = std::move(joined);
    groups_.erase(writer);
    return true;
  }

  FusionGroup Finish(Candidate& group) const {
    std::ranges::sort(group.calls);
    FusionGroup fusion{FusionGroup::kTiled, group.calls};
    bool is_elementwise = true;
    for (const int call : group.calls) {
      fusion.name += (fusion.name.empty() ? "" : "+") + common_.provenance[call].name;
      if (grains_[call] == 0) continue;
      FusionGroup::Stage stage{call, OutputBuffer(call), Elements(call), grains_[call]};
      for (int source = 0; source < std::ssize(fusion.stages); ++source) {
        ForEachReadOf(fusion.stages[source].buffer, call, [&](int slot, int index) {
          stage.sources.push_back({slot, index, source});
        });
      }
      is_elementwise &= calls_[call].def->tiles->is_elementwise;
      fusion.stages.push_back(std::move(stage));
    }
    const int64_t grains = CeilDiv(fusion.stages.back().elements, fusion.stages.back().grain);
    const int64_t tiles = CeilDiv(group.hidden_bytes, is_elementwise ? kElementTileBytes : kTileBytes);
    fusion.tile_grains = CeilDiv(grains, tiles);
    // Spare shards let a thread take over from a slow one, as long as little is made twice.
    const auto each = static_cast<int64_t>(std::clamp(0.04 / group.restart / threads_, 1.0, 4.0));
    fusion.shards = threads_ == 1 ? 1 : threads_ * std::min(each, CeilDiv(tiles, threads_));
    return fusion;
  }

  Plan& plan_;
  const PlanTemplate& common_;
  const std::vector<Call>& calls_;
  const std::vector<Buffer>& buffers_;
  const InferredTypes& inferred_;
  const int threads_;
  std::vector<int64_t> grains_;      // By call; 0 if it cannot be in a group.
  std::vector<int> last_of_;         // By call, the last of its group.
  std::map<int, Candidate> groups_;  // By their last call.
};

}  // namespace

void FuseTiles(Plan& plan) { GroupFinder(plan).Run(); }

}  // namespace scull::core
