#pragma once

#include <optional>
#include <string>
#include <variant>

#include "model/dry_run.h"
#include "model/snapshot.h"
#include "model/writes.h"
#include "plan/method/harms.h"

// What a step asks for. An action also carries what the mover is to remember once it has been carried out.
namespace snp {

// A step detaches or evicts at most this many pods, and the executor sends that many writes at once. So no
// pod is touched on a decision that has waited in a queue.
inline constexpr int mostWritesAtOnce = 32;

struct Detach {
  PodPatch patch;
  std::string workload;                    // uid
  int readyBeforeMove = 0;                 // the workload's ready pods
  bool rebalances = false;                 // the pod is on a node that stays, and moves to even out a spread
  bool rehearses = false;                  // the patch has a dry run first
  std::optional<Replacement> replacement;  // if set, so has this
};

struct Reattach {
  PodPatch patch;
};

struct Evict {
  PodName pod;
  bool pastBudget = false;
  std::string atVersion;  // of a pod that may go only because it is unready, which can end at any moment
  std::string workload;   // uid; empty if the pod is not one that the mover moves
  std::string budget;     // empty if it has none
  std::string budgetVersion;
  std::string boundNode;                   // the only node that it can run on, if so
  std::optional<int> readyBeforeMove;      // set if this begins a move, and does not end a surge
  std::optional<Replacement> replacement;  // if set, it has a dry run first
  // The pod is not to go. An operator takes a request that it refuses as the sign to move the pod itself.
  bool onlyIfRefused = false;
  bool fitsNowhere = false;  // no node can take its replacement, which the user has accepted
};

using ServicePatch = std::variant<ReadinessPatch, PodPatch>;

// Takes a pod out of its Services. It then stops counting for its budget, so the server must first say that
// it would allow the eviction.
struct Withdraw {
  Evict eviction;
  ServicePatch patch;
  bool guarded = false;    // by an operator
  bool isSurplus = false;  // its workload is whole without it, so no budget is asked
  bool isRepeat = false;   // its last withdrawal took effect, and was undone before the delay had passed
};

// Puts a withdrawn pod back into its Services.
struct Restore {
  PodName pod;
  std::string workload;  // uid
  ServicePatch patch;
};

struct RemovePlaceholder {
  PodName pod;
};

struct AskReplicas {
  std::string ns;
  OwnerReference owner;
};

// No action of a step depends on another, so they may be carried out in any order.
using Action = std::variant<NodePatch, Detach, Reattach, Withdraw, Restore, Evict, Placeholder,
                            RemovePlaceholder, AskReplicas>;

// The eviction that the action is, or that it leads to. Null if none.
inline const Evict* evictionIn(const Action& action) {
  const auto* withdraw = std::get_if<Withdraw>(&action);
  return withdraw != nullptr ? &withdraw->eviction : std::get_if<Evict>(&action);
}

// What came of an action.
struct ActionOutcome {
  enum class Kind {
    done,
    overtaken,  // the object had changed or gone, so the next step decides again
    refusedByBudget,
    refused,
    patchRefused,        // of a detachment or a withdrawal
    evictedInstead,      // of a withdrawal
    replacementRefused,  // in a dry run, so the pod was left alone
    unguarded,           // see Evict::onlyIfRefused
  };

  Kind kind = Kind::done;
  std::string message;                        // the server's, with a refusal
  std::optional<int> replicas;                // the answer to AskReplicas
  std::optional<ReplacementProblem> problem;  // with replacementRefused
};

}  // namespace snp
