#include <fmt/core.h>

#include "platform/text.h"
#include "report/job_clock.h"
#include "report/views/views.h"

namespace scull::core {

Table RanksTable(const JobTimes& job) {
  Table table{"ranks",
              "",
              {{"rank", "Rank", Unit::kCount},
               {"host", "Host"},
               {"steps", "", Unit::kCount},
               {"hidden_us", "Hidden", Unit::kTime},
               {"exposed_us", "Exposed", Unit::kTime},
               {"waiting_us", "Waiting", Unit::kTime},
               {"blocked_us", "Blocked", Unit::kTime},
               {"clock_offset_us", "", Unit::kTime},
               {"clock_error_us", "Clock within", Unit::kTime}}};
  const auto cell = [](std::optional<double> ns) { return ns ? TableCell(*ns) : TableCell(); };
  for (const RankTime& time : job.ranks) {
    const JobClock clock(*time.timeline);
    const auto offset_ns = static_cast<double>(clock(0)) - static_cast<double>(JobClock(*job.ranks[0].timeline)(0));
    table.rows.push_back({time.rank().index(), time.rank().host(), time.steps, cell(time.hidden_ns),
                          cell(time.exposed_ns), cell(time.waiting_ns), time.blocked_ns,
                          clock.is_measured() ? TableCell(offset_ns) : TableCell(),
                          clock.is_measured() ? TableCell(clock.error_ns()) : TableCell()});
  }
  return table;
}

void NoteRanks(const JobTimes& job, std::vector<std::string>& notes) {
  if (job.ranks.empty()) return;
  notes.emplace_back(
      "Ranks: a steady step's communication is hidden behind computing, or exposed. A rank is blocked for the exposed "
      "part, and while waiting for one that is not there yet.");
  if (const uint32_t count = job.ranks[0].rank().count(); job.ranks.size() < count) {
    notes.push_back(fmt::format("This has {} of the job's {} ranks. Give scull report all their files to see them all.",
                                job.ranks.size(), count));
  }
}

}  // namespace scull::core
