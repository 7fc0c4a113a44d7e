#pragma once

#include <gmock/gmock.h>

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/event_loop.h"
#include "tests/runtime/scripted_backend.h"

namespace chaperone {

struct Puppet;

// What a Puppet does. It is subscribed to the entry or exit of `call` if that has a function.
struct Behaviour {
  Role role = Role::Confine;
  Sys call = Sys::mkdir;
  Condition condition;
  std::function<void(Puppet&, Call&)> entry;
  std::function<void(Puppet&, Call&)> exit;
  std::function<void(Puppet&, const std::string& hook)> hook = [](Puppet&, const std::string&) {};
  std::function<void(Signal&)> signal = [](Signal&) {};
  std::function<void()> copy = [] {};
};

// The supervisor of the scripted tests, which finds its behaviour under its own name.
struct Puppet : Supervisor {
  static constexpr std::array<Parameter, 1> kParameters{{{"name", "", ""}}};
  static std::map<std::string, Behaviour>& behaviours() {
    static std::map<std::string, Behaviour> all;
    return all;
  }

  Puppet() = default;
  Puppet(const Puppet& other)
      : Supervisor(other),
        does(other.does),
        own(other.own),
        shared(other.shared),
        life(other.life) {
    does->copy();
  }

  void configure(Setup& setup) override {
    does = &behaviours().at(setup.text("name"));
    setup.setRole(does->role);
    setup.entries() = setup.exits() = {};
    if (does->entry) {
      setup.entries().add(does->call, does->condition);
    }
    if (does->exit) {
      setup.exits().add(does->call);
    }
  }
  void any_entry(Call& call) override { does->entry(*this, call); }
  void any_exit(Call& call, Integer& /*result*/) override { does->exit(*this, call); }
  void onSignal(Signal& signal) override { does->signal(signal); }
  void onFork(int /*parentPid*/) override { does->hook(*this, "fork"); }
  void onExec() override { does->hook(*this, "exec"); }
  void onProcessEnd(const ProcessEnd& /*end*/) override { does->hook(*this, "end"); }
  void onTimer() override { does->hook(*this, "timer"); }
  void onTreeEnd() override { does->hook(*this, "tree"); }

  const Behaviour* does = nullptr;
  int own = 0;
  Shared<int> shared;
  std::shared_ptr<int> life = std::make_shared<int>();  // its use count is the number of copies
};

// Keeps "SUPERVISOR: MESSAGE" of every event.
struct RecordedEvents : RecordSink {
  void write(const Record& record) override {
    lines.push_back(std::string(record.supervisor) + ": " + std::string(record.message));
  }
  void flush() override {}
  [[nodiscard]] std::optional<Clock::time_point> flushDeadline() const override { return {}; }
  [[nodiscard]] bool wantsRewrites() const override { return false; }
  void releaseStreams() override { lines.emplace_back("released"); }

  std::vector<std::string> lines;
};

// An event loop over one running process, to which a test adds supervisors and stops.
struct ScriptedTree : testing::Test {
  ScriptedTree() {
    Puppet::behaviours().clear();
    backend.add(stop::Start{&program, true});
  }

  void define(const std::string& name, Behaviour behaviour) {
    const auto [entry, isNew] = Puppet::behaviours().emplace(name, std::move(behaviour));
    catalog.add(describeSupervisor<Puppet>(entry->first, ""));
  }
  void push(const std::string& name, Behaviour behaviour) {
    define(name, std::move(behaviour));
    policy.stack.push_back(&catalog.configure(name, {{"name", name}}));
  }

  // A handler that adds a word to `trace`.
  std::function<void(Puppet&, Call&)> note(const std::string& word) {
    return [this, word](Puppet&, Call&) { trace.push_back(word); };
  }

  void mkdir(FakeTracee& thread, std::string_view path = "dir") {
    backend.call(thread, Sys::mkdir, {thread.put(path), 0755});
  }
  FakeTracee& fork(int pid) {
    FakeTracee& child = backend.newThread(pid, pid);
    backend.add(stop::Fork{&child, program.pid()});
    return child;
  }
  void run() { EventLoop(backend, policy, catalog, events).run(); }
  void runMkdir(std::string_view path = "dir") {
    mkdir(program, path);
    run();
  }

  ScriptedBackend backend;
  FakeTracee& program = backend.newThread(100, 100);
  Catalog catalog{"/no/bundled/supervisors", "/"};
  Policy policy;
  RecordedEvents events;
  std::vector<std::string> trace;
};

}  // namespace chaperone
