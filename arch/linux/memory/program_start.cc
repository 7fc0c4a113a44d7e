#include "arch/linux/memory/program_start.h"

#include <elf.h>

#include "arch/linux/host/memory_ranges.h"
#include "arch/linux/task/task.h"
#include "runtime/backend/program_memory.h"

namespace chaperone {
namespace {

constexpr std::uint64_t kStackAlignment = 16;

struct Vectors {
  Registers registers;
  std::size_t wordSize = 0;
  std::string bytes;  // from the stack pointer on
  std::size_t environment = 0;
  std::size_t environmentEnd = 0;  // the offset of its null pointer
  bool isSecure = false;
  std::optional<std::size_t> vdsoEntry;
};

std::optional<Vectors> readVectors(Task& task) {
  const std::optional<Registers> registers =
      task.is<phase::AtProgramStart>() ? task.registers() : std::nullopt;
  if (!registers) {
    return std::nullopt;
  }
  Vectors vectors{.registers = *registers, .wordSize = registers->view().wordSize};
  const std::size_t size = vectors.wordSize;
  const auto wordAt = [&](std::size_t offset) {
    while (vectors.bytes.size() < offset + size) {
      const std::uint64_t next = toNumber(registers->stackPointer()) + vectors.bytes.size();
      vectors.bytes += readBytes(task.tracee(), Address{next}, pageCeiling(next + 1) - next);
    }
    return loadInteger(vectors.bytes, offset, size);
  };
  vectors.environment = (wordAt(0) + 2) * size;
  std::size_t at = vectors.environment;
  while (wordAt(at) != 0) {
    at += size;
  }
  vectors.environmentEnd = at;
  for (at += size; wordAt(at) != AT_NULL; at += 2 * size) {
    vectors.isSecure |= wordAt(at) == AT_SECURE && wordAt(at + size) != 0;
    if (wordAt(at) == AT_SYSINFO_EHDR) {
      vectors.vdsoEntry = at;
    }
  }
  vectors.bytes.resize(at + (2 * size));
  return vectors;
}

}  // namespace

std::optional<ProgramStart> readProgramStart(Task& task) {
  const std::optional<Vectors> vectors = readVectors(task);
  if (!vectors) {
    return std::nullopt;
  }
  const auto wordSize = static_cast<std::uint32_t>(vectors->wordSize);
  const Address start = vectors->registers.stackPointer();
  return ProgramStart{wordSize, vectors->isSecure,
                      readStringArray(task.tracee(), start + vectors->environment, wordSize),
                      readStringArray(task.tracee(), start + wordSize, wordSize)};
}

// The vectors move down, and the new strings take their place. The old strings must stay, since
// /proc/PID/cmdline and environ show them.
std::optional<std::uint64_t> extendEnvironment(Task& task, std::span<const std::string> entries) {
  std::optional<Vectors> vectors = readVectors(task);
  if (!vectors) {
    return std::nullopt;
  }
  const std::size_t size = vectors->wordSize;
  const std::uint64_t oldPointer = toNumber(vectors->registers.stackPointer());
  std::string strings;
  for (const std::string& entry : entries) {
    strings.append(entry).push_back('\0');
  }
  const std::uint64_t newPointer =
      (oldPointer - strings.size() - (entries.size() * size)) & ~(kStackAlignment - 1);

  std::string& image = vectors->bytes;
  image.insert(vectors->environmentEnd, entries.size() * size, '\0');
  const std::uint64_t first = newPointer + image.size();
  std::uint64_t next = first;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    storeInteger(image, vectors->environmentEnd + (i * size), size, next);
    next += entries[i].size() + 1;
  }
  image += strings;
  // The lowest page comes first, so a stack without room is left as it was.
  if (task.tracee().write(Address{newPointer}, image) != image.size()) {
    return std::nullopt;
  }
  vectors->registers.setStackPointer(Address{newPointer});
  task.setRegisters(vectors->registers);
  task.state().history.stackEntry = newPointer;
  return first;
}

bool hideVdso(Task& task) try {
  const std::optional<Vectors> vectors = readVectors(task);
  if (vectors && vectors->vdsoEntry) {
    std::string entry(2 * vectors->wordSize, '\0');
    storeInteger(entry, 0, vectors->wordSize, AT_IGNORE);
    writeBytes(task.tracee(), vectors->registers.stackPointer() + *vectors->vdsoEntry, entry);
  }
  return vectors || (task.is<phase::AtProgramStart>() && !task.registers());  // it has been killed
} catch (const ArgumentError& error) {
  return error.blame() == ArgumentError::Blame::Program;
}

}  // namespace chaperone
