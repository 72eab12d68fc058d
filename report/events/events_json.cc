#include "report/events/events_report.h"

namespace scull::core {
namespace {

void WriteRows(const EventTable& table, JsonWriter& json) {
  json.Key("events").BeginArray();
  for (const EventRow& row : table.rows) {
    json.BeginObject().Key("name").String(row.name).Key("depth").Int(row.depth).Key("calls").Count(row.calls);
    json.Key("total_us").Microseconds(row.host_ns).Key("self_us").Microseconds(row.self_ns);
    json.Key("gpu_us").Microseconds(row.gpu_ns);
    row.source.empty() ? json.Key("source").Null() : json.Key("source").String(row.source);
    json.EndObject();
  }
  json.EndArray();
}

void WriteHealth(const RecordingHealth& health, JsonWriter& json) {
  json.Key("health").BeginObject().Key("complete").Bool(health.complete);
  json.Key("recorded").Count(health.recorded).Key("dropped").Count(health.dropped);
  json.Key("summed").Count(health.summed).Key("unfinished").Count(health.unfinished);
  json.Key("gpu_dropped").Count(health.gpu_dropped).Key("gpu_unattributed").Count(health.gpu_unattributed);
  json.Key("notices").BeginArray();
  for (const std::string& notice : health.notices) json.String(notice);
  json.EndArray().EndObject();
}

}  // namespace

void WriteEventsAsJson(const EventsReport& report, JsonWriter& json) {
  json.Key("state").String(Spelling(report.state)).Key("wall_us").Microseconds(report.wall_ns);
  WriteHealth(report.health, json);
  WriteRows(report.merged, json);
  json.Key("threads").BeginArray();
  for (const ThreadTable& thread : report.threads) {
    json.BeginObject().Key("thread").Count(thread.number).Key("name").String(thread.name);
    WriteRows(thread.table, json);
    json.EndObject();
  }
  json.EndArray();
}

}  // namespace scull::core
