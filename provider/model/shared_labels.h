#pragma once

#include <initializer_list>
#include <memory>

#include "model/labels.h"

namespace snp {

// A pod's labels. Replicas have the same ones, so copies share their memory until one is edited.
class SharedLabels {
 public:
  SharedLabels() = default;
  SharedLabels(Labels labels) : labels_(std::make_shared<const Labels>(std::move(labels))) {}
  SharedLabels(std::initializer_list<Labels::value_type> labels) : SharedLabels(Labels(labels)) {}
  explicit SharedLabels(std::shared_ptr<const Labels> labels) : labels_(std::move(labels)) {}

  const Labels& all() const {
    static const Labels none;
    return labels_ ? *labels_ : none;
  }
  operator const Labels&() const { return all(); }
  auto begin() const { return all().begin(); }
  auto end() const { return all().end(); }
  bool contains(std::string_view key) const { return all().contains(key); }

  // Gives this copy labels of its own. The reference holds until it is copied or edited again.
  Labels& edit() {
    auto own = std::make_shared<Labels>(all());
    labels_ = own;
    return *own;
  }

  bool operator==(const SharedLabels& other) const {
    return labels_ == other.labels_ || all() == other.all();
  }
  std::strong_ordering operator<=>(const SharedLabels& other) const {
    return labels_ == other.labels_ ? std::strong_ordering::equal : all() <=> other.all();
  }

 private:
  std::shared_ptr<const Labels> labels_;
};

}  // namespace snp
