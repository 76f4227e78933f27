// A rank at depth d passes its sum up at time -d, and the final value down at time d.

#include "algorithms/tree_steps.hpp"

#include <utility>

namespace hetccl {
namespace {

class TreeSteps {
public:
  TreeSteps(const Job& job, const Call& call, const TreeStyle& style, const Interval& interval, Rank self,
            FlowSteps& steps)
      : job_(job),
        style_(style),
        tree_(job, style, interval),
        self_(self),
        cluster_(job.clusterOf(self)),
        branch_(tree_.branch(cluster_)),
        bytes_(interval.extent.bytes),
        steps_(steps) {
    // Where a buffer holds only the root's share, offsets count from the start of that share.
    const size_t inWhole = interval.extent.offset;
    const size_t inShare = inWhole - call.share(interval.root).offset;
    input_ = input(style.climbs || call.collective() == Collective::broadcast ? inWhole : inShare);
    output_ = output(style.descends || call.collective() == Collective::reduce ? inWhole : inShare);
  }

  void addAll() {
    if (style_.inside[cluster_] != TreeStyle::Inside::ours) return addNativeMember();
    addVertex(tree_.vertex(self_), input_, tree_.children(self_));
  }

private:
  /// The turns of the cluster-wide calls: the copy comes before its gate passes the data on, and the reduction after
  /// all foreign data is added.
  static constexpr int insideDescent = 1;
  static constexpr int insideClimb = HETCCL_MAX_OPERANDS;

  void add(int time, int turn, Step step) {
    step.bytes = bytes_;
    steps_.add(time, turn, std::move(step));
  }

  /// `own` is what this rank, or its whole cluster, brings to the interval.
  void addVertex(Tree::Vertex vertex, Operand own, const std::vector<Rank>& children) {
    std::vector<Operand> addends{own};
    std::vector<Operand> copies{output_};
    for (const Rank child : children) {
      if (style_.climbs) addends.push_back(peer(child));
      if (style_.descends) copies.push_back(peer(child));
    }
    if (vertex.parent == nobody) {
      return add(0, 0, {.inputs = std::move(addends), .outputs = std::move(copies), .finishes = style_.climbs});
    }
    if (style_.climbs) add(-vertex.depth, 0, {.inputs = std::move(addends), .outputs = {peer(vertex.parent)}});
    if (style_.descends) add(vertex.depth, 0, {.inputs = {peer(vertex.parent)}, .outputs = std::move(copies)});
  }

  /// All members of the cluster hang from its top, by one call of the library each way.
  void addNativeMember() {
    const bool top = self_ == branch_.top;
    const int topSeat = job_.seat(branch_.top).inCluster;
    const int depth = branch_.depth + 1;
    // The foreign children hang either from the top, or from a gate that stands beside the other members.
    std::vector<Rank> atTop = tree_.foreignChildren(cluster_);
    const std::vector<Rank> atGate = branch_.gateDepth == depth ? std::exchange(atTop, {}) : std::vector<Rank>{};

    Operand own = input_;
    if (style_.climbs) {
      Step reduce{.inputs = {addForeign(atGate)}, .native = {{hetcclNativeReduce, cluster_, topSeat}}};
      if (top) reduce.outputs = {own = steps_.scratch()};
      add(-depth, insideClimb, std::move(reduce));
    }
    if (top) addVertex({branch_.parent, branch_.depth}, own, atTop);
    if (!style_.descends) return;

    Step copy{.native = {{hetcclNativeBroadcast, cluster_, topSeat}}};
    (top ? copy.inputs : copy.outputs) = {output_};
    add(depth, insideDescent, std::move(copy));
    if (self_ != branch_.gate || atGate.empty()) return;
    Step onward{.inputs = {output_}};
    for (const Rank child : atGate) onward.outputs.push_back(peer(child));
    add(depth, insideDescent + 1, std::move(onward));
  }

  /// Adds the data of `children` to one member's input, and returns what this rank gives to its cluster's reduction.
  Operand addForeign(const std::vector<Rank>& children) {
    if (children.empty()) return input_;
    if (style_.inside[cluster_] == TreeStyle::Inside::nativeWithBorder) return addForeignByLibrary(children);
    if (self_ != branch_.gate) return input_;
    const Operand sum = steps_.scratch();
    Step reduce{.inputs = {input_}, .outputs = {sum}};
    for (const Rank child : children) reduce.inputs.push_back(peer(child));
    add(-branch_.gateDepth, 0, std::move(reduce));
    return sum;
  }

  /// The data lands on the gate, and the vendor's library adds it to the input of the gate's partner.
  Operand addForeignByLibrary(const std::vector<Rank>& children) {
    const int time = -branch_.gateDepth;
    const int pair = job_.borderCommunicator(branch_.gate);
    const Rank partner = job_.borderPartner(branch_.gate);
    const NativeCall reduce{hetcclNativeReduce, pair, job_.nativeCommunicators()[pair][0] == partner ? 0 : 1};
    const Operand sum = self_ == partner ? steps_.scratch() : input_;
    for (int i = 0; i < std::ssize(children); ++i) {
      if (self_ == partner) {
        add(time, 1 + i, {.inputs = {i == 0 ? input_ : sum}, .outputs = {sum}, .native = reduce});
      } else if (self_ == branch_.gate) {
        const Operand landed = steps_.scratch();
        add(time, 0, {.inputs = {peer(children[i])}, .outputs = {landed}});
        add(time, 1 + i, {.inputs = {landed}, .native = reduce});
      }
    }
    return sum;
  }

  const Job& job_;
  const TreeStyle& style_;
  Tree tree_;
  Rank self_;
  int cluster_;
  const Tree::Branch& branch_;
  size_t bytes_;
  FlowSteps& steps_;
  Operand input_;
  Operand output_;
};

}  // namespace

void addTreeSteps(const Job& job, const Call& call, const TreeStyle& style, const Interval& interval, Rank self,
                  FlowSteps& steps) {
  TreeSteps(job, call, style, interval, self, steps).addAll();
}

}  // namespace hetccl
