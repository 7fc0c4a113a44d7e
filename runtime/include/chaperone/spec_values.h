#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "chaperone/api.h"
#include "chaperone/spec_argument.h"

// The values of the spec language, for the code that specc writes and for helpers. What cannot be
// done throws Error. The work is out of line, so that a spec compiles quickly.

namespace chaperone::spec {

inline constexpr std::size_t kMaxEntries = 1'000'000;            // in one set or map
inline constexpr std::size_t kMaxBytes = std::size_t{64} << 20;  // in one string, set or map

CHAPERONE_API Int add(Int left, Int right);
CHAPERONE_API Int subtract(Int left, Int right);
CHAPERONE_API Int multiply(Int left, Int right);
CHAPERONE_API Int divide(Int left, Int right);
CHAPERONE_API Int modulo(Int left, Int right);
CHAPERONE_API Int shiftLeft(Int left, Int right);
CHAPERONE_API Int shiftRight(Int left, Int right);

CHAPERONE_API std::string concatenate(const std::string& left, const std::string& right);
CHAPERONE_API std::string substring(const std::string& text, Int start, Int length);
CHAPERONE_API Int parseInt(const std::string& text);
CHAPERONE_API std::string toBytes(Int number);
CHAPERONE_API Int fromBytes(const std::string& bytes);
CHAPERONE_API Int byteAt(const std::string& text, Int index);
CHAPERONE_API std::string fromByte(Int byte);
CHAPERONE_API std::string toHex(const std::string& text);
CHAPERONE_API std::string replaceAll(const std::string& text, const std::string& old,
                                     const std::string& replacement);
CHAPERONE_API std::string baseName(const std::string& path);
CHAPERONE_API std::string dirName(const std::string& path);
CHAPERONE_API bool matchesText(const std::string& text, const std::string& pattern);
CHAPERONE_API bool hasElement(const std::vector<std::string>& list, const std::string& text);

CHAPERONE_API std::string show(Int number);
CHAPERONE_API std::string show(bool flag);

// A key or value in a set or map.
struct CHAPERONE_API Item {
  enum class Kind : std::uint8_t { Number, Flag, Text };

  Item(Int value);
  Item(bool value);
  Item(std::string value);
  Item(const char* value);

  template <class T>
  [[nodiscard]] T as() const {
    if constexpr (std::is_same_v<T, std::string>) {
      return text;
    } else {
      return static_cast<T>(number);
    }
  }

  Kind kind;
  Int number = 0;
  std::string text;
};

// A Path as a key. It is stored by its resolved name, and also found under a name in the spec or
// its parameters that led to it when supervision began.
struct PathKey {
  Arg path;
};

inline PathKey pathKey(Arg path) { return {path}; }

struct Session;

// What Set and Map share. Copies share their entries until one of them changes.
class CHAPERONE_API Table {
 public:
  Table();
  Table(const Table& other);
  Table& operator=(const Table& other);
  ~Table();

  [[nodiscard]] Int size() const;
  [[nodiscard]] bool contains(const Item& key) const { return find(key) != nullptr; }
  [[nodiscard]] bool contains(PathKey key) const { return contains(itemFor(key)); }
  void remove(const Item& key);
  void remove(PathKey key);
  void clear();

  // The keys, in order.
  [[nodiscard]] std::vector<Item> items() const;

  friend CHAPERONE_API std::string show(const Table& table);

 protected:
  Table(std::initializer_list<Item> items, bool isMap);

  [[nodiscard]] const Item* find(const Item& key) const;
  [[nodiscard]] const Item& require(const Item& key) const;
  void store(const Item& key, const Item& value);
  [[nodiscard]] Item itemFor(PathKey key) const;
  [[nodiscard]] static Item itemFor(Item key) { return key; }

 private:
  friend class SpecSupervisor;
  struct Entries;
  Entries& ownEntries();
  void noteChange(const Item& key);
  void noteReplacement();

  std::shared_ptr<Entries> entries_;
  bool isMap_ = false;
  Session* session_ = nullptr;  // of a variable of the state; no copy has it
};

CHAPERONE_API std::string show(const Table& table);

template <class Key>
class Set : public Table {
 public:
  Set() = default;
  Set(std::initializer_list<Item> keys) : Table(keys, false) {}

  void add(const Key& key) { store(key, true); }
  void add(PathKey key) { store(itemFor(key), true); }
};

// Those that are not empty, of a text file as any editor saves it.
CHAPERONE_API Set<std::string> linesOf(const std::string& text);

template <class Key, class Value>
class Map : public Table {
 public:
  Map() : Table({}, true) {}
  Map(std::initializer_list<Item> keysAndValues) : Table(keysAndValues, true) {}

  // `key` is a Key or a PathKey.
  [[nodiscard]] Value at(const auto& key) const {
    return require(itemFor(key)).template as<Value>();
  }
  [[nodiscard]] Value get(const auto& key, const Value& otherwise) const {
    const Item* found = find(itemFor(key));
    return found != nullptr ? found->as<Value>() : otherwise;
  }
  void put(const auto& key, const Value& value) { store(itemFor(key), value); }
};

}  // namespace chaperone::spec
