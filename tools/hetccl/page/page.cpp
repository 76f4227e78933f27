#include "page/page.hpp"

#include <fstream>
#include <nlohmann/json.hpp>
#include <string_view>
#include <system_error>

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

std::string jsonText(const nlohmann::ordered_json& data) { return data.dump(2, ' ', false, replaceBadBytes) + '\n'; }

void writeFile(const std::string& path, const std::string& text) {
  std::ofstream file(path);
  if (!(file << text).flush()) throw std::system_error(errno, std::generic_category(), "cannot write " + path);
}

}  // namespace hetccl
