// One file that needs nothing else. Users' text is only ever in its JSON, and the scripts show that as text.
#include <algorithm>

#include "platform/text.h"
#include "report/html/assets.h"
#include "report/html/plot_data.h"
#include "report/html/run_steps.h"
#include "report/html/table_data.h"
#include "report/html/timeline_data.h"
#include "report/report.h"
#include "report/views/views.h"

namespace scull::core {
namespace {

// These keep the page small, however long the run. The rows and the steps are shared out among the models.
constexpr size_t kMostModels = 12;
constexpr size_t kMostRows = 1200;
constexpr size_t kMostSteps = 3000;

class PageWriter {
 public:
  PageWriter(const Analysis& analysis, JsonWriter& json)
      : analysis_(analysis), layout_(LayoutFor(analysis)), ops_(OpsByModel(analysis)), steps_(analysis), json_(json) {}

  void Write() {
    StackCollector stacks(analysis_, layout_.fused);
    for (const ProfileFile& file : analysis_.files) {
      const auto frames = stacks.Add(file.timeline());
      const auto steps = steps_.Add(file.timeline());
      Visitors both({frames.get(), steps.get()});
      file.timeline().Replay(both);
    }
    json_.BeginObject();
    WriteFindings();
    WriteProcess();
    WriteModels();
    WriteFlameData(stacks.Finish(), json_.Key("flame"));
    WriteTimelineData(analysis_, windows_, layout_, json_.Key("timeline"));
    json_.EndObject();
  }

 private:
  void WriteFindings() {
    json_.Key("findings").BeginArray();
    for (const Finding& finding : Diagnose(analysis_)) {
      json_.BeginObject().Key("kind").String(finding.kind).Key("time").String(FormatTime(finding.at_stake_ns));
      json_.Key("share").String(PercentText(Share(finding.at_stake_ns, analysis_.budget.wall_ns)));
      json_.Key("evidence").String(layout_.Shown(finding.evidence));
      json_.Key("remedy").String(layout_.Shown(finding.remedy)).EndObject();
    }
    json_.EndArray();
  }

  void WriteProcess() {
    View summary = SummaryView(analysis_);
    // The page has a place of its own for each of these.
    std::erase(summary.lines, LongestModelText(analysis_));
    std::erase_if(summary.tables, [](const Table& table) { return table.key == "findings"; });
    json_.Key("views").BeginObject();
    WriteViewData(summary, layout_, kMostRows, json_.Key("summary"));
    WriteViewData(GpuView(analysis_), layout_, kMostRows, json_.Key("gpu"));
    WriteViewData(MemoryView(analysis_), layout_, kMostRows, json_.Key("memory"));
    WriteViewData(EventsView(analysis_), layout_, kMostRows, json_.Key("events"));
    json_.EndObject().Key("parts").BeginArray();
    for (const PartText& part : kPartTexts) json_.BeginArray().String(part.key).String(part.meaning).EndArray();
    json_.EndArray();
    WriteParts(analysis_.budget.parts);
    json_.Key("ranks").BeginArray();
    for (const RankTime& rank : analysis_.job.ranks) {
      json_.BeginObject().Key("name").String(fmt::format("rank {}", rank.rank().index()));
      WriteParts(rank.budget.parts);
      json_.EndObject();
    }
    json_.EndArray().Key("files").BeginArray();
    for (size_t index = 0; const ProfileFile& file : analysis_.files)
      json_.String(FileLabel(analysis_, file.timeline(), index++));
    json_.EndArray();
  }

  void WriteParts(const PartTimes& parts) {
    json_.Key("budget").BeginArray();
    for (const double ns : parts) WriteJson(ns, Unit::kCount, json_);
    json_.EndArray();
  }

  // The ops of no known model go with the steps of none, or if there are no such steps, by themselves.
  void WriteModels() {
    const auto ops_of = [&](const ModelTimes* model) {
      const auto found = std::ranges::find(ops_, model, &ModelOps::model);
      return found != ops_.end() ? &*found : nullptr;
    };
    const ModelOps* unplaced = ops_of(nullptr);
    json_.Key("modelCount").Count(analysis_.models.size()).Key("models").BeginArray();
    for (size_t index = 0; index < shown_models(); ++index) {
      const ModelTimes& model = analysis_.models[index];
      json_.BeginObject().Key("name").String(Printable(model.name));
      WriteSteps(index);
      const ModelOps* own = ops_of(&model);
      WriteOps(own == nullptr && model.name.empty() ? std::exchange(unplaced, nullptr) : own);
      json_.EndObject();
    }
    if (unplaced != nullptr) {
      json_.BeginObject().Key("name").String("");
      WriteOps(unplaced);
      json_.EndObject();
    }
    json_.EndArray();
  }

  void WriteSteps(size_t index) {
    const ModelTimes& model = analysis_.models[index];
    json_.Key("path").String(Printable(model.path)).Key("calls").Count(model.all.count);
    json_.Key("share").String(PercentText(model.share));
    WriteJson(model.all.p50_ns, Unit::kCount, json_.Key("p50"));
    WriteParts(model.parts);
    WriteJson(SizesPlot(model), json_.Key("sizes"));
    steps_.Write(index, kMostSteps / shown_models(), json_.Key("steps"));
    json_.Key("windows").BeginObject();
    for (const auto& [name, window] : steps_.WindowsOf(index)) {
      json_.Key(name).BeginArray().Count(window.start_ns).Count(window.end_ns).EndArray();
      windows_.push_back(window);
    }
    json_.EndObject();
  }

  void WriteOps(const ModelOps* own) {
    if (own == nullptr) return;
    const size_t rows = kMostRows / std::max<size_t>(shown_models(), 1);
    json_.Key("views").BeginObject();
    WriteViewData(OpsOfModel(analysis_, *own), layout_, rows, json_.Key("ops"));
    if (const View layers = LayersOfModel(analysis_, *own); layers.tables[0].rows.size() > 1)
      WriteViewData(layers, layout_, rows, json_.Key("layers"));
    if (own->plan != nullptr) {
      WriteViewData(InstructionsOfPlan(analysis_, *own->plan), layout_, rows, json_.Key("instructions"));
      WriteViewData(PathOfPlan(analysis_, *own->plan), layout_, rows, json_.Key("path"));
    }
    WriteJson(MemoryPlot(analysis_, *own, layout_), json_.EndObject().Key("memory"));
    WriteJson(RooflinePlot(analysis_, *own, layout_), json_.Key("roofline"));
  }

  size_t shown_models() const { return std::min(analysis_.models.size(), kMostModels); }

  const Analysis& analysis_;
  const TextLayout layout_;
  const std::vector<ModelOps> ops_;
  RunSteps steps_;
  std::vector<Interval> windows_;
  JsonWriter& json_;
};

}  // namespace

void WriteReportAsHtml(const Analysis& analysis, TextSink sink) {
  sink(kPageHead);
  // In JSON a "<" can only be within a string, where this spelling keeps it from ending the script.
  const auto escaping = [&](std::string_view text) {
    for (size_t at = 0; (at = text.find('<')) != std::string::npos; text.remove_prefix(at + 1)) {
      sink(text.substr(0, at));
      sink("\\u003c");
    }
    sink(text);
  };
  JsonWriter json(escaping);
  PageWriter(analysis, json).Write();
  sink(kPageTail);
}

}  // namespace scull::core
