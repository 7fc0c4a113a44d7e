#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "chaperone/api.h"
#include "chaperone/file_facts.h"
#include "chaperone/socket_address.h"
#include "chaperone/walk.h"

namespace chaperone {
class RtIfc;
}

namespace chaperone::spec {

using Int = std::int64_t;

struct Source;

// A spec's Integer, Path, SockAddr or other argument: of the current call, or kept by a sequence
// from an earlier one. It is valid while a rule runs. Reading it locks it, if a verdict may depend
// on the call's rules.
class CHAPERONE_API Arg {
 public:
  Arg() = default;
  explicit Arg(const Source& source) : source_(&source) {}

  // For a helper that acts on the call itself.
  [[nodiscard]] RtIfc& supervisor() const;

  [[nodiscard]] Int number() const;
  [[nodiscard]] std::string text() const;  // of a Path: its resolved name
  [[nodiscard]] Int size() const;
  [[nodiscard]] bool isNull() const;
  void setNumber(Int number) const;
  void setText(const std::string& text) const;

  // Path.
  [[nodiscard]] std::string raw() const;
  [[nodiscard]] Arg entry() const;
  [[nodiscard]] FileFacts facts() const;
  [[nodiscard]] Arg parent() const;

  // A Path that has been walked, or a step of one. Any other Path is walked first.
  [[nodiscard]] Arg walk() const;
  [[nodiscard]] std::vector<Arg> steps() const;
  [[nodiscard]] const Walk& lookup() const;
  [[nodiscard]] const WalkStep& step() const;
  [[nodiscard]] Arg destination() const;

  // The first bytes behind a pointer whose length the call table does not know.
  [[nodiscard]] std::string bytes(Int size) const;

  // StringArray.
  [[nodiscard]] std::vector<std::string> strings() const;
  [[nodiscard]] std::string element(Int index) const;
  void setElement(Int index, const std::string& text) const;
  void addElement(const std::string& text) const;
  void removeElement(Int index) const;

  // SockAddr and Message.
  [[nodiscard]] SocketAddress socketAddress() const;
  [[nodiscard]] std::string host() const;
  [[nodiscard]] Arg socketPath() const;
  [[nodiscard]] Arg peer() const;
  [[nodiscard]] Arg data() const;

  // A descriptor.
  [[nodiscard]] Arg descriptorPath() const;
  [[nodiscard]] Arg localAddress() const;

  // The file to which the target of symlink(2) will lead.
  [[nodiscard]] Arg linkTarget() const;

  // An integer or a string inside a Struct.
  [[nodiscard]] Arg field(std::size_t offset, std::size_t size, bool isSigned) const;
  [[nodiscard]] Arg textField(std::size_t offset, std::size_t size) const;

  [[nodiscard]] const Source* source() const { return source_; }

 private:
  const Source* source_ = nullptr;
};

// Each throws Error if there is no such file.
CHAPERONE_API Int ownerOf(const Arg& path);
CHAPERONE_API Int groupOf(const Arg& path);

// S_IFREG, S_IFDIR and so on; 0 if there is no such file.
CHAPERONE_API Int fileType(const Arg& path);

// Equal for two names of one file; "" if there is no such file.
CHAPERONE_API std::string fileIdentity(const Arg& path);

// Whether `user`, who is in `group` besides those on record, can reach the file and has `rights`,
// as for access(2), by modes and access control lists.
CHAPERONE_API bool allows(const Arg& path, Int user, Int group, Int rights);

// Whether anyone but `user` and root can change what a directory holds.
CHAPERONE_API bool isShared(const Arg& directory, Int user);

// The variables of a pattern, by slot.
inline constexpr std::size_t kMaxSlots = 32;
using Row = std::array<Arg, kMaxSlots>;

// The ways in which a pattern matches the current call.
class CHAPERONE_API Rows {
 public:
  struct Binding {
    std::size_t slot;
    Arg value;
  };

  Rows();
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows();

  void add(std::initializer_list<Binding> bindings);

  [[nodiscard]] const Row* begin() const { return rows_.data(); }
  [[nodiscard]] const Row* end() const { return rows_.data() + rows_.size(); }
  [[nodiscard]] bool empty() const { return rows_.empty(); }

 private:
  std::vector<Row> rows_;
};

}  // namespace chaperone::spec
