#pragma once

#include "api/boundary.hpp"

namespace hetccl {

/// What the calls have in common, as the user gave it.
struct Arguments {
  const void* sendbuff;
  void* recvbuff;
  size_t count;
  const hetcclDataType_t& datatype;
  const hetcclRedOp_t& op;
  int root;
  hetcclComm_t comm;
  hetcclStream_t stream;
};

/// Of an alltoAllV, by peer.
struct Blocks {
  const size_t* counts;
  const size_t* offsets;
};

// Each checks the arguments of a call, and then runs it or adds it to this thread's group.

void issueEven(Collective collective, Request::Kind kind, int peer, const Arguments& given);
void issueUneven(Collective collective, const size_t* counts, const Arguments& given);
void issueAlltoAllV(const Arguments& given, Blocks sends, Blocks receives);

}  // namespace hetccl
