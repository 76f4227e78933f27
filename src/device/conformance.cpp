#include "device/conformance.hpp"

#include <thread>

#include "device/checks/bench.hpp"

namespace hetccl {
namespace {

using Outcome = CheckResult::Outcome;

/// What a failed check leaves behind. The device may still be working on its memory, so it is never released.
void abandon(std::shared_ptr<Device> device, std::unique_ptr<conformance::Bench> bench) {
  static std::mutex mutex;
  static auto& abandoned = *new std::vector<std::pair<decltype(device), decltype(bench)>>;
  const std::lock_guard lock(mutex);
  abandoned.emplace_back(std::move(device), std::move(bench));
}

CheckResult runCheck(std::shared_ptr<Device> device, const conformance::Check& check) {
  const std::string name(check.name);
  std::unique_ptr<conformance::Bench> bench;
  try {
    bench = std::make_unique<conformance::Bench>(*device);
    check.run(*bench);
    return {name, Outcome::passed};
  } catch (const conformance::Skip& skip) {
    return {name, Outcome::skipped, skip.reason};
  } catch (const std::exception& error) {
    abandon(std::move(device), std::move(bench));
    return {name, Outcome::failed, error.what()};
  }
}

/// Nothing if the check does not end in time.
std::optional<CheckResult> runPatiently(const std::shared_ptr<Device>& device, const conformance::Check& check,
                                        Seconds patience) {
  std::packaged_task<CheckResult()> task([device, check] { return runCheck(device, check); });
  auto result = task.get_future();
  std::thread thread(std::move(task));
  if (result.wait_for(patience) != std::future_status::ready) {
    thread.detach();
    return std::nullopt;
  }
  thread.join();
  return result.get();
}

}  // namespace

std::vector<CheckResult> checkConformance(const std::shared_ptr<Device>& device,
                                          const std::function<void(const CheckResult&)>& report, Seconds patience) {
  using namespace conformance;
  std::vector<CheckResult> results;
  bool hung = false;
  for (const auto& checks : {memoryChecks(), programChecks(), reductionChecks(), rowChecks(), nativeChecks()}) {
    for (const Check& check : checks) {
      CheckResult result{std::string(check.name), Outcome::skipped, "an earlier check hangs"};
      if (!hung) {
        const auto ended = runPatiently(device, check, patience);
        hung = !ended;
        result = ended.value_or(
            CheckResult{result.name, Outcome::failed, fmt::format("it did not end in {:g} s", patience.count())});
      }
      if (report) report(result);
      results.push_back(std::move(result));
    }
  }
  return results;
}

}  // namespace hetccl
