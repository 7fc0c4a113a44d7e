// Replacing the program.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "ghost-emu/kernel/guest_call.h"
#include "ghost-emu/kernel/host_files.h"
#include "ghost-emu/kernel/owned_futexes.h"
#include "ghost-emu/loader/script.h"
#include "ghost-emu/loader/sparc_header.h"

namespace chaperone::ghost {
namespace {

std::vector<std::string> importStrings(const GuestCall& call, std::uint64_t address) {
  constexpr std::size_t kMaxString = 32 * kPageSize;
  constexpr std::size_t kMaxTotal = 6 << 20;
  std::vector<std::string> strings;
  for (std::size_t total = 0; address != 0; address += call.wordSize()) {
    const std::uint64_t pointer = call.read(address, call.wordSize()).takeWord();
    if (pointer == 0) {
      break;
    }
    total += strings.emplace_back(call.string(pointer, kMaxString, E2BIG)).size() + sizeof pointer;
    if (total > kMaxTotal) {
      throw CallError{E2BIG};
    }
  }
  return strings;
}

std::vector<const char*> pointersTo(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), &std::string::c_str);
  return pointers;
}

// The checks that must fail the call, rather than the emulator that would replace this one.
void requireRunnable(const GuestProcess& process, const std::string& path) try {
  if (::faccessat(AT_FDCWD, path.c_str(), X_OK, AT_EACCESS) != 0) {
    throw CallError{errno};
  }
  const ElfFile program(path);
  if (!program.interpreter.empty()) {
    const ElfFile interpreter(
        Sysroot(process.options.sysroot, program.is64).translate(program.interpreter));
  }
} catch (const LoadError& error) {
  throw CallError{error.code()};
}

// The interpreter of a script that is named by a descriptor opens it through /dev/fd.
void chooseProgram(const GuestProcess& process, Options& options, int directory,
                   const std::string& path, int flags) try {
  options.program = path;
  std::string name = path;
  if (directory != AT_FDCWD && !path.starts_with('/')) {
    const std::string rest = path.empty() && (flags & AT_EMPTY_PATH) != 0 ? "" : "/" + path;
    options.program = descriptorTarget(directory) + rest;
    name = "/dev/fd/" + std::to_string(directory) + rest;
  }
  followInterpreters(options.program, name, options.arguments, process.sysroot);
} catch (const LoadError& error) {
  throw CallError{error.code()};
}

// The host's exec, after what only we can do for it. Nothing is left of us if it succeeds, so
// robust futexes are released as soon as that is likely.
template <class... Values>
Result replaceProgram(GuestCall& call, const std::string& program, long number, Values... values) {
  const SignalInbox& inbox = call.thread->inbox;
  if (!inbox.hasDeliverable() && ::faccessat(AT_FDCWD, program.c_str(), X_OK, AT_EACCESS) == 0) {
    releaseRobustFutexes(*call.thread);
  }
  call.process->coreLimit.restore();
  const Result result = inbox.hasDeliverable() ? kNotStarted : call.host(number, values...);
  CoreLimit::suppress();
  return result;
}

// A SPARC program gets a new emulator with the same options. Any other is the host's to run.
template <bool hasDirectory>
Result execute(GuestCall& call) {
  GuestProcess& process = *call.process;
  const int directory = hasDirectory ? call.nextDescriptor() : AT_FDCWD;
  const std::string path = call.nextPath();
  Options options = process.options;
  options.arguments = importStrings(call, call.nextWord());
  std::vector<std::string> environment = importStrings(call, call.nextWord());
  const int flags = hasDirectory ? call.nextInt() : 0;

  if ((flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)) != 0) {
    return -EINVAL;
  }
  chooseProgram(process, options, directory, path, flags);
  // Also keeps a fork or a native program from getting our descriptors while they are inheritable.
  const std::scoped_lock lock(process.supervision.mutex());
  if (!isSparcFile(options.program)) {
    const std::vector<const char*> argv = pointersTo(options.arguments);
    const std::vector<const char*> envp = pointersTo(environment);
    return hasDirectory ? replaceProgram(call, options.program, SYS_execveat, directory,
                                         path.c_str(), argv.data(), envp.data(), flags)
                        : replaceProgram(call, options.program, SYS_execve, path.c_str(),
                                         argv.data(), envp.data());
  }
  requireRunnable(process, options.program);
  for (std::string& variable : environment) {
    if (variable.starts_with("LD_") || variable.starts_with(kHiddenVariablePrefix) ||
        variable.starts_with(kSysrootVariable)) {
      variable.insert(0, kHiddenVariablePrefix);
    }
  }
  std::vector<std::string> words = options.words();
  words.insert(words.begin(), process.emulator);
  const auto markOwn = [&](int descriptorFlags) {
    for (const int fd : options.ownDescriptors) {
      ::fcntl(fd, F_SETFD, descriptorFlags);
    }
  };
  markOwn(0);
  const Result result = replaceProgram(call, options.program, SYS_execve, process.emulator.c_str(),
                                       pointersTo(words).data(), pointersTo(environment).data());
  markOwn(FD_CLOEXEC);
  return result;
}

constexpr CallRow kExecCalls[] = {
    {59, execute<false>},
    {350, execute<true>},
};

}  // namespace

std::span<const CallRow> execCalls() { return kExecCalls; }

}  // namespace chaperone::ghost
