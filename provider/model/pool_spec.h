#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/labels.h"
#include "model/version.h"

namespace snp {

// A cloud block's values. A key is a JSON pointer into the block ("/diskSize", "/tags/team"), a value is
// canonical JSON text. Defaults and empty values are left out and sets are sorted, so that two spellings
// of one thing are equal, and so that a field which a later release adds changes no hash.
using Fields = Labels;

// What a machine is made from. A change needs new machines.
struct MachineTemplate {
  Labels labels;              // without ours
  std::vector<Taint> taints;  // sorted
  Fields fields;
  Fields openFields;  // entries of maps to which the cloud adds entries of its own

  // Stored in pools' labels, so it must never change for the same template.
  std::string hash() const;
  bool operator==(const MachineTemplate&) const = default;
};

// The nodes that are outdated whatever they were made from.
struct NodeExpiry {
  std::optional<Duration> maxAge;
  Names names;
  // The call's start. No node expires after it, so a run never chases its own replacements.
  WallTime asOf;

  bool isSet() const { return maxAge || !names.empty(); }
};

inline constexpr const char* taintsPointer = "taints";

struct PoolSpec {
  std::string name;
  std::string logicalName;  // the value of the node label keys::pool
  int size = 0;
  std::optional<int> maxSize;
  std::optional<Version> version;
  MachineTemplate machines;
  Fields liveFields;         // the cloud applies these to a running pool
  std::string triggersHash;  // empty without triggers, which may be secret
  NodeExpiry expiry;
  // The settings that the program gives, be it as empty or by a default: keys of Fields, and taintsPointer.
  Names named;

  // Whether it gives that setting, or an empty value for an object that holds it.
  bool names(const std::string& key) const;
  // The node count to aim for, given the present one.
  int sizeFrom(int present) const;
};

std::string hashOfTriggers(const Labels& triggers);

struct Difference {
  // `origin`: a machine was made from a template that the pool no longer has.
  // `aged` and `named`: the node that `key` names has expired, by maxNodeAge or by replaceNodes.
  enum class Part {
    label,
    taints,
    field,
    openField,
    liveField,
    size,
    version,
    name,
    triggers,
    origin,
    aged,
    named
  };

  Part part;
  std::string key;                      // a label's key, or a Fields key
  std::optional<std::string> declared;  // none: absent, or the default
  std::optional<std::string> found;

  bool isExpiry() const { return part == Part::aged || part == Part::named; }
  // "diskSize", "labels.team".
  std::string subject() const;
  // "diskSize: declared 100, found 50".
  std::string text() const;
};

using Differences = std::vector<Difference>;

// Labels and open fields that only `found` has count as stamped on by the cloud, unless `formerly`
// declared them.
Differences compare(const MachineTemplate& declared, const MachineTemplate& found,
                    const MachineTemplate& formerly = {});
// Likewise for the fields that change in place.
Differences compareLive(const Fields& declared, const Fields& found, const Fields& formerly = {});

}  // namespace snp
