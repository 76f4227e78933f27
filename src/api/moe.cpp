#include <hetccl/moe.h>

#include "api/boundary.hpp"
#include "runtime/moe/token_route.hpp"

struct hetcclMoe {
  std::shared_ptr<hetccl::Experts> experts;
};

struct hetcclMoeRoute {
  hetccl::TokenRoute route;
};

namespace hetccl {
namespace {

/// For a call that is made of several operations. An abort from another thread frees nothing until it has ended.
auto beginCall(Communicator& communicator) {
  if (Group::openOnThisThread() != nullptr) throw Error(hetcclInvalidUsage, "this call cannot be part of a group");
  communicator.setIssuing(true);
  return ScopeExit([&communicator] { communicator.setIssuing(false); });
}

const TokenRoute& routeOf(hetcclMoeRoute_t route) { return required(route, "route")->route; }

void checkArray(const Experts& experts, const void* array, bool needed, const char* name) {
  if (!needed) return;
  if (experts.mover.hasKernels() && experts.device->isHostMemory(required(array, name)))
    throw Error(hetcclInvalidArgument, "{} must be in the memory of {}", name, experts.device->name());
  required(array, name);
}

void checkPass(const TokenRoute& route, const void* tokens, const void* rows, size_t count, size_t elementBytes) {
  const size_t most = route.experts().config.rowBytes;
  if (count > most / elementBytes)
    throw Error(hetcclInvalidArgument, "rows of {} elements are longer than the config's rowBytes, {}", count, most);
  checkArray(route.experts(), tokens, route.tokens() * count > 0, "tokens");
  checkArray(route.experts(), rows, route.info().rows * count > 0, "rows");
}

}  // namespace
}  // namespace hetccl

using namespace hetccl;

hetcclResult_t hetcclMoeCreate(hetcclMoe_t* moe, const hetcclMoeConfig_t* config, hetcclComm_t comm) {
  return guarded(__func__, [&] {
    *required(moe, "moe") = nullptr;
    const auto call = beginCall(communicatorOf(comm));
    if (required(config, "config")->size != sizeof *config)
      throw Error(hetcclInvalidArgument, "config does not come from HETCCL_MOE_CONFIG_INITIALIZER");
    *moe = new hetcclMoe{std::make_shared<Experts>(communicatorOf(comm), *config)};
  });
}

hetcclResult_t hetcclMoeDestroy(hetcclMoe_t moe) {
  return guarded(__func__, [&] { delete moe; });
}

hetcclResult_t hetcclMoeRouteCreate(hetcclMoeRoute_t* route, const int32_t* experts, const float* weights,
                                    size_t tokens, hetcclMoe_t moe, hetcclStream_t stream) {
  return guarded(__func__, [&] {
    *required(route, "route") = nullptr;
    const std::shared_ptr<Experts>& shared = required(moe, "moe")->experts;
    const auto call = beginCall(shared->communicator);
    checkArray(*shared, experts, tokens > 0, "experts");
    checkArray(*shared, weights, tokens > 0, "weights");
    *route = new hetcclMoeRoute{{shared, experts, weights, tokens, shared->communicator.streamFor(stream)}};
  });
}

hetcclResult_t hetcclMoeRouteDestroy(hetcclMoeRoute_t route) {
  return guarded(__func__, [&] { delete route; });
}

hetcclResult_t hetcclMoeRouteInfo(hetcclMoeRoute_t route, hetcclMoeRouteInfo_t* info) {
  return guarded(__func__, [&] { *required(info, "info") = routeOf(route).info(); });
}

hetcclResult_t hetcclMoeRouteDescribe(hetcclMoeRoute_t route, int32_t* counts, float* weights, int32_t* choices,
                                      hetcclStream_t stream) {
  return guarded(__func__, [&] {
    const TokenRoute& known = routeOf(route);
    const auto call = beginCall(known.experts().communicator);
    checkArray(known.experts(), weights, weights != nullptr, "weights");
    checkArray(known.experts(), choices, choices != nullptr, "choices");
    known.describe(counts, weights, choices, known.experts().communicator.streamFor(stream));
  });
}

hetcclResult_t hetcclMoeDispatch(const void* tokens, void* rows, size_t rowBytes, hetcclMoeRoute_t route,
                                 hetcclStream_t stream) {
  return guarded(__func__, [&] {
    const TokenRoute& known = routeOf(route);
    const auto call = beginCall(known.experts().communicator);
    checkPass(known, tokens, rows, rowBytes, 1);
    known.dispatch(tokens, rows, rowBytes, known.experts().communicator.streamFor(stream));
  });
}

hetcclResult_t hetcclMoeCombine(const void* rows, void* tokens, size_t hidden, hetcclDataType_t datatype, int weighted,
                                hetcclMoeRoute_t route, hetcclStream_t stream) {
  return guarded(__func__, [&] {
    const TokenRoute& known = routeOf(route);
    const auto call = beginCall(known.experts().communicator);
    const hetcclDataType_t type = checkedType(datatype);
    if (type != hetcclFloat16 && type != hetcclBfloat16 && type != hetcclFloat32)
      throw Error(hetcclInvalidArgument, "a combine adds float16, bfloat16 or float32, not {}", dataTypes[type].name);
    checkPass(known, tokens, rows, hidden, sizeOf(type));
    known.combine(rows, tokens, hidden, type, weighted != 0, known.experts().communicator.streamFor(stream));
  });
}
