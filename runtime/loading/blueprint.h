#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chaperone/plugin.h"

namespace chaperone {

// A supervisor with its parameters set. Each process's object is a copy of the prototype, or of
// its parent's.
class Blueprint {
 public:
  // Throws an Error that names the supervisor.
  Blueprint(const Plugin& plugin, const Settings& settings, const std::string& startDirectory,
            Launch* launch = nullptr);

  [[nodiscard]] std::string_view name() const { return plugin_->name; }
  [[nodiscard]] const Plugin& plugin() const { return *plugin_; }
  [[nodiscard]] Role role() const { return role_; }
  [[nodiscard]] const Subscription& entries() const { return entries_; }
  [[nodiscard]] const Subscription& exits() const { return exits_; }
  [[nodiscard]] MemoryWatch memory() const { return memory_; }
  [[nodiscard]] std::chrono::milliseconds longWait() const { return longWait_; }  // or 0
  [[nodiscard]] bool hidesVdso() const { return hidesVdso_; }
  [[nodiscard]] bool refusesDetachedFiles() const { return refusesDetachedFiles_; }
  [[nodiscard]] bool locksNamesSeldom() const { return locksNamesSeldom_; }
  [[nodiscard]] std::optional<std::size_t> recordedBytes() const { return recordedBytes_; }
  [[nodiscard]] Supervisor& prototype() const { return *prototype_; }
  [[nodiscard]] const std::vector<std::string>& preloads() const { return preloads_; }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  // The calls that must stop for it.
  [[nodiscard]] const Subscription& stops() const { return stops_; }

  [[nodiscard]] std::unique_ptr<Supervisor> clone(const Supervisor& object) const {
    return plugin_->clone(object);
  }

  // Runs the hook for any call, then the call's own handler, then the guard of its names.
  void handle(Supervisor& object, Call& call) const;

 private:
  using Handlers = std::array<void (*)(Supervisor&, Call&), 2>;  // at entry, at exit

  void configure(Setup& setup);
  void runHandlers(Supervisor& object, Call& call) const;

  const Plugin* plugin_;
  std::unique_ptr<Supervisor> prototype_;
  std::vector<Handlers> handlers_;  // by Sys
  Role role_ = Role::Confine;
  Subscription entries_;
  Subscription exits_;
  Subscription stops_;
  std::vector<GuardedNames> guardedNames_;
  Subscription ownEntries_;  // if there are guarded names: without the calls that those add
  MemoryWatch memory_;
  std::chrono::milliseconds longWait_{};
  bool hidesVdso_ = false;
  bool refusesDetachedFiles_ = false;
  bool locksNamesSeldom_ = false;
  std::optional<std::size_t> recordedBytes_;
  std::vector<std::string> preloads_;
  std::vector<std::string> warnings_;
};

}  // namespace chaperone
