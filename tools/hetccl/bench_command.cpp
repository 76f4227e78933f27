#include <CLI/CLI.hpp>
#include <memory>

#include "base/error.hpp"
#include "base/settings.hpp"
#include "base/text.hpp"
#include "bench/bench.hpp"
#include "commands.hpp"
#include "own_ranks.hpp"
#include "run/run.hpp"
#include "sweep/sweep.hpp"

namespace hetccl {
namespace {

/// As they were typed.
struct BenchArguments {
  std::string collective;
  std::string minBytes;
  std::string maxBytes;
  std::string step = "0";
  int factor = 2;
  std::string type = "float32";
  std::string op = "sum";
  std::string root = "0";
  OwnRanks ranks;
  bench::Options options;
  sweep::Arguments sweep;
};

bench::Options interpret(const BenchArguments& typed) {
  bench::Options options = typed.options;
  options.kind = bench::parseKind(typed.collective);
  options.types = bench::parseTypes(typed.type);
  options.ops = bench::parseOps(typed.op);

  const size_t first = typed.minBytes.empty() ? 8 : parseSize(typed.minBytes);
  const size_t last = typed.maxBytes.empty() ? std::max(first, 32 * MiB) : parseSize(typed.maxBytes);
  options.sizes = bench::sizesBetween(typed.minBytes.empty() ? std::min(first, last) : first, last,
                                      parseSize(typed.step), typed.factor);
  if (options.kind == checking::Kind::barrier) options.sizes = {0};

  options.root = parseNumber<Rank>(typed.root);
  if (options.root ? *options.root < 0 : lowerCase(typed.root) != "all") {
    throw Error(hetcclInvalidArgument, "-r takes a rank or all, not '{}'", typed.root);
  }
  return options;
}

}  // namespace

void addBenchCommand(CLI::App& app) {
  CLI::App* command = app.add_subcommand("bench", "Time a collective and check its results");
  const auto typed = std::make_shared<BenchArguments>();
  bench::Options& options = typed->options;
  constexpr int mostCalls = 100'000'000;

  command->add_option("collective", typed->collective, bench::kindNames());
  command->add_option("-b,--minbytes", typed->minBytes, "The first size, such as 64K (default: 8)");
  command->add_option("-e,--maxbytes", typed->maxBytes, "The last size (default: 32M)");
  auto* factor = command->add_option("-f,--stepfactor", typed->factor, "Multiply the size by this (default: 2)");
  factor->check(CLI::Range(2, 1 << 30));
  command->add_option("-i,--stepbytes", typed->step, "Add this to the size instead")->excludes(factor);
  command->add_option("-d,--datatype", typed->type, "Such as float32 (the default), bfloat16 or int8, or all");
  command->add_option("-o,--op", typed->op, "sum (the default), prod, max, min, avg, premulsum or all");
  command->add_option("-r,--root", typed->root, "A rank (default: 0), or all");
  command->add_option("-n,--iters", options.iterations, "Timed calls (default: as many as take 10 ms, at least 20)")
      ->check(CLI::Range(1, mostCalls));
  command->add_option("-w,--warmup_iters", options.warmUps, "Calls before those (default: 5)")
      ->check(CLI::Range(0, mostCalls));
  command->add_option("-c,--check", options.checks, "Checked calls on fresh data (default: 1); 0 checks nothing")
      ->check(CLI::Range(0, mostCalls));
  command->add_option("-g,--ngpus", "Devices for each rank, which is always 1")->check(CLI::IsMember({"1"}));
  command->add_flag("--register", options.registered, "Register the buffers");
  command->add_flag("--stream", options.hostStream, "On host ranks, queue calls on a stream instead of blocking");
  command->add_flag("--json", options.json, "Write JSON instead of a table");
  command->add_option("--output", options.output, "Write to this file instead of standard output");
  typed->ranks.addOptions(*command, maxLocalRanks);
  addSweepOptions(*command, typed->sweep);

  addMoeBench(*command);

  command->callback([command, typed] {
    if (command->got_subcommand("moe")) return;
    if (typed->collective.empty()) throw CLI::RequiredError("collective");
    const bench::Options understood = interpret(*typed);  // Before any rank starts, so that a mistake is told once.
    std::optional<sweep::Options> sweep;
    if (typed->sweep.wanted) sweep.emplace(typed->sweep, understood, !(typed->minBytes + typed->maxBytes).empty());
    typed->ranks.run(*command, {"bench", typed->collective},
                     [&] { return sweep ? sweep::runAsRank(*sweep) : bench::runAsRank(understood); });
  });
}

}  // namespace hetccl
