// The ops that a finding may blame. Each is blamed once, and for no more time than the budget gives to it.
#pragma once

#include <span>

#include "report/analysis/findings.h"

namespace scull::core {

struct Suspect {
  const OpGroup* group = nullptr;
  const ModelTimes* model = nullptr;  // Null if it is of no known model.
  // Its part of the wall time, once warm. That is less than its own time where ops overlap, or wait for a CPU.
  double ns = 0;
  double call_ns = 0;  // The median, over all its shapes.
  bool is_blamed = false;

  const OpTime& op() const { return group->main(); }
  // Null in a profile without plans.
  const proto::Plan::Node* node() const { return op().planned.node; }
  bool HasRole(proto::Plan::Node::Role role) const { return node() != nullptr && node()->role() == role; }
};

// Some ops, with the one that has most at stake first.
struct Culprits {
  std::vector<Suspect*> ops;
  double at_stake_ns = 0;
  double ns = 0;

  const Suspect& first() const { return *ops.front(); }
};

class Suspects {
 public:
  explicit Suspects(const Analysis& analysis);

  const Analysis& analysis() const { return analysis_; }
  // The longest first.
  const std::vector<Suspect*>& all() const { return all_; }

  // Those of `among` that are not yet blamed and have something at stake.
  static Culprits Weigh(std::span<Suspect* const> among, FunctionRef<double(const Suspect&)> at_stake);
  // Whether they have enough at stake for a finding. If so, no later one may blame them.
  bool Blame(const Culprits& culprits) const;

  // "conv2d (block 0, op 3, writes y)", with the model if the profile has several.
  std::string Describe(const Suspect& suspect) const;
  // " in NAME" if the profile has several models, and else "".
  std::string InModel(const ModelTimes* model) const;

 private:
  const Analysis& analysis_;
  std::deque<Suspect> suspects_;
  std::vector<Suspect*> all_;
};

// FindSlowOps calls these two among its own.
void FindWholeTableUpdates(const Suspects& suspects, Findings& findings);
void FindPassesOff(const Suspects& suspects, Findings& findings);

double ElementsOf(const proto::Plan::Value& value);

}  // namespace scull::core
