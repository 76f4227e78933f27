#pragma once

#include <fmt/core.h>
#include <hetccl/hetccl.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace hetccl {

/// What hetccl throws. The C ABI turns it into its result code and keeps the message for hetcclGetLastError.
class Error : public std::runtime_error {
public:
  template <class... Args>
  Error(hetcclResult_t code, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), code_(code) {}

  hetcclResult_t code() const { return code_; }

private:
  hetcclResult_t code_;
};

/// `what` failed, for the reason that errno gives.
Error systemError(std::string_view what);

/// The exception that is being handled, whatever its type. Call it in a catch block.
Error currentError();

}  // namespace hetccl
