#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tools/command.hpp"

namespace hetccl::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Doctor : public testing::Test {
protected:
  Doctor() { std::filesystem::create_directory(folder_); }
  ~Doctor() override { std::filesystem::remove_all(folder_); }

  const std::string folder_ = testing::TempDir() + "hetccl-doctor-" + std::to_string(getpid());
};

TEST_F(Doctor, ListsDevicesNicsAndChangedSettingsButNoSecret) {
  const std::vector<std::string> settings = {"HETCCL_TIMEOUT=5", "HETCCL_TOKEN=open-sesame-open-sesame"};
  EXPECT_THAT(outputOf("doctor", settings),
              AllOf(HasSubstr("host (built in)"), HasSubstr("opencl:0: "), HasSubstr("lo: 127.0.0.1/8"),
                    HasSubstr("HETCCL_TIMEOUT=5"), Not(HasSubstr("HETCCL_PORTS")), Not(HasSubstr("sesame"))));
  EXPECT_THAT(outputOf("doctor --all-settings", settings), AllOf(HasSubstr("HETCCL_PORTS"), Not(HasSubstr("sesame"))));
}

TEST_F(Doctor, SaysWhyAPluginDoesNotLoadAndFailsOnlyIfItIsWanted) {
  std::ofstream(folder_ + "/libhetccl-broken.so") << "no library";
  const std::string path = "HETCCL_PLUGIN_PATH=" + folder_;
  EXPECT_THAT(outputOf("doctor", {path}), ContainsRegex("broken.*\n *unavailable: .*file too short"));
  EXPECT_THAT(complaintOf("doctor", {path, "HETCCL_DEVICE=broken"}), HasSubstr("file too short"));
  EXPECT_THAT(complaintOf("doctor", {"HETCCL_TIMEOUT=soon"}), HasSubstr("HETCCL_TIMEOUT"));
}

TEST_F(Doctor, ChecksAPluginByNameOrByPath) {
  EXPECT_THAT(outputOf("doctor --check-plugin host"), ContainsRegex("[1-9][0-9]* passed, 0 failed"));
  EXPECT_THAT(outputOf("doctor --check-plugin " EXAMPLE_PLUGIN), ContainsRegex("[1-9][0-9]* passed, 0 failed"));
  EXPECT_THAT(complaintOf("doctor --check-plugin " + folder_ + "/libhetccl-opencl.so"), HasSubstr("is no file"));
  EXPECT_THAT(complaintOf("doctor --check-plugin " FAULTY_LIBRARY), HasSubstr("libhetccl-NAME.so"));
}

TEST_F(Doctor, ShowsAJobsPathsAndSavesItsTopology) {
  const std::string file = folder_ + "/job.json";
  EXPECT_THAT(outputOf("run -n 3 --devices host,host,opencl -- HETCCL doctor --save-topology " + file),
              AllOf(HasSubstr("rank 2 (opencl:0)"), HasSubstr("to 0-1: sh"), HasSubstr("reached every other")));
  EXPECT_THAT(nlohmann::json::parse(std::ifstream(file)).dump(), HasSubstr("opencl:0"));
  EXPECT_THAT(outputOf("run -n 2 -- HETCCL doctor", {"HETCCL_TRANSPORT=tcp"}), ContainsRegex("to 1: (tcp|TCP)"));
  EXPECT_THAT(complaintOf("doctor --save-topology " + file), HasSubstr("needs a job"));
}

}  // namespace
}  // namespace hetccl::test
