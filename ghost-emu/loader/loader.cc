#include "ghost-emu/loader/loader.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "ghost-emu/cpu/window_file.h"
#include "ghost-emu/memory/packed.h"

namespace chaperone::ghost {
namespace {

constexpr std::uint64_t kMinStackSize = 8 << 20;
constexpr std::uint64_t kMaxStackSize = 1 << 30;
constexpr std::uint64_t kStackGuardSize = 1 << 20;
constexpr std::uint64_t kPieBase32 = 0x1000'0000;
constexpr std::uint64_t kPieBase64 = 0x1'0000'0000;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;

// flush, stbar, swap, muldiv and v9: the C library then keeps to an UltraSPARC's instructions.
constexpr std::uint64_t kCapabilities = 0x1f;

std::uint64_t mapFor(const ElfFile& file, AddressSpace& memory, const MapRequest& request) {
  const std::int64_t result = memory.map(request);
  if (result < 0) {
    file.reject(std::string("it does not fit into memory: ") +
                std::strerror(static_cast<int>(-result)));
  }
  return result;
}

void mapSegment(AddressSpace& memory, const ElfFile& file, const Segment& segment,
                std::uint64_t bias) {
  const std::uint64_t start = pageDown(bias + segment.address);
  const std::uint64_t fileEnd = bias + segment.address + segment.fileSize;
  const std::uint64_t end = pageUp(bias + segment.address + segment.memorySize);
  std::uint64_t mapped = start;
  if (segment.fileSize != 0) {
    mapFor(file, memory,
           {.address = start,
            .length = fileEnd - start,
            .protection = segment.protection,
            .flags = MAP_PRIVATE,
            .fd = file.descriptor.get(),
            .offset = pageDown(segment.offset),
            .file = canonicalPath(file.path)});
    mapped = pageUp(fileEnd);
    if (segment.memorySize > segment.fileSize && (segment.protection & PROT_WRITE) != 0 &&
        !memory.write(fileEnd, std::string(mapped - fileEnd, '\0').data(), mapped - fileEnd)) {
      file.reject("it was cut short while it was being loaded");
    }
  }
  if (end > mapped) {
    mapFor(file, memory, {mapped, end - mapped, segment.protection, kAnonymous});
  }
}

// Returns how far the image lies from its linked addresses.
std::uint64_t mapImage(AddressSpace& memory, const ElfFile& file, std::uint64_t preferred) {
  const std::uint64_t first = pageDown(file.segments.front().address);
  const std::uint64_t length =
      file.segments.back().address + file.segments.back().memorySize - first;
  const std::uint64_t start =
      mapFor(file, memory,
             {file.isRelocatable ? preferred : first, length, PROT_NONE, kAnonymous | MAP_NORESERVE,
              file.isRelocatable ? MapRequest::Place::Hint : MapRequest::Place::NoReplace});
  memory.unmap(start, length);
  for (const Segment& segment : file.segments) {
    mapSegment(memory, file, segment, start - first);
  }
  return start - first;
}

ElfFile openInterpreter(const ElfFile& program, const Sysroot& sysroot) try {
  ElfFile interpreter(sysroot.translate(program.interpreter));
  if (interpreter.is64 != program.is64) {
    interpreter.reject("it is for the other word size");
  }
  return interpreter;
} catch (const LoadError& error) {
  throw LoadError(error.code(), "'" + program.path + "' needs an interpreter from the sysroot " +
                                    sysroot.directory() +
                                    " (choose another with -L): " + error.what());
}

// Returns its top.
std::uint64_t mapStack(AddressSpace& memory, const ElfFile& program) {
  rlimit limit{};
  ::getrlimit(RLIMIT_STACK, &limit);
  const std::uint64_t size =
      pageUp(std::clamp<std::uint64_t>(limit.rlim_cur, kMinStackSize, kMaxStackSize));
  const std::uint64_t top = memory.size() - kStackGuardSize;
  const int protection = PROT_READ | PROT_WRITE | (program.wantsExecutableStack ? PROT_EXEC : 0);
  mapFor(program, memory, {top - size - kStackGuardSize, kStackGuardSize, PROT_NONE, kAnonymous});
  mapFor(program, memory, {top - size, size, protection, kAnonymous | MAP_NORESERVE});
  return top;
}

class StackBuilder {
 public:
  StackBuilder(AddressSpace& memory, std::uint64_t top)
      : memory_(&memory), top_(top - 16), table_(memory.wordSize()) {}

  std::uint64_t push(const void* bytes, std::size_t length) {
    top_ -= length;
    if (!memory_->write(top_, bytes, length)) {
      throw LoadError(E2BIG, "the arguments and the environment do not fit on the stack");
    }
    return top_;
  }

  void addNumber(std::uint64_t number) { table_.putWord(number); }

  void addStrings(std::span<const std::string> strings) {
    std::string all;
    for (const std::string& text : strings) {
      all.append(text).push_back('\0');
    }
    std::uint64_t address = push(all.data(), all.size());
    for (const std::string& text : strings) {
      addNumber(address);
      address += text.size() + 1;
    }
    addNumber(0);
  }

  // Below the table is room for the first window.
  std::uint64_t finish() {
    const std::string& table = table_.bytes();
    top_ -= (top_ - table.size()) % 16;
    return push(table.data(), table.size()) - (WindowFile::kWindowSize * memory_->wordSize()) -
           (memory_->is64() ? kStackBias64 : 0);
  }

 private:
  AddressSpace* memory_;
  std::uint64_t top_;
  Packed table_;
};

}  // namespace

std::string canonicalPath(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return ::realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
}

LoadedProgram loadProgram(AddressSpace& memory, const ElfFile& program, const Sysroot& sysroot,
                          std::span<const std::string> arguments,
                          std::span<const std::string> environment) {
  StackBuilder stack(memory, mapStack(memory, program));
  const std::uint64_t bias = mapImage(memory, program, program.is64 ? kPieBase64 : kPieBase32);
  const Segment& first = program.segments.front();
  const Segment& last = program.segments.back();
  LoadedProgram loaded{.entry = bias + program.entry,
                       .programBreak = pageUp(bias + last.address + last.memorySize)};
  std::uint64_t interpreterBias = 0;
  if (!program.interpreter.empty()) {
    const ElfFile interpreter = openInterpreter(program, sysroot);
    interpreterBias = mapImage(memory, interpreter, 0);
    loaded.entry = interpreterBias + interpreter.entry;
  }

  const std::uint64_t name = stack.push(program.path.c_str(), program.path.size() + 1);
  // Not our own AT_RANDOM, which is the source of the emulator's stack canary.
  std::array<char, 16> random{};
  ::arc4random_buf(random.data(), random.size());
  stack.addNumber(arguments.size());
  stack.addStrings(arguments);
  stack.addStrings(environment);
  const std::initializer_list<std::pair<std::uint64_t, std::uint64_t>> auxiliary{
      {AT_HWCAP, kCapabilities},
      {AT_PAGESZ, kPageSize},
      {AT_CLKTCK, ::getauxval(AT_CLKTCK)},
      {AT_PHDR, bias + first.address - first.offset + program.headersOffset},
      {AT_PHENT, program.headerSize},
      {AT_PHNUM, program.headerCount},
      {AT_BASE, interpreterBias},
      {AT_FLAGS, 0},
      {AT_ENTRY, bias + program.entry},
      {AT_UID, ::getauxval(AT_UID)},
      {AT_EUID, ::getauxval(AT_EUID)},
      {AT_GID, ::getauxval(AT_GID)},
      {AT_EGID, ::getauxval(AT_EGID)},
      {AT_SECURE, ::getauxval(AT_SECURE)},
      {AT_RANDOM, stack.push(random.data(), random.size())},
      {AT_EXECFN, name},
      {AT_NULL, 0}};
  for (const auto& [key, value] : auxiliary) {
    stack.addNumber(key);
    stack.addNumber(value);
  }
  loaded.stackPointer = stack.finish();
  return loaded;
}

}  // namespace chaperone::ghost
