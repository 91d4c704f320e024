#pragma once

#include <optional>
#include <string>

#include "base/time.h"

namespace snp::sim {

// A time within a run, counted from its start.
struct Span {
  Duration after = 0s;
  Duration length = 0s;

  bool includes(Duration age) const { return age >= after && age < after + length; }
};

// What befalls one run of the provider.
struct Mishaps {
  enum class End { none, kill, cancel };
  End end = End::none;
  // It comes with whichever is first.
  std::optional<int> endAfterWrites;
  std::optional<Duration> endAfter;
  std::string endAtWrite;   // the first that holds this text
  std::string loseReplyTo;  // likewise
  std::string throwsAt;     // likewise
  std::string unanswered;   // no write that holds this text arrives

  int failuresPerThousand = 0;  // of calls; half of the writes that fail were applied
  int hangsPerThousand = 0;     // of calls, for up to two minutes
  Duration watchLag = 0s;       // at most
  Span watchOutage;             // the watches bring nothing. Unless `silently`, the cache knows
  bool silently = false;

  // The endpoint, budget and workload controllers each work this seldom at worst, and may each pause.
  Duration controllerLag = 0s;
  Span controllerPause;
  Span serverRestart;
  bool crashesMidMove = false;  // once, a pod that a move relies on

  std::optional<Duration> customTimeout;
  Duration changeDelay = 0s;     // added to each write of a node or a pod
  Duration createTime = 0s;      // added to the creation of a pool
  bool wrongKubeconfig = false;  // it leads to a cluster whose nodes have the same names and labels

  // Another account, whose pools have the same ids. Its cloud may not say whose it is.
  enum class Account { own, other, otherUnnamed };
  Account account = Account::own;

  bool delaysCluster() const {
    return hangsPerThousand > 0 || controllerLag + controllerPause.length + serverRestart.length > 0s;
  }
};

}  // namespace snp::sim
