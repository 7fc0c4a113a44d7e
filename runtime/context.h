#pragma once

#include <exception>
#include <optional>
#include <string_view>

#include "chaperone/rt_ifc.h"
#include "runtime/base/last_words.h"
#include "runtime/loading/catalog.h"
#include "runtime/log/record.h"
#include "runtime/own_descriptors.h"
#include "runtime/process_table.h"

namespace chaperone {

// The name under which the monitor's own events appear.
inline constexpr std::string_view kMonitorName = "monitor";

// What lasts as long as the monitor.
struct Services {
  Catalog* catalog;
  RecordSink* log;
  ProcessTable* processes;
  bool confining;
  OwnDescriptors* descriptors = nullptr;  // null inside the emulator
  mutable Clock::time_point lastEventTime;
};

// Where and for whom one hook runs: the other side of RtIfc.
class Context {
 public:
  // `tracee` is null once the tree has ended, `layer` for the monitor's own doings, and `call`
  // outside a call.
  Context(const Services& services, Process& process, Tracee* tracee, LayerPtr layer = nullptr,
          PendingCall* call = nullptr)
      : services_(&services),
        process_(&process),
        tracee_(tracee),
        layer_(std::move(layer)),
        call_(call) {}

  // Runs supervisor code. Whatever it throws, the program does not go on unchecked.
  template <class Hook>
  void run(Hook hook) {
    Supervisor& object = *layer_->object;
    const RunningSupervisor running(layer_->blueprint->name());
    object.context_ = this;
    try {
      hook(object);
    } catch (const ArgumentError& error) {
      handle(error);
    } catch (const std::exception& error) {
      fail(error.what());
    } catch (...) {
      fail("an exception of unknown type");
    }
    object.context_ = nullptr;
  }

  // For hooks too frequent for run(): the caller runs them on the object itself, until the next
  // run(), and passes what they throw to fail().
  [[nodiscard]] Supervisor& bind() {
    layer_->object->context_ = this;
    return *layer_->object;
  }

  void abort(int error, std::string_view message, Where where);
  void fake(std::int64_t value, std::string_view message, Where where);
  void delay(std::int64_t microseconds);
  void defer();
  void watchDescriptor(int fd);
  void sendSignal(int signal);
  void kill(int signal, std::string_view message, Where where);
  void killTree(std::string_view message, Where where);

  // For what its supervisor needs. Says so if it is too late to hide the vDSO.
  void prepareProcess();

  void switchTo(std::string_view supervisor, const Settings& settings);
  void setTimer(std::int64_t milliseconds);
  void report(const Event& event, std::optional<std::int64_t> answer = {});

  // Fails the call that is about to run, with an event unless the kernel would have said the same.
  void refuse(const ArgumentError& error);

  // Kills the process, because a supervisor broke down.
  void fail(std::string_view cause);

  [[nodiscard]] Process& process() const { return *process_; }
  [[nodiscard]] ProcessTable& processes() const { return *services_->processes; }
  [[nodiscard]] OwnDescriptors& ownDescriptors() const;
  [[nodiscard]] int tid() const { return tracee_ != nullptr ? tracee_->tid() : process_->pid; }
  [[nodiscard]] Tracee& tracee() const;
  [[nodiscard]] PendingCall& call() const;
  [[nodiscard]] bool isDecided() const { return call_ != nullptr && call_->answer.has_value(); }
  [[nodiscard]] bool mayAct() const {
    return !layer_ || layer_->blueprint->role() != Role::Observe;
  }
  void requireRightToAct(std::string_view action) const;

 private:
  [[nodiscard]] bool isBeforeCall() const {
    return call_ != nullptr && !call_->isUnderWay && !call_->state.hasResult();
  }
  [[nodiscard]] bool isAtEntry() const { return isBeforeCall() && !call_->isArriving; }
  [[nodiscard]] bool decide(std::string_view action, std::int64_t answer);
  void killWith(int signal, const Event& event);
  void handle(const ArgumentError& error);

  const Services* services_;
  Process* process_;
  Tracee* tracee_;
  LayerPtr layer_;
  PendingCall* call_;
};

// A new object for a process, copied from `original`.
LayerPtr makeLayer(const Blueprint& blueprint, const Supervisor& original);

}  // namespace chaperone
