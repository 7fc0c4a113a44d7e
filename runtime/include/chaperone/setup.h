#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "chaperone/api.h"
#include "chaperone/event.h"
#include "chaperone/glob.h"
#include "chaperone/launch.h"
#include "chaperone/subscription.h"

namespace chaperone {

// A setting that `-p NAME=VALUE` can change.
struct Parameter {
  std::string_view name;
  std::string_view defaultValue;
  std::string_view help;
};

// What a supervisor does to the program, which decides what the monitor must guard.
enum class Role : std::uint8_t {
  // Only records. It also sees the command's own exec and calls that another supervisor refused.
  Observe,
  // Changes the calls of a program that is not trying to escape. It can be attached.
  Intervene,
  // Its verdicts must hold against a hostile program.
  Confine,
};

// What the monitor must keep track of for a supervisor. See chaperone/inspector.h.
struct MemoryWatch {
  bool releases = false;  // for onRelease()
  bool stacks = false;    // for ThreadFacts::stack

  [[nodiscard]] bool any() const { return releases || stacks; }
  void operator|=(MemoryWatch more) { *this = {releases || more.releases, stacks || more.stacks}; }
};

// The way in which a file may not cross the border of a glob by getting another name.
enum class Crossing : std::uint8_t { Out, In, Both };

struct GuardedNames {
  Glob glob;
  Crossing crossing;
  Where where;
};

// What configure() works on, once, before the program starts.
class CHAPERONE_API Setup {
 public:
  using Values = std::map<std::string, std::string, std::less<>>;

  Setup(Values values, std::string startDirectory, Launch* launch = nullptr);

  // A parameter's value. A bad one throws an Error that lists the valid ones.
  [[nodiscard]] const std::string& text(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name) const;
  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t least = INT64_MIN,
                                     std::int64_t most = INT64_MAX) const;
  // Takes seconds, as in 0.25, or a unit, as in 250ms or 50us. At most a day.
  [[nodiscard]] std::int64_t microseconds(std::string_view name) const;
  [[nodiscard]] const std::string& choice(std::string_view name,
                                          std::initializer_list<std::string_view> valid) const;

  [[nodiscard]] const std::string& startDirectory() const { return startDirectory_; }

  // How the command starts. Throws Error unless the supervisor was given with -s, for a command
  // that Chaperone starts. It can still be read in the hooks.
  [[nodiscard]] Launch& launch() const;

  // These start as exactly what the class overrides. Narrow them to save stops.
  Subscription& entries() { return entries_; }
  Subscription& exits() { return exits_; }
  // The entry handler gets these too, but they stop only once RtIfc::watchInTree() says so.
  Subscription& laterEntries() { return laterEntries_; }
  MemoryWatch& memory() { return memory_; }

  // For onWait(). 0, the default, is never.
  void watchWaits(std::int64_t milliseconds) { waitMilliseconds_ = milliseconds; }
  [[nodiscard]] std::int64_t waitMilliseconds() const { return waitMilliseconds_; }

  // Loads a supervisor now that switchTo() may name later: a wrong name then stops the start, and
  // the program cannot replace the file.
  void preload(std::string_view supervisor) { preloads_.emplace_back(supervisor); }
  [[nodiscard]] const std::vector<std::string>& preloads() const { return preloads_; }

  // For what is probably a mistake of the user's, but no reason to refuse. It becomes a `note`.
  void warn(std::string message) { warnings_.push_back(std::move(message)); }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  // Whether programs start without the vDSO, which answers clock_gettime(2) and a few more with no
  // call. Unless it is set, they do if the supervisor subscribes to one of those, but not to all
  // calls.
  void hideVdso(bool hides) { hidesVdso_ = hides; }
  [[nodiscard]] std::optional<bool> hidesVdso() const { return hidesVdso_; }

  // For a rule that depends on whether a name matches the glob. A rename or a link that takes a
  // file across that border then fails with EXDEV, and so mv(1) copies it, which the supervisor can
  // judge. A mount that could do so fails with EPERM. The event names `where`.
  void guardNames(std::string_view glob, Crossing crossing = Crossing::Both,
                  Where where = Where::here()) {
    guardedNames_.push_back({Glob(glob, startDirectory_), crossing, where});
    refuseDetachedFiles();
  }
  [[nodiscard]] const std::vector<GuardedNames>& guardedNames() const { return guardedNames_; }

  // When a mount namespace ends, what is open in it gets names that start at the top of its mount.
  // After this call, such a name cannot be resolved.
  void refuseDetachedFiles() { refusesDetachedFiles_ = true; }
  [[nodiscard]] bool refusesDetachedFiles() const { return refusesDetachedFiles_; }

  // For an observer: its handlers may run some milliseconds late, on a record that the program made
  // without stopping. A record has the call's integers, strings and structures, the first `bytes`
  // of a buffer, Path::absolute(), the path of a descriptor, the result and the times; no more.
  void acceptRecords(std::size_t bytes) { recordedBytes_ = bytes; }
  [[nodiscard]] std::optional<std::size_t> recordedBytes() const { return recordedBytes_; }

  // Renames, removals and their kin must stop, for a locked name to keep its meaning. After this
  // call they do so only from the first such name on, which then takes longer.
  void lockNamesSeldom() { locksNamesSeldom_ = true; }
  [[nodiscard]] bool locksNamesSeldom() const { return locksNamesSeldom_; }

  void setRole(Role role) { role_ = role; }
  [[nodiscard]] Role role() const { return role_; }

 private:
  Values values_;
  std::string startDirectory_;
  Launch* launch_;
  Subscription entries_;
  Subscription exits_;
  Subscription laterEntries_;
  MemoryWatch memory_;
  std::int64_t waitMilliseconds_ = 0;
  std::vector<std::string> preloads_;
  std::vector<std::string> warnings_;
  std::vector<GuardedNames> guardedNames_;
  std::optional<bool> hidesVdso_;
  bool refusesDetachedFiles_ = false;
  bool locksNamesSeldom_ = false;
  std::optional<std::size_t> recordedBytes_;
  Role role_ = Role::Confine;
};

}  // namespace chaperone
