// A gap between steps holds the post-processing of one and the preparing of the next, and nothing in a timeline tells
// the two apart. So a remedy for just one of them is given only where the name of a range says which it is.
#include "report/analysis/find_input_wait.h"

#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/import/foreign.h"

namespace scull::core {
namespace {

// Handing work to another thread takes microseconds, so nothing shorter can be won back.
constexpr double kShortestInputWaitNs = 20e3;
constexpr size_t kMostTurnsNamed = 3;

std::string LettersOf(std::string_view name) {
  std::string letters;
  for (const unsigned char letter : name) {
    if (std::isalpha(letter) != 0) letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

const char* RemedyForLoader(std::string_view producer, std::string_view name) {
  if (producer == kTensorFlow) return "End the input pipeline with prefetch, and give its map num_parallel_calls.";
  if (name.find("MultiProcess") != std::string::npos)
    return "Give the DataLoader more workers if there are idle cores, or make samples cheaper to load: decode and "
           "resize "
           "them in advance.";
  if (name.find("SingleProcess") != std::string::npos)
    return "Give the DataLoader num_workers above 0, so that other processes load the next batches while a step runs.";
  return "Give the data loader more workers, or make samples cheaper to load: decode and resize them in advance.";
}

// Null unless its name says what it does.
const char* RemedyForRange(std::string_view producer, const std::string& name) {
  if (IsDataLoader(name)) return RemedyForLoader(producer, name);
  // These three are the command line's own.
  if (name == "read_feed")
    return "Use fewer or smaller feed files, since scull run keeps 64 MiB of them in memory, or store them "
           "uncompressed.";
  if (name == "save_checkpoint") return "Save less often, with a larger --save_every.";
  if (name == "keep_feeds") return "Leave out --keep_feeds when you measure.";

  const std::string letters = LettersOf(name);
  const auto says = [&](std::string_view word) { return letters.find(word) != std::string::npos; };
  const bool is_after = says("postproc") || letters == "post";
  const bool is_before = says("preproc") || letters == "pre" || letters.starts_with("prepar");
  if (is_after == is_before) return nullptr;
  return is_after
             ? "Make that post-processing faster, or hand each result to another thread for it, and go on with the "
               "next step."
             : "Make that preprocessing faster, or prepare the next input on another thread while a step runs.";
}

// "between det and rec", the longest first. Empty unless there are several models.
std::vector<std::pair<std::string, double>> TurnsOf(const Analysis& analysis) {
  if (analysis.models.size() < 2) return {};
  std::map<std::string, double> by_text;
  for (const auto& [turn, ns] : analysis.budget.input_wait.turns) {
    const ModelTimes* from = analysis.ModelAt(*turn.timeline, turn.from);
    const ModelTimes* to = analysis.ModelAt(*turn.timeline, turn.to);
    if (from == nullptr || to == nullptr) continue;
    by_text[from == to ? "between steps of " + from->name : fmt::format("between {} and {}", from->name, to->name)] +=
        ns;
  }
  std::vector<std::pair<std::string, double>> turns(by_text.begin(), by_text.end());
  std::ranges::stable_sort(turns, std::greater(), [](const auto& turn) { return turn.second; });
  turns.resize(std::min(turns.size(), kMostTurnsNamed));
  return turns;
}

// ONNX Runtime's and TensorFlow's files hold no ranges of the user's.
std::string AdviceToMark(const Analysis& analysis, std::string_view producer) {
  if (!analysis.is_native() && producer != kPyTorch && producer != kPaddle) return "";
  return fmt::format(" To see what takes the time, put a {} around each stage of that code.",
                     producer == kPyTorch ? "record_function" : "RecordEvent");
}

// Only another profiler's file has loaders that are known as such. Returns their time.
double FindSlowLoader(const Analysis& analysis, std::string_view producer, Findings& findings) {
  const InputWait& wait = analysis.budget.input_wait;
  const auto loading_ns = [](const auto& entry) { return entry.second.is_loader ? entry.second.ns : 0; };
  double ns = 0;
  for (const auto& entry : wait.ranges) ns += loading_ns(entry);
  ns = std::min(ns, wait.ns);
  const double each_ns = Share(ns, static_cast<double>(wait.loader_calls));
  if (each_ns < kShortestInputWaitNs) return ns;
  const std::string& name = std::ranges::max_element(wait.ranges, {}, loading_ns)->first;
  findings.push_back({"input_wait", name, ns,
                      fmt::format("The program waited for its data loader, about {} in each of {} of {}.",
                                  FormatTime(each_ns), Count(wait.loader_calls, "call"), name),
                      RemedyForLoader(producer, name)});
  return ns;
}

void FindGapsBetweenSteps(const Analysis& analysis, std::string_view producer, double ns, Findings& findings) {
  const InputWait& wait = analysis.budget.input_wait;
  const uint64_t steps = analysis.events.steps.count();
  const double each_ns = Share(ns, static_cast<double>(steps));
  if (each_ns < kShortestInputWaitNs) return;
  Finding finding{"input_wait", "between steps", ns};
  if (const auto turns = TurnsOf(analysis); turns.empty()) {
    finding.evidence =
        fmt::format("No step ran while the caller worked or waited, about {} a step.", FormatTime(each_ns));
  } else {
    std::vector<std::string> parts;
    parts.reserve(turns.size());
    for (const auto& [text, turn_ns] : turns) parts.push_back(FormatTime(turn_ns) + " " + text);
    finding.subject = turns[0].first;
    finding.evidence = fmt::format("No model ran while the caller worked or waited: {}.", Join(parts, ", "));
  }

  const auto own_ns = [](const auto& entry) { return entry.second.is_loader ? 0 : entry.second.ns; };
  const auto range = std::ranges::max_element(wait.ranges, {}, own_ns);
  const double range_ns = range != wait.ranges.end() ? own_ns(*range) : 0;
  if (range_ns > ns / 4) {
    finding.subject = range->first;
    finding.evidence +=
        fmt::format(" The range {} accounts for {} of the {}{}.", Quote(range->first), FormatTime(range_ns),
                    FormatTime(ns), range->second.holds_steps ? ", around its steps" : "");
  }
  const auto pause_ns = static_cast<double>(wait.longest.length_ns());
  const bool is_one_pause = steps > 2 && pause_ns > ns / 2;
  if (is_one_pause) {
    finding.evidence += fmt::format(" A single pause took {}, at {} into the recording.", FormatTime(pause_ns),
                                    FormatTime(static_cast<double>(wait.longest.start_ns)));
  }

  const bool is_one_stage = range_ns > ns / 2 && !range->second.holds_steps;
  if (const char* remedy = is_one_stage ? RemedyForRange(producer, range->first) : nullptr) {
    finding.remedy = remedy;
    finding.at_stake_ns = range_ns;
  } else if (is_one_pause) {
    finding.remedy = "See what the caller did in that pause. If it was set-up, do it before the first step.";
  } else {
    finding.remedy =
        "Make that code faster, or handle two inputs at once on two threads, so that one's step runs while the other "
        "is being prepared or post-processed.";
  }
  double in_ranges_ns = 0;
  for (const auto& entry : wait.ranges) in_ranges_ns += entry.second.holds_steps ? 0 : own_ns(entry);
  if (in_ranges_ns <= ns / 2) finding.remedy += AdviceToMark(analysis, producer);
  if (in_ranges_ns <= ns / 2 && range_ns <= ns / 2) finding.remedy += " Waiting for a request is no loss.";
  findings.push_back(std::move(finding));
}

}  // namespace

void FindInputWait(const Analysis& analysis, Findings& findings) {
  const std::string_view producer = ProducerOf(analysis.files.front().timeline());
  const double loading_ns = FindSlowLoader(analysis, producer, findings);
  FindGapsBetweenSteps(analysis, producer, analysis.budget.input_wait.ns - loading_ns, findings);
}

}  // namespace scull::core
