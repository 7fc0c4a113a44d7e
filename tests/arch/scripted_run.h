#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <map>
#include <set>
#include <vector>

#include "arch/linux/abi/instruction_set.h"
#include "arch/linux/ptrace_backend.h"
#include "tests/arch/host/scripted_kernel.h"

namespace chaperone {

// The real backend over a ScriptedKernel, with a few lines in the place of the runtime.
class ScriptedRun {
 public:
  static constexpr int kCommand = ScriptedKernel::kFirstPid;

  // The command's exec comes first.
  ScriptedRun(Script script, unsigned seed) : kernel(withExec(std::move(script)), seed) {}

  void subscribe(std::initializer_list<Sys> calls) {
    for (const Sys call : calls) {
      demands.stops.add(call);
    }
  }

  // Fails the test unless every process is reported to end once, and none is left.
  void toTheEnd() {
    demands.stops.add(Sys::execve);
    PtraceBackend backend(kernel, demands, true);
    kernel.install(backend.adopt(kCommand));
    for (Stop stop = backend.wait({}); !std::holds_alternative<stop::Finished>(stop);
         stop = backend.wait({})) {
      std::visit([&](const auto& kind) { handle(kind); }, stop);
      backend.resume();
    }
    if (hasQuit) {
      return;
    }
    EXPECT_TRUE(alive.empty()) << "a process has ended unreported";
    for (const auto& [tid, thread] : kernel.threads()) {
      // A child whose parent died in the fork may not have shown itself yet. It has run no
      // instruction, and PTRACE_O_EXITKILL takes it.
      const bool isUnborn = thread.results.empty() && !thread.isStopTaken && thread.options.isOwner;
      EXPECT_TRUE(thread.place == ScriptedKernel::Thread::Place::Reaped || isUnborn)
          << "task " << tid - kCommand << " is left";
    }
  }

  // What the Nth task has seen, after the exec or the fork that began it.
  [[nodiscard]] std::vector<std::int64_t> resultsOf(int task) const {
    const std::vector<std::int64_t>& all = kernel.threads().at(kCommand + task).results;
    return {all.begin() + (all.empty() ? 0 : 1), all.end()};
  }

  ScriptedKernel kernel;
  Demands demands;
  std::function<void(Tracee&, const RawCall&)> onEntry = [](Tracee&, const RawCall&) {};
  std::function<void(Tracee&, std::int64_t)> onExit = [](Tracee&, std::int64_t) {};
  std::set<int> alive;  // the processes that have been reported
  bool hasQuit = false;

 private:
  static Script withExec(Script script) {
    script.insert(script.begin(), {Sys::execve});
    return script;
  }

  void handle(const stop::Start& start) { alive.insert(start.tracee->pid()); }
  void handle(const stop::Fork& fork) { EXPECT_TRUE(alive.insert(fork.child->pid()).second); }
  void handle(const stop::End& end) { EXPECT_EQ(alive.erase(end.tracee->pid()), 1U); }
  void handle(const stop::CallExit& exit) { onExit(*exit.tracee, exit.result); }
  void handle(const stop::CallEntry& entry) {
    EXPECT_TRUE(alive.contains(entry.tracee->pid())) << "a call of an unknown process";
    if (entry.call->id != Sys::execve) {
      onEntry(*entry.tracee, *entry.call);
    }
  }
  void handle(const stop::Notice& notice) {
    hasQuit = notice.message.find("got SIGTERM") != std::string::npos;
    EXPECT_TRUE(hasQuit || notice.action != Action::Kill) << notice.message;
  }
  void handle(const auto& /*other*/) {}
};

class ScriptedRunTest : public testing::Test {
 protected:
  // Sets up a run, takes it to its end, and checks it. `victim` is the task that will be killed.
  using Scenario = std::function<void(ScriptedRun& run, std::optional<int> victim)>;

  static constexpr unsigned kSeeds = 4;

  void SetUp() override {
    if (instructionSet().forgetsCalls) {
      GTEST_SKIP() << "the scripted kernel restarts calls as x86-64 does";
    }
  }

  // Once undisturbed, and then once for each step of that run and each of the victims.
  static void withAKillAtEveryStep(const Script& script, std::initializer_list<int> victims,
                                   const Scenario& scenario) {
    for (unsigned seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
      SCOPED_TRACE(testing::Message() << "seed " << seed);
      ScriptedRun calm(script, seed);
      scenario(calm, std::nullopt);
      for (const int victim : victims) {
        for (unsigned step = 1; step <= calm.kernel.steps() && !HasFailure(); ++step) {
          SCOPED_TRACE(testing::Message() << "task " << victim << " is killed at step " << step);
          ScriptedRun run(script, seed);
          run.kernel.atStep(step, [&] { run.kernel.kill(ScriptedRun::kCommand + victim); });
          EXPECT_NO_THROW(scenario(run, victim));
        }
      }
    }
  }
};

}  // namespace chaperone
