#include "algorithms/routes.hpp"

#include <algorithm>

namespace hetccl {
namespace {

class Routes final : public Flows {
public:
  Routes(std::vector<Route> routes, int size) : routes_(std::move(routes)), passing_(size) {
    std::erase_if(routes_, [](const Route& route) { return route.bytes == 0; });
    for (size_t flow = 0; flow < routes_.size(); ++flow) {
      std::vector<Rank>& ranks = routes_[flow].ranks;
      ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
      for (const Rank rank : ranks) passing_[rank].push_back(flow);
    }
  }

  size_t count() const override { return routes_.size(); }
  size_t bytes(size_t flow) const override { return routes_[flow].bytes; }
  std::vector<size_t> passing(Rank rank) const override { return passing_[rank]; }

  int measure(size_t flow, Load& load) const override {
    const std::vector<Rank>& ranks = routes_[flow].ranks;
    for (size_t hop = 1; hop < ranks.size(); ++hop) load.transfer(ranks[hop - 1], ranks[hop], bytes(flow));
    return static_cast<int>(ranks.size()) - 1;
  }

  void emit(size_t flow, Rank self, FlowSteps& steps) const override {
    const Route& route = routes_[flow];
    const auto here = std::ranges::find(route.ranks, self);
    const Operand from = here == route.ranks.begin() ? input(route.inputOffset) : peer(here[-1]);
    const Operand to = here + 1 == route.ranks.end() ? output(route.outputOffset) : peer(here[1]);
    const int turn = route.ranks.size() == 1 ? 1 : 0;  // A local copy waits until the others' data is on its way.
    steps.add(static_cast<int>(here - route.ranks.begin()), turn, {.inputs = {from}, .outputs = {to}});
  }

private:
  std::vector<Route> routes_;
  std::vector<std::vector<size_t>> passing_;
};

}  // namespace

Algorithm alongRoutes(const Job& job, std::string name, std::vector<Route> routes, bool strict) {
  const Pipeline pipeline(job, std::make_shared<Routes>(std::move(routes), job.size()));
  return {std::move(name), [size = job.size(), pipeline, strict](Rank self) {
            PlanBuilder plan;
            pipeline.addTo(plan, self);
            plan->strict = strict;
            return withGreeting(std::move(plan).build(), self, size);
          }};
}

}  // namespace hetccl
