#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/changes.h"
#include "plan/hash_table.h"

namespace snp {

// Finds the budgets, Services and network policies that select a pod, without reading all of its namespace's.
// A namespace is indexed when it is first asked about.
class NamespaceIndex {
 public:
  explicit NamespaceIndex(const Snapshot& snapshot) : snapshot_(snapshot) {}

  // Returns the namespaces for whose pods the answers may now be others. Not for a change of everything.
  Names update(const Changes& changes);

  // By name.
  std::vector<const Budget*> budgetsOf(const Pod& pod) const;
  // A Service or network policy that selects the pod by this label: "Service shop/web". Empty if none does.
  std::string selectingByLabel(const Pod& pod, std::string_view label) const;
  // Whether a network policy would treat a pod with these labels otherwise if it lost one of them.
  bool policyDependsOn(const std::string& ns, const Labels& labels, const std::string& label) const;
  std::vector<const Service*> servicesOf(const Pod& pod) const;
  // A controller whose selector would claim the pod once it has lost this label and its owner. Null if none.
  const Controller* adopterOf(const Pod& pod, std::string_view label) const;

 private:
  using Keys = std::vector<std::string>;
  using NamedSelectors = std::vector<std::pair<std::string, Selector>>;

  // Budgets go by their keys, since each change of a budget's status replaces the object.
  struct Namespace {
    Table<std::optional<Selector>> budgetSelectors;
    Table<Table<Keys>> budgetsByLabel;  // by a key and value that they require
    Keys otherBudgets;
    Table<Table<std::vector<const Service*>>> servicesByLabel;  // likewise
    Table<NamedSelectors> policiesByLabel;                      // filled in as labels are asked about
  };

  Namespace& indexOf(const std::string& ns) const;
  const NamedSelectors& policiesThatMention(const std::string& ns, std::string_view label) const;

  const Snapshot& snapshot_;
  mutable HashTable<Namespace> namespaces_;
  mutable std::optional<Table<Names>> adopters_;  // the uids of controllers by namespace, once asked for
};

}  // namespace snp
