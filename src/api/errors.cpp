#include "api/boundary.hpp"

namespace hetccl {
namespace {

thread_local std::string lastMessage;

}  // namespace

const char* lastError() { return lastMessage.c_str(); }

hetcclResult_t reportCurrentError(const char* function) {
  const Error error = currentError();
  lastMessage = fmt::format("{}: {}", function, error.what());
  // A communicator's failure was logged where it was first seen.
  log(error.code() == hetcclInvalidArgument ? LogLevel::warning : LogLevel::info, "{}", lastMessage);
  Group::ofThisThread().spoil({error.code(), "{}", lastMessage});
  return error.code();
}

void refuseNull(const char* name) { throw Error(hetcclInvalidArgument, "{} is null", name); }

void refuseRange(const char* name, long long value, long long first, long long last) {
  throw Error(hetcclInvalidArgument, "{} is {}, but must be from {} to {}", name, value, first, last);
}

}  // namespace hetccl

using namespace hetccl;

hetcclResult_t hetcclGetVersion(int* version) {
  return guarded(__func__, [&] { *required(version, "version") = HETCCL_VERSION_CODE; });
}

const char* hetcclGetErrorString(hetcclResult_t result) {
  constexpr std::array<const char*, hetcclNumResults> texts = {
      "no error",      "a device's runtime failed", "a system call failed", "internal error", "invalid argument",
      "invalid usage", "another rank failed",       "still in progress"};
  const auto index = static_cast<size_t>(numberOf(result));
  return index < texts.size() ? texts[index] : "unknown result";
}

const char* hetcclGetLastError(hetcclComm_t comm) {
  const bool failed = comm != nullptr && comm->communicator->failure().happened();
  return failed ? comm->communicator->failure().error().what() : lastError();
}

hetcclResult_t hetcclCommGetAsyncError(hetcclComm_t comm, hetcclResult_t* asyncError) {
  return guarded(__func__, [&] {
    const Failure& failure = communicatorOf(comm).failure();
    *required(asyncError, "asyncError") = failure.happened() ? failure.error().code() : hetcclSuccess;
  });
}
