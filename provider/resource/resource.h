#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "model/finding.h"
#include "model/secret_inputs.h"
#include "resource/changes.h"

// What the front ends call. Nothing here knows an engine's protocol.
namespace snp {

struct EngineCall {
  Context context;
  Json config;          // the provider's, checked
  std::string address;  // names the resource among all stacks: its URN, or else its name
  std::string logicalName;

  // For remove(): the engine is going to create the resource again. Not every engine can tell.
  bool replacement = false;
  // The engine previews again just before the apply, and holds both to the first preview's known values.
  bool previewsBind = false;
  // For update(), where previews bind: the state that was previewed, with its unknowns.
  Json previewed;
  SecretInputs secrets;
  // Where set, it takes a preview's findings, which are otherwise reported as text.
  std::function<void(const Findings&)> onFindings;

  // Pulumi's stack, or Terraform's workspace if its environment names one.
  std::string stack() const;
};

// What an engine keeps of a resource. The state is one object of inputs, outputs and private notes.
struct Stored {
  std::string id;
  Json state;
};

struct Diff {
  InputChanges changes;
  bool unfinished = false;  // an update is due even with no change
};

// With both, the engine is to store the state and call update next time.
struct Outcome {
  std::optional<Stored> stored;
  std::optional<Error> error;
};

struct Reading {
  Stored stored;
  std::optional<Json> inputs;  // none: as they were
  std::string unfinished;      // why an update is still due; empty if none is
};

// One type of resource. Calls for different resources of the type run at the same time.
class Resource {
 public:
  virtual ~Resource() = default;

  // Its name in the schema.
  virtual std::string token() const = 0;
  // The inputs, as JSON pointers, that a member of the state may give away.
  virtual std::vector<std::string> sourcesOf(const std::string& stateKey) const = 0;

  // Uses no network.
  virtual Checked check(const EngineCall& call, const Json& inputs) = 0;
  virtual Result<Diff> diff(const EngineCall& call, const Stored& stored, const Json& inputs) = 0;
  // The state that create (nothing stored) or update would leave, with unknowns. Changes nothing.
  virtual Result<Json> preview(const EngineCall& call, const std::optional<Stored>& stored,
                               const Json& inputs) = 0;
  virtual Outcome create(const EngineCall& call, const Json& inputs) = 0;
  // None if it is gone. With an empty state, the id is one to import.
  virtual Result<std::optional<Reading>> read(const EngineCall& call, const Stored& stored) = 0;
  virtual Outcome update(const EngineCall& call, const Stored& stored, const Json& inputs) = 0;
  virtual Result<> remove(const EngineCall& call, const Stored& stored) = 0;
};

// A query that changes nothing.
class Function {
 public:
  virtual ~Function() = default;

  virtual std::string token() const = 0;
  // The arguments have passed the schema, and are known.
  virtual Result<Json> invoke(const EngineCall& call, const Json& arguments) = 0;
};

}  // namespace snp
