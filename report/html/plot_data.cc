#include "report/html/plot_data.h"

#include <algorithm>
#include <numeric>

#include "platform/text.h"
#include "report/analysis/memory_use.h"
#include "report/node_source.h"

namespace scull::core {
namespace {

constexpr size_t kMostMarks = 400;
constexpr size_t kMostFrames = 4000;

}  // namespace

View MemoryPlot(const Analysis& analysis, const ModelOps& own, const TextLayout& layout) {
  const std::optional<MemoryUse> use = own.model != nullptr ? HighestMemoryUse(analysis, own.model) : std::nullopt;
  if (!use || use->peak_bytes() == 0) return {.missing = "No plan describes its memory."};
  Table nodes{"nodes", "", {{"name"}, {"bytes", "", Unit::kBytes}}};
  for (int node = 0; node < use->plan->nodes_size(); ++node)
    nodes.rows.push_back({layout.Shown(use->plan->nodes(node).name()), use->bytes[node]});
  return {.facts = {{"feeds", Unit::kText, ShapesText(*use->plan, use->plan->feeds())}}, .tables = {std::move(nodes)}};
}

View RooflinePlot(const Analysis& analysis, const ModelOps& own, const TextLayout& layout) {
  Table ops{"ops",
            "",
            {{"name"},
             {"type"},
             {"intensity", "", Unit::kNumber},
             {"gflops", "", Unit::kNumber},
             {"total_us", "", Unit::kTime}}};
  int cores = 1;
  std::map<std::string, double> narrow_peaks;  // Of one core, in the precisions that its ops use.
  for (const OpGroup* group : own.ops) {
    if (!group->RooflineShare() || group->flops <= 0 || ops.rows.size() == kMostMarks) continue;
    cores = std::max(cores, CoresOf(group->main()));
    if (group->main().planned.node->int8_share() > 0) narrow_peaks["int8"] = analysis.recording().int8_flops_per_ns();
    if (group->main().planned.node->bfloat16_share() > 0)
      narrow_peaks["bfloat16"] = analysis.recording().bfloat16_flops_per_ns();
    ops.rows.push_back({layout.Shown(LabelOf(group->main()), group->main().type()), group->main().type(),
                        group->flops / group->bytes, group->flops / group->costed_ns, group->ns});
  }
  if (ops.rows.empty()) return {.missing = "No op's cost is known."};
  Table roofs{"bandwidths", "", {{"gbytes_per_s", "", Unit::kNumber}}};
  for (const auto& level : analysis.recording().bandwidths()) roofs.rows.push_back({cores * level.bytes_per_ns()});
  Table narrow{"narrow_peaks", "", {{"precision"}, {"gflops", "", Unit::kNumber}}};
  for (const auto& [precision, peak] : narrow_peaks) {
    if (peak > 0) narrow.rows.push_back({precision, cores * peak});
  }
  return {
      .facts = {{"cores", Unit::kCount, cores}, {"peak", Unit::kNumber, cores * analysis.recording().flops_per_ns()}},
      .tables = {std::move(ops), std::move(roofs), std::move(narrow)}};
}

View SizesPlot(const ModelTimes& model) {
  if (model.sizes.empty()) return {.missing = "Its steps had one shape."};
  std::map<const proto::Plan*, std::vector<float>> by_plan;
  for (const StepSample* sample : model.samples) {
    if (sample->is_warm() && sample->plan != nullptr) by_plan[sample->plan].push_back(sample->ns);
  }
  std::map<std::pair<double, std::string>, std::vector<float>> by_shapes;
  for (const auto& [plan, times] : by_plan) {
    std::vector<float>& all = by_shapes[{ElementsFed(*plan), ShapesText(*plan, plan->feeds())}];
    all.insert(all.end(), times.begin(), times.end());
  }
  Table shapes{"shapes",
               "",
               {{"feeds"}, {"elements", "", Unit::kCount}, {"count", "", Unit::kCount}, {"p50_us", "", Unit::kTime}}};
  const size_t stride = by_shapes.size() / kMostMarks + 1;
  for (size_t index = 0; const auto& [shape, times] : by_shapes) {
    if (index++ % stride == 0) shapes.rows.push_back({shape.second, shape.first, times.size(), Quantile(times, 0.5)});
  }
  return {.tables = {std::move(shapes)}};
}

void WriteFlameData(const std::vector<Frame>& frames, JsonWriter& json) {
  constexpr std::array kKinds = {"range", "model", "layer", "op", "runtime", "gpu"};
  // No frame is longer than its parent, so in this order a parent comes first, and is kept if its child is.
  std::vector<int> order(frames.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int frame) { return frames[frame].total_ns; });
  order.resize(std::min(order.size(), kMostFrames));
  std::vector<int> place(frames.size());
  json.BeginArray();
  for (int written = 0; const int index : order) {
    const Frame& frame = frames[index];
    if (frame.total_ns == 0) break;
    place[index] = written++;
    json.BeginArray().Int(frame.parent >= 0 ? place[frame.parent] : -1).String(Printable(frame.name));
    json.String(kKinds[static_cast<size_t>(frame.kind)]).Int(frame.total_ns).Count(frame.calls).EndArray();
  }
  json.EndArray();
}

}  // namespace scull::core
