#include "report/views/views.h"

namespace scull::core {

View EventsView(const Analysis& analysis) {
  Table table{"events",
              "",
              {{"name", "Event"},
               {"depth", "", Unit::kCount},
               {"calls", "Calls", Unit::kCount},
               {"total_us", "Total", Unit::kTime},
               {"self_us", "Self", Unit::kTime},
               {"gpu_us", "GPU", Unit::kTime},
               {"source"}}};
  for (const EventRow& row : analysis.events.merged.rows) {
    table.rows.push_back({row.name, row.depth, row.calls, row.host_ns, row.self_ns, row.gpu_ns, row.source});
  }
  return {.tables = {std::move(table)}};
}

}  // namespace scull::core
