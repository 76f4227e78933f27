#pragma once

#include <memory>

#include "control/witness.hpp"
#include "diagnosis/board.hpp"
#include "diagnosis/ledger.hpp"
#include "diagnosis/tracer.hpp"
#include "plan/job.hpp"

namespace hetccl {

/// A rank's recorder, ledger and tracer, and the files that they are written to. From any thread.
class BlackBox final : public Witness {
public:
  BlackBox(const Job& job, Rank rank, const std::string& communicator);

  Recorder& recorder() { return *recorder_; }
  Ledger& ledger() { return ledger_; }
  /// Null unless HETCCL_TRACE is on.
  Tracer* tracer() { return tracer_.get(); }
  Board& board() { return board_; }

  /// Returns the record as JSON. These two only log that they could not write.
  std::string writeRecord(const std::string& occasion);
  void writeTrace();

  std::string answer() override { return board_.answer(); }
  void hear(std::string_view answer) override { board_.hear(answer); }
  std::string calls() override { return ledger_.excerpt(); }
  std::optional<Error> compare(std::string_view theirName, std::string_view theirCalls) override {
    return ledger_.compare(recorder_->identity().name, theirName, theirCalls);
  }
  Error failing(const Error& error) override;

private:
  void store(std::string_view kind, std::string_view text);

  Board& board_ = Board::ofThisProcess();
  std::shared_ptr<Recorder> recorder_;
  Ledger ledger_;
  std::unique_ptr<Tracer> tracer_;
  std::string folder_;
};

}  // namespace hetccl
