#include "base/wire.hpp"

#include "base/expect.hpp"

namespace hetccl::test {
namespace {

struct Record {
  bool flag = false;
  double number = 0;
  std::vector<std::string> words;

  bool operator==(const Record&) const = default;
  void fields(auto& visit) { visit(flag, number, words); }
};

TEST(Wire, WholeMessageDecodesAndEveryShorterOneIsRefused) {
  const std::vector<Record> records = {{true, 1.5, {"a", "", std::string("\0b", 2)}}, {}};
  const std::string bytes = wire::encode(records);
  EXPECT_TRUE(wire::decode<std::vector<Record>>(bytes) == records);
  for (size_t length = 0; length < bytes.size(); ++length) {
    EXPECT_TRUE(says(errorOf([&] { wire::decode<std::vector<Record>>(bytes.substr(0, length)); }), "malformed"));
  }
}

TEST(Wire, LengthThatLiesAllocatesNothing) {
  EXPECT_TRUE(says(errorOf([] { wire::decode<std::vector<Record>>(wire::encode(~0U)); }), "malformed"));
}

}  // namespace
}  // namespace hetccl::test
