#pragma once

#include "framework/parallel/parallel_executor.h"
#include "tests/support/test_program.h"

namespace scull::core {

// Three layers and a table with a sparse gradient, trained by SGD. The middle layer fills a bucket by itself.
class SmallTraining {
 public:
  SmallTraining(const OpRegistry& registry, const ExecutorOptions& options, const Places& places);

  // `last_id` is that of the batch's last sample, and 20 or more is out of the table.
  void Step(int64_t batch, double last_id = 0);
  // Whether the parameters agree.
  testing::AssertionResult AgreesWith(SmallTraining& other, double tolerance);

 private:
  void Feed(int64_t batch, double last_id);

  TestProgram program_;
  ParallelExecutor executor_;
};

}  // namespace scull::core
