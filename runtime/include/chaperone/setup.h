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
  [[nodiscard]] const std::string& choice(std::string_view name,
                                          std::initializer_list<std::string_view> valid) const;

  [[nodiscard]] const std::string& startDirectory() const { return startDirectory_; }

  // How the command starts. Throws Error unless the supervisor was given with -s, for a command
  // that Chaperone starts.
  [[nodiscard]] Launch& launch() const;

  // These start as exactly what the class overrides. Narrow them to save stops.
  Subscription& entries() { return entries_; }
  Subscription& exits() { return exits_; }
  MemoryWatch& memory() { return memory_; }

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

  void setRole(Role role) { role_ = role; }
  [[nodiscard]] Role role() const { return role_; }

 private:
  Values values_;
  std::string startDirectory_;
  Launch* launch_;
  Subscription entries_;
  Subscription exits_;
  MemoryWatch memory_;
  std::vector<std::string> preloads_;
  std::vector<std::string> warnings_;
  std::optional<bool> hidesVdso_;
  Role role_ = Role::Confine;
};

}  // namespace chaperone
