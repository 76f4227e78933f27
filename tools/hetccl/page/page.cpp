#include "page/page.hpp"

#include <nlohmann/json.hpp>
#include <string_view>

namespace hetccl {
namespace {

constexpr std::string_view emptyPage =
#include "page.html.inc"
    ;
constexpr std::string_view dataMark = "{{data}}";
constexpr auto replaceBadBytes = nlohmann::ordered_json::error_handler_t::replace;

}  // namespace

std::string pageOf(const nlohmann::ordered_json& data) {
  const size_t mark = emptyPage.find(dataMark);
  std::string page(emptyPage.substr(0, mark));
  // Only < can end the element that holds the data, and in JSON it stands only inside strings.
  for (const char letter : data.dump(-1, ' ', false, replaceBadBytes)) {
    letter == '<' ? page += "\\u003c" : page += letter;
  }
  return page.append(emptyPage.substr(mark + dataMark.size()));
}

}  // namespace hetccl
