// Follows a timeline while it is being recorded, and says what has happened since it was last asked.
// It reads each event once, so a look costs no more after a day than after a minute.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "platform/profiler/timeline.h"
#include "report/formats/view.h"

namespace scull::core {

// Sums since the recording began. What happened in an interval is the difference of two.
struct RunningTotals {
  struct Steps {
    double count = 0;
    double ns = 0;
  };
  struct OfModel {
    std::map<int, Steps> steps;  // By their class of length.
    double failed = 0;
    double cpu_wait_ns = 0;
    std::map<std::string, double> ns_by_op_type;
  };

  int64_t start_unix_ns = 0;  // Tells one recording from the next.
  double time_ns = 0;
  double cpu_ns = 0;
  double throttled_ns = 0;
  std::map<profiler::Model, OfModel> models;
};

class Watch {
 public:
  // Throws unless the file is a timeline.
  explicit Watch(std::string path);
  ~Watch();

  // The first is of the whole recording so far, and so is the one that finds it stopped.
  View Look();
  bool has_stopped() const;

 private:
  class Reader;

  const std::string path_;
  std::unique_ptr<Reader> reader_;
  RunningTotals seen_;
};

}  // namespace scull::core
