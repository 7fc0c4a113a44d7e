#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "chaperone/api.h"
#include "chaperone/constants.h"
#include "chaperone/generated/sys.h"

// The shape of the system-call table. Its rows are generated from runtime/table/calls.tbl.

namespace chaperone {

inline constexpr std::size_t kMaxArgs = 6;
inline constexpr std::int8_t kNoArg = -1;
inline constexpr std::int8_t kNoFamily = -1;

// The class that a handler receives.
enum class ArgKind : std::uint8_t {
  Integer,
  CharPtr,
  Path,
  Buffer,
  SockAddr,
  StringArray,
  Struct,
  IoVector,
  Message,
};

// The kernel's C type, which decides how a register is cut and extended to 64 bits. Pointers are
// ULong.
enum class IntType : std::uint8_t { UShort, Int, UInt, Long, ULong, Int64, UInt64 };

enum class IntMeaning : std::uint8_t {
  Number,
  Descriptor,
  DirDescriptor,  // may be AT_FDCWD
  Address,
  Mode,
  Constant,  // see ArgInfo::constants
};

enum class Direction : std::uint8_t { In, Out, InOut };

// Where the length of a Buffer, SockAddr, Struct, IoVector or Message comes from.
enum class Length : std::uint8_t {
  Unknown,   // an opaque Buffer, such as ioctl's argument
  Fixed,     // `size` bytes; a single Message
  Argument,  // the value of `lengthArg`, times `size`
  Pointer,   // the 32-bit integer that `lengthArg` points to
};

// Whether the call follows a symbolic link in the last component of a path.
enum class Follow : std::uint8_t {
  Always,
  Never,
  UnlessFlag,  // unless `flagsArg` has a bit of `followMask`
  IfFlag,      // only if it has
  OpenFlags,   // the rule of open(2), on `flagsArg`
  OpenHow,     // the rule of openat2(2), on the structure at `flagsArg`
};

// Whether an empty path names the directory descriptor itself.
enum class EmptyPath : std::uint8_t { Never, Always, IfFlag };

struct ArgInfo {
  std::string_view name;
  ArgKind kind = ArgKind::Integer;
  IntType type = IntType::ULong;
  IntMeaning meaning = IntMeaning::Number;
  const ConstantSet* constants = nullptr;

  Direction direction = Direction::In;
  bool nullable = false;  // null means "none" to the kernel; a null Path names its descriptor
  Length length = Length::Unknown;
  std::int8_t lengthArg = kNoArg;
  std::uint32_t size = 1;  // of a Struct: its native size, and `lengthArg` counts bytes
  // The result counts the elements that the kernel filled in, or an IoVector's or Message's bytes.
  // It can exceed the length, as with getxattr(2) of size 0 or recv(2) with MSG_TRUNC.
  bool sizedByResult = false;
  std::string_view structName;  // the T of Struct<T> without `struct`, such as "stat"

  std::int8_t dirArg = kNoArg;
  std::int8_t flagsArg = kNoArg;
  Follow follow = Follow::Always;  // also for the Unix path of a SockAddr
  std::uint32_t followMask = 0;
  EmptyPath emptyPath = EmptyPath::Never;
  std::uint32_t emptyMask = 0;

  // The call acts on the directory entry, as unlink(2) does: not even a trailing slash makes it
  // follow a link. Implies Follow::Never.
  bool namesEntry = false;

  // Of a probe's integer: the bits that cause no error and ask for nothing unusual.
  std::uint32_t plainMask = 0;
};

enum class ResultKind : std::uint8_t { Number, Descriptor, Address, Never };

// NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): any set of the bits is a value
constexpr Effect operator|(Effect first, Effect second) {
  return Effect{static_cast<std::uint64_t>(first) | static_cast<std::uint64_t>(second)};
}
constexpr Effect operator&(Effect first, Effect second) {
  return Effect{static_cast<std::uint64_t>(first) & static_cast<std::uint64_t>(second)};
}
constexpr Effect operator~(Effect effects) { return Effect{~static_cast<std::uint64_t>(effects)}; }
// NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange)

struct CallInfo {
  Sys id;
  std::string_view name;
  std::span<const ArgInfo> args;
  std::uint32_t classes;  // bit N stands for callClasses()[N]
  ResultKind result;
  std::int8_t targetArg = kNoArg;  // the process id or pidfd that the call acts on
  std::int8_t family = kNoFamily;  // an index into callFamilies()
  bool doesPartOfJob = false;      // of that family, as creat(2) does of open(2)
  Effect effects = Effect::None;

  [[nodiscard]] constexpr bool has(Effect anyOf) const { return (effects & anyOf) != Effect::None; }
};

// Calls that do the same job.
struct CallFamily {
  std::string_view name;
  std::string_view event;  // the standard event that covers them, or empty
};

struct CallClass {
  std::string_view name;
  std::string_view summary;
};

// Indexed by Sys. Sys::unknown stands for every number that the table lacks.
CHAPERONE_API std::span<const CallInfo> callTable();
CHAPERONE_API std::span<const CallClass> callClasses();
CHAPERONE_API std::span<const CallFamily> callFamilies();

inline const CallInfo& callInfo(Sys id) { return callTable()[static_cast<std::size_t>(id)]; }

// Also takes the name that another ABI has for the call, such as "stat64".
CHAPERONE_API std::optional<Sys> findCall(std::string_view name);

}  // namespace chaperone
