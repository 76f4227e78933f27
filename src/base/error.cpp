#include "base/error.hpp"

#include <cerrno>
#include <system_error>

namespace hetccl {

Error systemError(std::string_view what) {
  return {hetcclSystemError, "{}: {}", what, std::generic_category().message(errno)};
}

Error currentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {hetcclSystemError, "out of memory"};
  } catch (const std::system_error& error) {
    return {hetcclSystemError, "{}", error.what()};
  } catch (const std::exception& error) {
    return {hetcclInternalError, "{}", error.what()};
  }
}

}  // namespace hetccl
