#pragma once

#include <string>

#include "resource/pool_inputs.h"
#include "resource/state.h"
#include "rollout/pool_lifecycle.h"

namespace snp {

// A SafeNodePool's state.
struct PoolRecord {
  const Backend* backend = nullptr;
  Json inputs;  // as a refresh last found them
  Json applied;
  Json outputs = Json::object();
  std::string account;
  std::string logicalName;
  // The last refresh found that `auto` would roll the pool. Noted only where previews bind.
  bool mustRoll = false;
  bool labelled = false;  // an update has put our labels on the pool
  // Once a rollout to `applied` has been held, and until it has ended: the inputs that the old nodes have.
  Json formerInputs;
  Json carried = Json::object();  // see carried_settings.h
  bool acceptsDowntime = false;   // see acceptsDowntimeNote
  // No rollout has followed the adoption, so what looks unfinished is only where the pool missed the spec.
  bool adopted = false;

  // What the pool is to have: the applied inputs, and the carried settings that they do not name.
  Json wanted() const;
  // The same for the last rollout that finished.
  Json finished() const;

  bool hasBeenHeld() const { return formerInputs.is_object(); }

  // After an update from `before` that has succeeded.
  void noteHold(bool held, const PoolRecord& before);

  static Result<PoolRecord> open(const Backends& backends, const Json& stored);
  static std::vector<std::string> sourcesOf(const Backends& backends, const std::string& stateKey);
  Json stored() const;
  // False for a pool that has only been imported.
  bool poolHasHadLabels() const;

  // `complete`: the report has seen the cluster, so no nodes means none.
  void takeOutputs(const PoolReport& report, bool complete);
  // Makes `inputs` the applied ones, with what the report found instead.
  void takeDrift(const PoolReport& report);
  void forgetOutputs(const PoolPreview& preview);
};

// The inputs that describe an existing pool.
Json inputsOf(const Backend& backend, const Labels& location, const Pool& pool);

}  // namespace snp
