#include "algorithms/routes.hpp"

#include <algorithm>

namespace hetccl {
namespace {

class Routes final : public Flows {
public:
  Routes(const Job& job, std::vector<Route> routes) : job_(job), routes_(std::move(routes)) {
    std::erase_if(routes_, [](const Route& route) { return route.bytes == 0; });
  }

  size_t count() const override { return routes_.size(); }
  size_t bytes(size_t flow) const override { return routes_[flow].bytes; }
  void emit(size_t flow, Rank self, FlowSteps& steps) const override { addHop(routes_[flow], self, steps); }

  Load measure(std::span<const size_t> flows) const override {
    Tally tally(job_);
    for (const size_t flow : flows) {
      const auto& ranks = routes_[flow].ranks;
      int hops = 0;
      for (size_t i = 1; i < ranks.size(); ++i) {
        if (ranks[i - 1] == ranks[i]) continue;
        tally.transfer(ranks[i - 1], ranks[i], bytes(flow));
        tally.chain(++hops);
      }
    }
    return tally.load();
  }

private:
  const Job& job_;
  std::vector<Route> routes_;
};

}  // namespace

void addHop(Route route, Rank self, FlowSteps& steps) {
  const std::span<Rank> way(route.ranks.begin(), std::unique(route.ranks.begin(), route.ranks.end()));
  const auto here = std::ranges::find(way, self);
  if (here == way.end() || route.bytes == 0) return;
  const Operand from = here == way.begin() ? input(route.inputOffset) : peer(here[-1]);
  const Operand to = here + 1 == way.end() ? output(route.outputOffset) : peer(here[1]);
  const int turn = way.size() == 1 ? 1 : 0;  // A local copy waits until the others' data is on its way.
  steps.add(static_cast<int>(here - way.begin()), turn, {.inputs = {from}, .outputs = {to}, .bytes = route.bytes});
}

Algorithm alongRoutes(const Job& job, std::string name, std::vector<Route> routes, bool strict) {
  return alongRoutes(job, std::move(name), std::make_shared<Routes>(job, std::move(routes)), strict);
}

Algorithm alongRoutes(const Job& job, std::string name, std::shared_ptr<const Flows> flows, bool strict) {
  return {std::move(name), [pipeline = Pipeline(job, std::move(flows)), strict](Rank self) {
            PlanBuilder plan;
            pipeline.addTo(plan, self);
            plan->strict = strict;
            return std::move(plan).build();
          }};
}

}  // namespace hetccl
