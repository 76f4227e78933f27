#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/interfaces.hpp"
#include "control/connection.hpp"

namespace hetccl::control {

/// The ranks that have come to a meeting point.
class Roll {
public:
  /// Takes an encoded Application. Throws an error that says why, if the rank does not fit with the others.
  const Application& add(const Connection& connection, std::string_view bytes);

  /// The largest that any rank has claimed. 0 before the first.
  int size() const { return size_; }
  bool has(Rank rank) const { return ranks_.contains(rank); }
  bool isInThisProcess(Rank rank) const;
  std::string nameOf(Rank rank) const;
  /// Such as "ranks 2, 5-7 of 8".
  std::string absentees() const;

  /// Once all have come: the rank's own contact and its neighbours'.
  std::vector<Contact> contactsFor(Rank rank) const;

private:
  Contact contactOf(Rank rank) const;

  std::map<Rank, Application> ranks_;
  int size_ = 0;
  std::string machine_ = machineIdentity();
  std::string outwardIp_;  ///< Where a rank of another machine found this one.
};

}  // namespace hetccl::control
