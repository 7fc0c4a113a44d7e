// A spec's sets and maps.

#include <fmt/format.h>

#include <map>
#include <tuple>

#include "chaperone/errors.h"
#include "chaperone/spec_values.h"
#include "runtime/spec/session.h"

namespace chaperone::spec {
namespace {

struct ItemOrder {
  bool operator()(const Item& left, const Item& right) const {
    return std::tie(left.number, left.text) < std::tie(right.number, right.text);
  }
};

std::string showItem(const Item& item) {
  if (item.kind == Item::Kind::Text) {
    return item.text;
  }
  return item.kind == Item::Kind::Flag ? show(item.number != 0) : show(item.number);
}

}  // namespace

Item::Item(Int value) : kind(Kind::Number), number(value) {}
Item::Item(bool value) : kind(Kind::Flag), number(value ? 1 : 0) {}
Item::Item(std::string value) : kind(Kind::Text), text(std::move(value)) {}
Item::Item(const char* value) : Item(std::string(value)) {}

struct Table::Entries {
  std::map<Item, Item, ItemOrder> map;
  std::size_t bytes = 0;
};

Table::Table() = default;
Table::Table(const Table& other) : entries_(other.entries_), isMap_(other.isMap_) {}
Table::~Table() = default;

Table& Table::operator=(const Table& other) {
  if (this != &other) {
    noteReplacement();
    entries_ = other.entries_;
    isMap_ = other.isMap_;
  }
  return *this;
}

void SpecSupervisor::noteChangesOf(Table& table) { table.session_ = session_.get(); }

void Table::noteReplacement() {
  if (session_ != nullptr) {
    session_->undoings.emplace_back([this, old = entries_] { entries_ = old; });
  }
}

void Table::noteChange(const Item& key) {
  if (session_ == nullptr) {
    return;
  }
  const Item* value = find(key);
  session_->undoings.emplace_back(
      [this, key, old = value != nullptr ? std::optional(*value) : std::nullopt] {
        old ? store(key, *old) : remove(key);
      });
}

Table::Table(std::initializer_list<Item> items, bool isMap) : isMap_(isMap) {
  for (const Item* item = items.begin(); item != items.end(); item += isMap ? 2 : 1) {
    store(*item, isMap ? item[1] : Item(true));
  }
}

Table::Entries& Table::ownEntries() {
  if (entries_.use_count() != 1) {
    entries_ = entries_ ? std::make_shared<Entries>(*entries_) : std::make_shared<Entries>();
  }
  return *entries_;
}

Int Table::size() const { return entries_ ? static_cast<Int>(entries_->map.size()) : 0; }

const Item* Table::find(const Item& key) const {
  if (!entries_) {
    return nullptr;
  }
  const auto found = entries_->map.find(key);
  return found == entries_->map.end() ? nullptr : &found->second;
}

const Item& Table::require(const Item& key) const {
  const Item* found = find(key);
  if (found == nullptr) {
    throw Error(fmt::format("the map has no key '{}'", showItem(key)));
  }
  return *found;
}

Item Table::itemFor(PathKey key) const {
  Item resolved(key.path.text());
  if (!contains(resolved)) {
    const Session& session = *key.path.source()->session;
    for (const std::string& name : session.names.leadingTo(resolved.text)) {
      if (contains(name)) {
        return name;
      }
    }
    for (const std::string& name : session.names.perProcess()) {
      if (contains(name) && session.resolve(name).followed == resolved.text) {
        return name;
      }
    }
  }
  return resolved;
}

void Table::store(const Item& key, const Item& value) {
  const Item* old = find(key);
  if (old != nullptr && old->number == value.number && old->text == value.text) {
    return;
  }
  const std::size_t bytes = (entries_ ? entries_->bytes : 0) + value.text.size() +
                            (old != nullptr ? -old->text.size() : key.text.size());
  if (bytes > kMaxBytes || (old == nullptr && static_cast<std::size_t>(size()) == kMaxEntries)) {
    throw Error(fmt::format("a {} is full; the limit is {} entries and {} MiB of text",
                            isMap_ ? "map" : "set", kMaxEntries, kMaxBytes >> 20));
  }
  noteChange(key);
  Entries& entries = ownEntries();
  entries.map.insert_or_assign(key, value);
  entries.bytes = bytes;
}

void Table::remove(const Item& key) {
  if (const Item* old = find(key)) {
    const std::size_t freed = key.text.size() + old->text.size();
    noteChange(key);
    Entries& entries = ownEntries();
    entries.map.erase(key);
    entries.bytes -= freed;
  }
}

void Table::remove(PathKey key) {
  while (contains(key)) {
    remove(itemFor(key));
  }
}

void Table::clear() {
  noteReplacement();
  entries_.reset();
}

std::vector<Item> Table::items() const {
  std::vector<Item> keys;
  if (entries_) {
    keys.reserve(entries_->map.size());
    for (const auto& [key, value] : entries_->map) {
      keys.push_back(key);
    }
  }
  return keys;
}

std::string show(const Table& table) {
  std::string text = "{";
  std::string_view separator;
  for (const Item& key : table.items()) {
    text += std::exchange(separator, ", ");
    text += showItem(key);
    text += table.isMap_ ? ": " + showItem(table.require(key)) : "";
  }
  return text + '}';
}

}  // namespace chaperone::spec
