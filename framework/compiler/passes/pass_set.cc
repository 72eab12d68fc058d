#include "framework/compiler/passes/passes.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

std::map<std::string, bool PassSet::*> Switches() {
  return {{"remove_dead_code", &PassSet::remove_dead_code}, {"fuse_convolution", &PassSet::fuse_convolution},
          {"fuse_matmul", &PassSet::fuse_matmul},           {"fuse_chains", &PassSet::fuse_chains},
          {"fuse_updates", &PassSet::fuse_updates},         {"remove_copies", &PassSet::remove_copies},
          {"fold_constants", &PassSet::fold_constants},     {"plan_memory", &PassSet::plan_memory},
          {"replay_steps", &PassSet::replay_steps},         {"fuse_patterns", &PassSet::fuse_patterns}};
}

}  // namespace

PassSet PassSet::Parse(std::string_view text) {
  if (text == "all") return {};
  const auto switches = Switches();
  PassSet passes;
  std::vector<std::string> names;
  for (const auto& [name, is_on] : switches) {
    passes.*is_on = false;
    names.push_back(name);
  }
  if (text == "none") return passes;
  for (const std::string& name : Split(text, ',')) {
    if (!switches.contains(name)) Fail("{} is not a pass; use all, none, or some of {}", Quote(name), Join(names, ","));
    passes.*switches.at(name) = true;
  }
  return passes;
}

std::string PassSet::ToString() const {
  const auto switches = Switches();
  std::vector<std::string> names;
  for (const auto& [name, is_on] : switches) {
    if (this->*is_on) names.push_back(name);
  }
  return names.empty() ? "none" : names.size() == switches.size() ? "all" : Join(names, ",");
}

}  // namespace scull::core
