#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "chaperone/address.h"
#include "chaperone/api.h"
#include "chaperone/call_table.h"
#include "chaperone/errors.h"
#include "chaperone/file_facts.h"
#include "chaperone/socket_address.h"

// The argument classes. Each is a small handle that is valid while a handler runs.
//
// get()      reads the value on first use and keeps it until the call ends. It throws
//            ArgumentError if the value cannot be read. An output has no value before the exit.
// set()      at entry replaces an input; the new value may be longer, and the program's memory
//            and registers look untouched afterwards. At exit it overwrites an output.
// lockVal()  at entry makes the kernel use the very value that get() returns, whatever the
//            program's other threads and children do. It does nothing to an output.

namespace chaperone {

class CallState;
struct ArgumentAccess;

class CHAPERONE_API Argument {
 public:
  Argument(CallState& call, std::size_t index) : call_(&call), index_(index) {}

  [[nodiscard]] const ArgInfo& info() const;

 protected:
  [[nodiscard]] CallState& state() const { return *call_; }
  [[nodiscard]] std::size_t index() const { return index_; }

 private:
  friend struct ArgumentAccess;

  CallState* call_;
  std::size_t index_;
};

// An integer argument, or a result; a failed call's result is -errno.
class CHAPERONE_API Integer : public Argument {
 public:
  static constexpr ArgKind kKind = ArgKind::Integer;
  using Argument::Argument;

  [[nodiscard]] std::int64_t get() const;
  void set(std::int64_t value);

  // A register cannot change under us. For a descriptor this also keeps it open on the same file.
  void lockVal();

  // The absolute path behind a descriptor, a name such as "pipe:[42]", or "" if it is not open.
  [[nodiscard]] std::string path() const;
};

class CHAPERONE_API Pointer : public Argument {
 public:
  using Argument::Argument;

  [[nodiscard]] Address address() const;  // as the program passed it
  [[nodiscard]] bool isNull() const { return address() == Address{}; }
};

// A NUL-terminated string. Where the call allows null, that reads as "".
class CHAPERONE_API CharPtr : public Pointer {
 public:
  static constexpr ArgKind kKind = ArgKind::CharPtr;
  using Pointer::Pointer;

  [[nodiscard]] const std::string& get() const;
  void set(std::string_view value);
  void lockVal();
};

struct Walk;

// A file name. get() is what the program passed. lockVal() also keeps the name's meaning: no task
// in the tree can rename, link or change directory until the kernel has looked it up.
class CHAPERONE_API Path : public CharPtr {
 public:
  static constexpr ArgKind kKind = ArgKind::Path;
  using CharPtr::CharPtr;

  // As lockVal(), for a call that creates nothing, and not even a process outside the tree can lead
  // it to another file. If there is none, it fails with ENOENT. This costs several stops.
  void lockFile();

  // Absolute and free of links; the last component is followed exactly when the call follows it.
  // A part that does not exist is kept as written.
  [[nodiscard]] const std::string& resolved() const;
  [[nodiscard]] const FileFacts& facts() const;

  // The same with the last component unfollowed.
  [[nodiscard]] const std::string& entry() const;
  [[nodiscard]] const FileFacts& entryFacts() const;

  // Whether the name leads through the open files, working directory or root of a process outside
  // the tree. That process may have other mounts, and the file another name here than resolved().
  [[nodiscard]] bool passesOutsider() const;

  // Looks the name up anew, entry by entry; include chaperone/walk.h.
  [[nodiscard]] Walk walk() const;

  // Absolute, but links may remain. Cheap: for records, not for verdicts.
  [[nodiscard]] const std::string& absolute() const;
};

// Bytes. set() also corrects the length argument, or the result that counts them.
class CHAPERONE_API Buffer : public Pointer {
 public:
  static constexpr ArgKind kKind = ArgKind::Buffer;
  static constexpr std::size_t kAll = ~std::size_t{0};
  using Pointer::Pointer;

  // Of an output: what the kernel filled in. 0 where the table knows no length, as for ioctl.
  [[nodiscard]] std::size_t size() const;

  // At most `limit` bytes. Where the table knows no length, exactly `limit`.
  [[nodiscard]] std::string_view get(std::size_t limit = kAll) const;
  void set(std::string_view bytes);

  // Where the table knows no length, `size` must cover all that the kernel will read.
  void lockVal(std::size_t size = kAll);
};

// The buffers of readv(2) and its kin, seen as one run of bytes.
class CHAPERONE_API IoVector : public Pointer {
 public:
  static constexpr ArgKind kKind = ArgKind::IoVector;
  using Pointer::Pointer;

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::size_t capacity() const;  // of all the buffers, filled or not
  [[nodiscard]] std::string_view get(std::size_t limit = Buffer::kAll) const;
  void set(std::string_view bytes);
  void lockVal();

  // At entry: the kernel gets only the first `size` bytes of the buffers, to send or to fill.
  void shorten(std::size_t size);
};

// A socket address; empty when the call names none.
class CHAPERONE_API SockAddr : public Pointer {
 public:
  static constexpr ArgKind kKind = ArgKind::SockAddr;
  using Pointer::Pointer;

  [[nodiscard]] SocketAddress get() const;
  void set(const SocketAddress& value);
  void lockVal();
  void lockFile();  // as for a Path

  // As Path::resolved() for a named Unix socket, else "".
  [[nodiscard]] const std::string& path() const;
  [[nodiscard]] const FileFacts& facts() const;
  [[nodiscard]] bool passesOutsider() const;
};

// The level and type of a control message; see cmsg(3).
struct ControlKind {
  int level = 0;
  int type = 0;

  bool operator==(const ControlKind&) const = default;
};

// The `struct msghdr` of sendmsg(2) and recvmsg(2), or the first one of sendmmsg(2) and
// recvmmsg(2). Once any part is locked or set, sendmmsg sends that message alone and returns 1.
class CHAPERONE_API Message : public Pointer {
 public:
  static constexpr ArgKind kKind = ArgKind::Message;
  using Pointer::Pointer;

  [[nodiscard]] SockAddr peer() const { return {state(), index()}; }
  [[nodiscard]] IoVector data() const { return {state(), index()}; }
  [[nodiscard]] std::string_view control() const;  // in the layout of the caller's ABI
  [[nodiscard]] std::vector<ControlKind> controlKinds() const;
  void lockControl();
  void lockVal();  // all three
};

// The argv or envp of execve(2).
class CHAPERONE_API StringArray : public Pointer {
 public:
  static constexpr ArgKind kKind = ArgKind::StringArray;
  using Pointer::Pointer;

  [[nodiscard]] const std::vector<std::string>& get() const;
  void set(std::vector<std::string> values);
  void lockVal();
};

// A Struct<T> whose T is known only by info().structName.
class CHAPERONE_API AnyStruct : public Pointer {
 public:
  static constexpr ArgKind kKind = ArgKind::Struct;
  using Pointer::Pointer;

  void lockVal();
  void copyTo(void* value, std::size_t size) const;
  void copyFrom(const void* value, std::size_t size);
};

// A structure in this machine's layout, converted from and to that of a 32-bit program. Where the
// call allows null, that reads as all zeros. Include the header that defines T.
template <class T>
class Struct : public AnyStruct {
 public:
  using AnyStruct::AnyStruct;

  [[nodiscard]] T get() const {
    static_assert(std::is_trivially_copyable_v<T>);
    T value{};
    copyTo(&value, sizeof value);
    return value;
  }
  void set(const T& value) { copyFrom(&value, sizeof value); }
};

}  // namespace chaperone
