#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/labels.h"
#include "model/version.h"

// What one look at a fleet found, as plain values.
namespace snp::fleet {

struct Drift {
  std::string pool;
  std::string field;
  std::string declared;
  std::string found;
  std::string id;  // names this very difference, until the pool's next finished run
};

struct PoolView {
  std::string name;
  bool rolling = false;
  std::optional<Version> version;  // its oldest node's
  WallTime finishedAt;
  std::string ailment;  // empty: healthy
  std::vector<Drift> drift;
  bool held = false;  // which counts as rolling too
};

struct ClusterView {
  enum class Reach { read, absent, unreadable };

  std::string stage;
  std::string name;
  Duration wait = 0s;
  bool needsApproval = false;
  Reach reach = Reach::read;
  std::string problem;  // why it was not read
  std::vector<PoolView> pools;
  Names approved;  // ids of changes

  std::vector<Drift> drift() const;
  // clean, drifted, rolling, empty, absent or unreadable.
  std::string state() const;
};

// Earliest stage first.
using Report = std::vector<ClusterView>;

bool hasDrift(const Report& report);
bool isComplete(const Report& report);
std::string tableOf(const Report& report);

}  // namespace snp::fleet
