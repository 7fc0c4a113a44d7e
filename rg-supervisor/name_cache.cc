// The names that probes have found absent, and the things that the tree has made, for memory.sup.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace {

using Int = std::int64_t;

constexpr std::uint32_t kRoot = 0;
constexpr std::int32_t kSeveral = 0;

struct Record {
  std::uint32_t user;
  std::int32_t process;
  std::uint64_t time;

  // Otherwise an attacker inside the tree could clear a record by planting its link.
  [[nodiscard]] bool yieldsTo(std::uint32_t creator) const {
    return creator == user || creator == kRoot;
  }
};

// One record for each name and user. Keeps at least the latest kGeneration, and at most twice that.
// Names are kept as hashes, so that their length does not count.
class Records {
 public:
  static constexpr std::size_t kGeneration = std::size_t{1} << 17;

  void add(std::string_view name, const Record& record) {
    if (young_.size() == kGeneration) {
      old_ = std::exchange(young_, {});
    }
    young_.emplace(keyOf(name), record);
  }

  // Removes the name's records for which `visit` returns true.
  template <class Visit>
  void removeIf(std::string_view name, Visit visit) {
    const std::size_t key = keyOf(name);
    for (Table* table : {&young_, &old_}) {
      for (auto [entry, end] = table->equal_range(key); entry != end;) {
        entry = visit(entry->second) ? table->erase(entry) : std::next(entry);
      }
    }
  }

  [[nodiscard]] bool empty() const { return young_.empty() && old_.empty(); }

 private:
  using Table = std::unordered_multimap<std::size_t, Record>;

  [[nodiscard]] std::size_t keyOf(std::string_view name) const {
    return std::hash<std::string>()(salt_ + std::string(name));
  }

  std::string salt_ = std::to_string(::arc4random());
  Table young_;
  Table old_;
};

class NameCache {
 public:
  void recordAbsent(std::string_view name, std::uint32_t user, std::int32_t process) {
    probes_.removeIf(name, [&](const Record& earlier) {
      process = earlier.user == user && earlier.process != process ? kSeveral : process;
      return earlier.user == user;
    });
    probes_.add(name, {user, process, ++clock_});
  }

  // A process that has seen the name appear knows of it. The others still believe it absent.
  void recordFound(std::string_view name, std::int32_t process) {
    probes_.removeIf(name, [&](const Record& probe) { return probe.process == process; });
  }

  void recordCreated(std::string_view name, std::uint32_t user, bool withContents) {
    probes_.removeIf(name, [&](const Record& probe) { return probe.yieldsTo(user); });
    if (withContents) {
      arrivals_.removeIf(name, [&](const Record& earlier) { return earlier.user == user; });
      arrivals_.add(name, {user, kSeveral, ++clock_});
    }
  }

  void recordMade(std::string_view thing, std::uint32_t user) {
    made_.removeIf(thing, [&](const Record& earlier) { return earlier.user == user; });
    made_.add(thing, {user, kSeveral, ++clock_});
  }

  bool wasMadeBy(std::string_view thing, std::uint32_t user) {
    bool isFound = false;
    made_.removeIf(thing, [&](const Record& making) {
      isFound = isFound || making.user == user || making.user == kRoot;
      return false;
    });
    return isFound;
  }

  bool isRecorded(std::string_view name) {
    bool isLeft = false;
    probes_.removeIf(name, [&](const Record& probe) {
      const bool isStale = hasArrivedSince(name, probe);
      isLeft = isLeft || !isStale;
      return isStale;
    });
    return isLeft;
  }

 private:
  // A hash does not tell what lies beneath a renamed directory, so each name asks of its ancestors.
  bool hasArrivedSince(std::string_view name, const Record& probe) {
    bool hasArrived = false;
    for (std::size_t end = name.find('/', 1); end != std::string_view::npos && !arrivals_.empty();
         end = name.find('/', end + 1)) {
      arrivals_.removeIf(name.substr(0, end), [&](const Record& arrival) {
        hasArrived = hasArrived || (arrival.time > probe.time && probe.yieldsTo(arrival.user));
        return false;
      });
    }
    return hasArrived;
  }

  Records probes_;
  Records arrivals_;  // directories that were renamed to their names
  Records made_;
  std::uint64_t clock_ = 0;
};

NameCache& cache() {
  static NameCache theCache;
  return theCache;
}

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): the generated code declares these.
namespace helper {

void recordAbsent(const std::string& name, Int user, Int process) {
  cache().recordAbsent(name, static_cast<std::uint32_t>(user), static_cast<std::int32_t>(process));
}

void recordFound(const std::string& name, Int process) {
  cache().recordFound(name, static_cast<std::int32_t>(process));
}

void recordCreated(const std::string& name, Int user, bool withContents) {
  cache().recordCreated(name, static_cast<std::uint32_t>(user), withContents);
}

void recordMade(const std::string& thing, Int user) {
  cache().recordMade(thing, static_cast<std::uint32_t>(user));
}

bool wasMadeBy(const std::string& thing, Int user) {
  return cache().wasMadeBy(thing, static_cast<std::uint32_t>(user));
}

bool isRecorded(const std::string& name) { return cache().isRecorded(name); }

}  // namespace helper
// NOLINTEND(misc-use-internal-linkage)
