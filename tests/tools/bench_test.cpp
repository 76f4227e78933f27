#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "check/call.hpp"
#include "tools/command.hpp"

namespace hetccl::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

json bench(const std::string& arguments) { return json::parse(outputOf("bench --json -n 3 -w 1 " + arguments)); }

std::vector<size_t> sizesOf(const std::string& arguments) {
  const json report = bench(arguments);
  std::vector<size_t> sizes;
  for (const json& result : report["results"]) sizes.push_back(result["bytes"]);
  return sizes;
}

TEST(Bench, PrintsTheColumnsOfNcclTestsAndPercentiles) {
  std::istringstream table(outputOf("bench all_gather_perf -b 1M -e 1M -g 1 -d half --ranks 4"));
  std::string line;
  while (std::getline(table, line) && line.starts_with('#')) continue;
  const auto cells = wordsOf(line);
  ASSERT_EQ(cells.size(), 16) << table.str();
  EXPECT_THAT(std::vector(cells.begin(), cells.begin() + 5),
              testing::ElementsAre("1048576", "131072", "float16", "none", "-1"));
  for (const size_t first : {5, 9}) {
    const double algorithm = 1048576 / std::stod(cells[first]) / 1000;
    EXPECT_NEAR(std::stod(cells[first + 1]), algorithm, 0.02);
    EXPECT_NEAR(std::stod(cells[first + 2]), algorithm * 3 / 4, 0.02);
    EXPECT_EQ(cells[first + 3], "0");
  }
  EXPECT_LE(std::stod(cells[13]), std::stod(cells[14]));
  EXPECT_LE(std::stod(cells[14]), std::stod(cells[15]));
  EXPECT_THAT(table.str(), HasSubstr("# Out of bounds values : 0 OK"));
}

TEST(Bench, RunsEveryCollectiveWithEveryRoot) {
  for (const checking::KindInfo& kind : checking::kinds) {
    const json report = bench(std::string(kind.name) + " -b 4 -e 400K -f 300 -r all --ranks 3");
    EXPECT_EQ(report["wrong"], 0) << kind.name;
    EXPECT_EQ(report["results"].size(), kind.name == "barrier" ? 1 : kind.rooted ? 9 : 3) << kind.name;
    EXPECT_EQ(report["results"][0]["in_place"].is_object(), kind.inPlace) << kind.name;
  }
}

TEST(Bench, RunsEveryTypeAndOpOnMixedDevices) {
  const json report = bench("allreduce -b 3000 -e 3000 -d all -o all --devices host,opencl,host --register --stream");
  EXPECT_EQ(report["ranks"][1]["device"], "opencl:0");
  EXPECT_EQ(report["results"].size(), hetcclNumTypes * opNames.size());
  EXPECT_EQ(report["wrong"], 0);
}

TEST(Bench, StepsThroughSizesAsTheyAreTyped) {
  using testing::ElementsAre;
  EXPECT_THAT(sizesOf("AllReduce -b 1k -e 5KiB"), ElementsAre(1024, 2048, 4096));
  EXPECT_THAT(sizesOf("all-reduce -b 0 -e 25 -i 10"), ElementsAre(0, 8, 20));
  EXPECT_THAT(sizesOf("allreduce -b 0 -e 16 -f 4 -d INT8"), ElementsAre(0, 1, 4, 16));
  EXPECT_THAT(sizesOf("allreduce -e 4"), ElementsAre(4));
}

TEST(Bench, JoinsALaunchersJobAndWritesAFile) {
  const std::string path = testing::TempDir() + "hetccl-bench-" + std::to_string(getpid());
  outputOf("run -n 3 -- HETCCL bench broadcast -e 8 -c 0 --json --output " + path);
  const json report = json::parse(std::ifstream(path));
  std::filesystem::remove(path);
  EXPECT_EQ(report["ranks"].size(), 3);
  EXPECT_TRUE(report["wrong"].is_null()) << "unchecked results must not look right";
}

TEST(Bench, FailsOnAWrongBitOrAStaleBuffer) {
  for (const std::string fault : {"one bit", "stale"}) {
    const Finished finished =
        runHetccl("bench allreduce -b 1K -e 1K -n 3",
                  {"LD_PRELOAD=" FAULTY_LIBRARY, "ASAN_OPTIONS=verify_asan_link_order=0", "FAULT=" + fault});
    EXPECT_EQ(finished.status, 1) << fault << finished.err;
    EXPECT_THAT(finished.out, HasSubstr("FAILED")) << fault;
  }
}

TEST(Bench, NamesWhatItCannotUnderstand) {
  EXPECT_THAT(complaintOf("bench allsum"), HasSubstr("unknown collective 'allsum'; there are allreduce, "));
  EXPECT_THAT(complaintOf("bench allreduce -d real"), HasSubstr("unknown type 'real'"));
  EXPECT_THAT(complaintOf("bench allreduce -o xor"), HasSubstr("unknown op 'xor'"));
  EXPECT_THAT(complaintOf("bench allreduce -b lots"), HasSubstr("lots"));
  EXPECT_THAT(complaintOf("bench allreduce -b 2M -e 1M"), HasSubstr("more than the 1048576 of -e"));
  EXPECT_THAT(complaintOf("bench allreduce -e 1G -i 1"), HasSubstr("more than 100000 sizes"));
  EXPECT_THAT(complaintOf("bench allreduce -f 1"), HasSubstr("--stepfactor"));
  EXPECT_THAT(complaintOf("bench reduce -r 2"), HasSubstr("the last rank is 1"));
  EXPECT_THAT(complaintOf("bench send --ranks 1"), HasSubstr("two ranks"));
  EXPECT_THAT(complaintOf("bench allreduce --devices host,abacus"), HasSubstr("abacus"));
  EXPECT_THAT(complaintOf("bench allreduce -e 8 --output /"), HasSubstr("cannot write /"));
}

}  // namespace
}  // namespace hetccl::test
