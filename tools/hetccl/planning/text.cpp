#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/units.hpp"
#include "planning/summary.hpp"

namespace hetccl::planning {
namespace {

constexpr size_t mostRows = 12;

/// Such as 0-3, 8, 10-11.
std::string rangesText(const std::vector<Rank>& ranks) {
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    if (ranges.size() == mostRows) return fmt::format("{}, ... ({} in all)", fmt::join(ranges, ", "), ranks.size());
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    ranges.push_back(first == last ? fmt::to_string(ranks[first]) : fmt::format("{}-{}", ranks[first], ranks[last]));
  }
  return fmt::to_string(fmt::join(ranges, ", "));
}

std::string nicName(const Host& host, size_t nic) { return fmt::format("{} {}", host.name, host.nics[nic].name); }

std::string rowsText(std::vector<std::string> rows) {
  if (rows.size() > mostRows + 1) {
    const size_t leftOut = rows.size() - mostRows;
    rows.resize(mostRows);
    rows.push_back(fmt::format("... and {} more rows; --json has them all", leftOut));
  }
  return fmt::format("\n{}\n", fmt::join(rows, "\n"));
}

std::string clustersText(const Study& study) {
  const auto row = [](const auto&... cells) { return fmt::format("{:16} {:>6} {:>6} {:>11} {:>11}  {}", cells...); };
  std::vector rows{row("cluster", "ranks", "hosts", "sends", "receives", "border ranks")};
  for (size_t i = 0; i < study.job.sites().size(); ++i) {
    const Cluster& cluster = study.job.topology().clusters[i];
    const Job::Site& site = study.job.sites()[i];
    rows.push_back(row(cluster.vendor + (cluster.label.empty() ? "" : "/") + cluster.label, site.ranks.size(),
                       site.nodes.size(), bytesText(study.links.borders[i].sent),
                       bytesText(study.links.borders[i].received), rangesText(site.borders)));
  }
  return rowsText(rows);
}

/// NICs that carry the same share a row, and the busiest come first.
std::string nicsText(const Study& study) {
  struct Alike {
    std::string first;
    size_t count = 0;
    double seconds = 0;
  };
  const auto columns = [](const auto&... cells) { return fmt::format("{:>7} {:>11} {:>11} {:>10}", cells...); };
  std::map<std::string, Alike> groups;
  for (size_t index = 0; index < study.links.nics.size(); ++index) {
    const Host& host = study.job.topology().hosts[index];
    for (size_t nic = 0; nic < host.nics.size(); ++nic) {
      const auto [sent, received] = study.links.nics[index][nic];
      const double speed = host.nics[nic].speed;
      const double seconds = speed > 0 ? std::max(sent, received) / speed : 0;
      const std::string cells = columns(speed > 0 ? fmt::format("{:g}", speed * 8 / 1e9) : "?", bytesText(sent),
                                        bytesText(received), speed > 0 ? secondsText(seconds) : "?");
      ++groups.try_emplace(cells, Alike{nicName(host, nic), 0, seconds}).first->second.count;
    }
  }
  std::multimap<double, std::string, std::greater<>> busiest;
  for (const auto& [cells, alike] : groups) {
    const std::string more = alike.count > 1 ? fmt::format(" and {} more", alike.count - 1) : "";
    busiest.emplace(alike.seconds, fmt::format("{:30} {}", alike.first + more, cells));
  }
  std::vector rows{fmt::format("{:30} {}", "NIC", columns("Gbit/s", "sends", "receives", "busy for"))};
  for (const auto& entry : busiest) rows.push_back(entry.second);
  return rowsText(rows);
}

std::string boundText(const Study& study) {
  const auto worst = study.links.bottleneck(study.job.topology());
  if (!worst) return "none, since no NIC of known speed carries data";
  return fmt::format("{}, on {}", secondsText(worst->seconds),
                     nicName(study.job.topology().hosts[worst->host], worst->nic));
}

}  // namespace

std::string toText(const Study& study) {
  const Job& job = study.job;
  const LinkBytes& links = study.links;
  checking::Call call = study.asked;
  call.counts.clear();  // They may be thousands.
  std::string text = fmt::format("{}, for {} on {} in {}\n\n", call.describe(), counted(job.size(), "rank"),
                                 counted(links.nics.size(), "host"), counted(job.sites().size(), "cluster"));
  const auto line = [&](std::string_view name, const std::string& value) {
    text += fmt::format("{:18}{}\n", name, value);
  };
  const auto size = [](size_t bytes) { return bytesText(static_cast<double>(bytes)); };

  line("algorithm", study.algorithm + ", verified");
  line("bandwidth bound", boundText(study));
  if (call.kind == checking::Kind::alltoAll || call.kind == checking::Kind::alltoAllv) {
    line("rounds", fmt::to_string(study.bounds.rounds));
    line("fan-in", fmt::format("at most {} to a rank, {} of them over the network",
                               counted(study.bounds.fanIn, "sender"), study.bounds.networkFanIn));
  }
  if (job.sites().size() > 1) {
    line("between clusters", fmt::format("{}; the least possible is {}", size(links.betweenClusters),
                                         size(leastBetweenClusters(job, study.calls))));
  }
  if (links.sharedMemory > 0) line("shared memory", size(links.sharedMemory));
  if (links.unrouted > 0) line("by no known NIC", size(links.unrouted));
  if (std::ranges::any_of(study.plans, &Plan::usesNative)) {
    line("vendor's library", "used inside its cluster, and counted as a ring over the hosts");
  }
  if (job.sites().size() > 1) text += clustersText(study);
  if (links.nics.size() > 1) text += nicsText(study);
  return text;
}

}  // namespace hetccl::planning
