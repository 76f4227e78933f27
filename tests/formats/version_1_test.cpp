// The samples are as the first release wrote them, or for the routing as it read it. They never change.
#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "bench/routing.hpp"
#include "diagnosis/record_file.hpp"
#include "diagnosis/tracer.hpp"
#include "runtime/tuning_file.hpp"
#include "topology/file.hpp"

namespace hetccl::test {
namespace {

using nlohmann::json;

std::string sample(const std::string& name) { return HETCCL_SAMPLES "/version-1/" + name; }

/// Today's text may have more fields than the sample, but has lost and changed none.
void expectWhole(const std::string& path, const std::string& today) {
  for (const json& change : json::diff(json::parse(std::ifstream(path)), json::parse(today))) {
    EXPECT_TRUE(change["op"] == "add") << path << ": " << change.dump();
  }
}

TEST(Version1, TopologyOpensWhole) {
  const std::string path = sample("topology.json");
  expectWhole(path, toJson(loadTopology(path)));
}

TEST(Version1, TuningOpensWhole) {
  const std::string path = sample("tuning.json");
  expectWhole(path, toJson(loadTuning(path)));
}

TEST(Version1, FlightRecordsOpenWhole) {
  for (const char* name : {"record-d39f4ff7da64-0.json", "record-d39f4ff7da64-1.json"}) {
    expectWhole(sample(name), toJson(loadRecord(sample(name))));
  }
}

TEST(Version1, RoutingOpensWhole) {
  const bench::Routing routing = bench::readRouting(sample("routing.json"), 32);
  EXPECT_EQ(routing.topK, 2);
  EXPECT_EQ(routing.choices, (std::vector<std::vector<int32_t>>{{0, 31, 5, -1}, {2, 3, 7, -1}, {}}));
}

/// Each field of each kind of event, with its type.
std::set<std::string> fieldsOf(const json& trace) {
  std::set<std::string> fields;
  for (const json& event : trace) {
    const json flat = event.flatten();
    for (const auto& field : flat.items()) fields.insert(event["ph"].dump() + field.key() + field.value().type_name());
  }
  return fields;
}

// Only other tools read traces, so what must last is that old and new ones look alike to them.
TEST(Version1, TracesKeepTheirFields) {
  Tracer tracer;
  tracer.add({.name = "wire", .start = Clock::now(), .end = Clock::now(), .bytes = 4, .peer = 1});
  const std::set<std::string> today = fieldsOf(json::parse(tracer.toJson(0, "rank 0")));
  for (const std::string& field : fieldsOf(json::parse(std::ifstream(sample("trace-d39f4ff7da64-0.json"))))) {
    EXPECT_TRUE(today.contains(field)) << field;
  }
}

}  // namespace
}  // namespace hetccl::test
