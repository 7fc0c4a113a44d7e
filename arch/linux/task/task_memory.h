#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "arch/linux/task/injector.h"
#include "chaperone/address.h"

namespace chaperone {

class Task;

// As Tracee::read() and Tracee::write().
std::size_t readMemory(Task& task, Address from, std::span<char> into);
std::size_t writeMemory(Task& task, Address into, std::string_view bytes);

// Null if we may not.
std::shared_ptr<Descriptor> openProcFile(const Task& task, const char* name, int flags);

// Keeps our way into a process that is about to make itself non-dumpable: rights count at open(2).
void openMemoryFile(Task& task);

// Makes a non-dumpable process dumpable while it lives, so that we can open its files in /proc.
// Other processes of the user could open them too in that moment, so this happens once for each
// address space: in a forked child, or after the exec of an unreadable file.
class DumpableScope {
 public:
  DumpableScope(Task& task, Injector& injector);
  DumpableScope(const DumpableScope&) = delete;
  DumpableScope(DumpableScope&&) = delete;
  DumpableScope& operator=(const DumpableScope&) = delete;
  DumpableScope& operator=(DumpableScope&&) = delete;
  ~DumpableScope();

 private:
  Injector* injector_;
  bool opened_ = false;
};

}  // namespace chaperone
