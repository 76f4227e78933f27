#include "bench/report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "common/files.hpp"

namespace hetccl::bench {
namespace {

using checking::Call;
using checking::infoOf;
using checking::Kind;
using Json = nlohmann::ordered_json;

size_t bytesOf(const Call& call, size_t ranks) {
  return call.count * sizeOf(call.type) * (infoOf(call.kind).inShares ? ranks : 1);
}

/// In GB/s, as nccl-tests defines them: the size over the time, and that scaled to what one rank's link must carry.
struct Bandwidth {
  Bandwidth(const Call& call, size_t ranks, const Timing& timing)
      : algorithm(static_cast<double>(bytesOf(call, ranks)) / timing.mean / 1e3), bus(algorithm) {
    const double others = static_cast<double>(ranks - 1) / static_cast<double>(ranks);
    if (call.kind == Kind::allReduce) bus *= 2 * others;
    if (infoOf(call.kind).inShares) bus *= others;
  }

  double algorithm;
  double bus;
};

std::string_view opOf(const Call& call) { return infoOf(call.kind).reduces ? opNames[call.op] : "none"; }
Rank rootOf(const Call& call) { return infoOf(call.kind).rooted ? call.root : -1; }

class TableReport : public Report {
public:
  TableReport(const Options& options, const std::vector<RankPlace>& ranks, std::ostream& out)
      : ranks_(ranks.size()), checked_(options.checks > 0), out_(out) {
    out_ << fmt::format("# hetccl bench {}\n", infoOf(options.kind).name);
    for (size_t rank = 0; rank < ranks_; ++rank) {
      out_ << fmt::format("#   rank {} on {}, {}\n", rank, ranks[rank].host, ranks[rank].device);
    }
    const auto names = columns("time", "algbw", "busbw", "#wrong");
    const auto units = columns("(us)", "(GB/s)", "(GB/s)", "");
    out_ << fmt::format("#\n#{:53}{:^33}{:^33}{:^30}\n", "", "out-of-place", "in-place", "one call at a time");
    line('#', "size", "count", "type", "redop", "root", names, names, "median", "p95", "p99");
    line('#', "(B)", "(elements)", "", "", "", units, units, "(us)", "(us)", "(us)");
  }

  void add(const Result& result) override {
    const Call& call = result.call;
    line(' ', bytesOf(call, ranks_), call.count, dataTypes[call.type].name, opOf(call), rootOf(call),
         cells(call, result.outOfPlace), cells(call, result.inPlace), time(result.percentiles.median),
         time(result.percentiles.p95), time(result.percentiles.p99));
  }

  void finish(uint64_t wrong) override {
    out_ << fmt::format("# Out of bounds values : {} {}\n", wrong,
                        !checked_ ? "(not checked)"
                        : wrong   ? "FAILED"
                                  : "OK")
         << fmt::format("# Avg bus bandwidth    : {:.2f}\n", busSum_ / timings_);
  }

private:
  static std::string time(double us) { return fmt::format("{:.{}f}", us, us < 10 ? 3 : us < 1000 ? 2 : 1); }

  static std::string columns(const auto&... values) { return fmt::format(" {:>9} {:>7} {:>7} {:>6}", values...); }

  void line(const auto&... values) {
    out_ << fmt::format("{}{:>11} {:>11} {:>14} {:>9} {:>4}{}{} {:>9} {:>9} {:>9}", values...) << std::endl;
  }

  std::string cells(const Call& call, const std::optional<Timing>& timing) {
    if (!timing) return columns("N/A", "N/A", "N/A", "N/A");
    const Bandwidth bandwidth(call, ranks_, *timing);
    busSum_ += bandwidth.bus;
    ++timings_;
    return columns(time(timing->mean), fmt::format("{:.2f}", bandwidth.algorithm), fmt::format("{:.2f}", bandwidth.bus),
                   timing->wrong ? std::to_string(*timing->wrong) : "N/A");
  }

  size_t ranks_;
  bool checked_;
  std::ostream& out_;
  double busSum_ = 0;
  int timings_ = 0;
};

class JsonReport : public Report {
public:
  JsonReport(const Options& options, const std::vector<RankPlace>& ranks, std::ostream& out)
      : ranks_(ranks.size()), checked_(options.checks > 0), out_(out) {
    json_ = {{"version", 1}, {"collective", infoOf(options.kind).name}};
    for (const RankPlace& rank : ranks) json_["ranks"].push_back({{"host", rank.host}, {"device", rank.device}});
  }

  void add(const Result& result) override {
    const Call& call = result.call;
    json_["results"].push_back({{"bytes", bytesOf(call, ranks_)},
                                {"count", call.count},
                                {"type", dataTypes[call.type].name},
                                {"op", opOf(call)},
                                {"root", rootOf(call)},
                                {"iterations", result.iterations},
                                {"out_of_place", toJson(call, result.outOfPlace)},
                                {"in_place", toJson(call, result.inPlace)},
                                {"median_us", result.percentiles.median},
                                {"p95_us", result.percentiles.p95},
                                {"p99_us", result.percentiles.p99}});
  }

  void finish(uint64_t wrong) override {
    json_["wrong"] = checked_ ? Json(wrong) : Json();
    out_ << jsonText(json_);
  }

private:
  Json toJson(const Call& call, const std::optional<Timing>& timing) const {
    if (!timing) return nullptr;
    const Bandwidth bandwidth(call, ranks_, *timing);
    return {{"time_us", timing->mean},
            {"algbw_gbs", bandwidth.algorithm},
            {"busbw_gbs", bandwidth.bus},
            {"wrong", timing->wrong ? Json(*timing->wrong) : Json()}};
  }

  size_t ranks_;
  bool checked_;
  std::ostream& out_;
  Json json_;
};

}  // namespace

std::unique_ptr<Report> Report::make(const Options& options, const std::vector<RankPlace>& ranks, std::ostream& out) {
  if (options.json) return std::make_unique<JsonReport>(options, ranks, out);
  return std::make_unique<TableReport>(options, ranks, out);
}

}  // namespace hetccl::bench
