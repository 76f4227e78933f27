#include <nlohmann/json.hpp>
#include <set>

#include "sweep/matrix.hpp"
#include "tools/command.hpp"
#include "tools/scratch_file.hpp"

namespace hetccl::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

/// Each rank is a host of its own.
Finished sweepOnHosts(int hosts, const std::string& arguments) {
  return runProgram({HETCCL_COMMAND, "run", "-n", std::to_string(hosts), "--", "sh", "-c",
                     "HETCCL_HOSTID=h$RANK exec \"$0\" bench alltoall --sweep -n 3 -w 1 " + arguments, HETCCL_COMMAND});
}

json resultsOnHosts(int hosts, const std::string& arguments) {
  const ScratchFile output("sweep.json");
  const Finished finished = sweepOnHosts(hosts, arguments + " --json --output " + output.path);
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.err, HasSubstr(" 1/")) << "it shows no progress";
  return json::parse(output.text());
}

std::vector<size_t> matrixIn(const std::string& text) {
  return sweep::loadMatrix(ScratchFile("matrix.csv", text).path).bytes;
}

TEST(Sweep, ComparesEveryScheduleOnEveryTrafficAtASmallAndALargeSize) {
  const json report = json::parse(outputOf("bench alltoall --sweep --ranks 4 -n 2 -w 0 --delay 2 --json"));
  ASSERT_EQ(report["scenarios"].size(), 6);
  for (const json& scenario : report["scenarios"]) {
    std::set<std::string> schedules;
    for (const json& result : scenario["results"]) {
      schedules.insert(result["schedule"].get<std::string>());
      EXPECT_EQ(result["wrong"], 0);
      EXPECT_GE(result["median_us"], scenario["delay_us"]);
      EXPECT_LE(result["median_us"], result["p95_us"]);
      EXPECT_LE(result["p95_us"], result["p99_us"]);
    }
    EXPECT_THAT(schedules, testing::UnorderedElementsAre("auto", "linear", "pairwise", "window:1", "window:2",
                                                         "same-order:1", "same-order:2", "block:2", "bruck"));
  }
  EXPECT_EQ(report["scenarios"][5]["delay_us"], 2000);
}

TEST(Sweep, OnANetworkItTurnsPacingOffTooAndReportsTheCountersAndTheBound) {
  const json report = resultsOnHosts(4, "-b 400000 -e 400000 --schedules linear,pairwise --gbps 0.8 --delay 1");
  const json& scenarios = report["scenarios"];
  ASSERT_EQ(scenarios.size(), 3);
  // Three blocks of 100,000 bytes at 100 MB/s; four times that into the hot spot; and after the delay.
  EXPECT_NEAR(scenarios[0]["bound_us"].get<double>(), 3000, 0.01);
  EXPECT_NEAR(scenarios[1]["bound_us"].get<double>(), 12000, 0.01);
  EXPECT_NEAR(scenarios[2]["bound_us"].get<double>(), 4000, 0.01);
  const json& results = scenarios[0]["results"];
  ASSERT_EQ(results.size(), 4);
  for (size_t i = 0; i < results.size(); ++i) {
    EXPECT_EQ(results[i]["pacing"], i % 2 == 0);
    EXPECT_EQ(results[i]["peak_fan_in"], i < 2 ? 3 : 1);
    EXPECT_GT(results[i]["peak_granted_bytes"], 0);
    EXPECT_NEAR(results[i]["ratio_to_bound"].get<double>(), results[i]["median_us"].get<double>() / 3000, 1e-3);
  }
}

TEST(Sweep, SavesWinnersThatALaterJobLoadsAndDrawsThem) {
  const ScratchFile tuning("tuning.json");
  const ScratchFile page("sweep.html");
  EXPECT_THAT(outputOf("bench alltoall --sweep --ranks 3 -n 2 --schedules pairwise --traffic uniform --save-tuning " +
                       tuning.path + " --html " + page.path),
              HasSubstr("# winner: pairwise"));
  EXPECT_THAT(outputOf("plan host:3 alltoall", {"HETCCL_TUNING=" + tuning.path}), HasSubstr("pairwise, verified"));
  const json data = json::parse(page.pageData());
  EXPECT_EQ(data["sweep"]["scenarios"].size(), 2);
  EXPECT_EQ(data["plans"]["pairwise"]["phases"].size(), 2);
}

TEST(Sweep, ReplaysARecordedMatrix) {
  const ScratchFile matrix("matrix.csv", "0,1001,0\n0,0,0\n50000,3,7\n");
  const json scenarios = resultsOnHosts(3, "--gbps 8 --schedules auto,bruck --matrix " + matrix.path)["scenarios"];
  ASSERT_EQ(scenarios.size(), 1);
  EXPECT_NEAR(scenarios[0]["bound_us"].get<double>(), 50.003, 1e-6);
  EXPECT_THAT(sweepOnHosts(2, "--matrix " + matrix.path).err, HasSubstr("is for 3 ranks, but the job has 2"));
}

TEST(Sweep, NamesWhatItRefuses) {
  EXPECT_THAT(complaintOf("bench allreduce --sweep"), HasSubstr("of no other collective"));
  EXPECT_THAT(complaintOf("bench alltoall --html page.html"), HasSubstr("requires --sweep"));
  EXPECT_THAT(complaintOf("bench alltoall --sweep --traffic bursty"), HasSubstr("not 'bursty'"));
  EXPECT_THAT(complaintOf("bench alltoall --sweep --traffic hotspot --save-tuning t"), HasSubstr("needs --traffic"));
  EXPECT_THAT(complaintOf("bench alltoall --sweep --html /nowhere/page.html"), HasSubstr("cannot write /nowhere/"));
}

TEST(Matrix, IsReadAsPeopleSaveIt) {
  for (const std::string text : {
           "0,1024\n2097152,5\n",
           "\357\273\2770;1K\r\n2 MiB;5\r\n\r\n",
           "# recorded on Monday\n  0     1024\n  2097152  5.0",
           "Bytes of layer 3,,\n,,\nfrom/to,rank 0,rank 1\nrank 0,,\"1,024\"\nrank 1,\"2,097,152\",5\n",
           ",0,1\n0,0,1024\n1,2097152,5\n",
           "0,1\n0,1024\n2097152,5\n",
           "sep=;\n;-;1.024;\n;2.097.152,00;5;\n",
           "0\t1.024e+03\r2.097152e6\t5\r",
       }) {
    EXPECT_THAT(matrixIn(text), testing::ElementsAre(0, 1024, 2097152, 5)) << text;
  }
  EXPECT_THAT(matrixIn("0,1\n1,0\n"), testing::ElementsAre(0, 1, 1, 0)) << "small sizes are no header";
}

TEST(Matrix, NamesTheLineOfAMistake) {
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {"", "no row of sizes"},
           {"5,2\n\n3,4,5\n", "line 3 has 3 sizes, but there are 2 rows"},
           {"a,5,n/a\nb,3,4\n", "line 1: 'n/a' is not a size"},
           {"rank 10,5,2\nrank 9,3,4\n", "'rank 9' comes after 'rank 10'"},
           {"5,2\n3,-4\n", "line 2: '-4' is not a whole number"},
           {"5,2\n3,many\n", "line 2: 'many' is not a size"},
           {"5;1.000\n3;4\n", "line 1: '1.000' may have a decimal or a thousands mark"},
           {std::string("\xff\xfe"
                        "1\0",
                        4),
            "save it as UTF-8"},
       }) {
    EXPECT_THAT([&file = text] { matrixIn(file); }, testing::ThrowsMessage<std::runtime_error>(HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace hetccl::test
