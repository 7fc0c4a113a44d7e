// StackGhost, after M. Frantzen and M. Shuey, "StackGhost: Hardware Facilitated Stack Protection".
// A spill seals the frame's link and a fill checks it. docs/stackghost.md has the reasons.

#include <sys/random.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <vector>

#include "chaperone/plugin.h"
#include "open_frames.h"
#include "speck.h"

namespace chaperone::stackghost {
namespace {

// Instructions are aligned, so these bits of a true return address are clear.
constexpr std::uint64_t kLowBits = 3;

// 13 bits, sign-extended, as an instruction's immediate operand is.
constexpr auto kKernelCookie = static_cast<std::uint64_t>(-0x9d5);

constexpr std::size_t kMaxBacktrace = 32;

template <class T>
T randomValue() {
  T value{};
  if (::getrandom(&value, sizeof value, 0) != sizeof value) {
    throw Error("the kernel gave no random numbers for the keys");
  }
  return value;
}

std::string hex(std::uint64_t value) {
  std::array<char, 16> digits{};
  return "0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr);
}

Value linkValue(const Link& link) {
  return {.kind = Value::Kind::Object,
          .fields = {{"return", symbolValue(hex(link.returnAddress))},
                     {"fp", symbolValue(hex(link.framePointer))}}};
}

class StackGhost final : public Supervisor {
 public:
  static constexpr std::array<Parameter, 2> kParameters{{
      {"mode", "table", "none, kernel-xor, process-xor, encrypt or table"},
      {"usage", "false", "at exit, report the most entries that the private tables held"},
  }};

  void configure(Setup& setup) override {
    const std::string& name =
        setup.choice("mode", {"none", "kernel-xor", "process-xor", "encrypt", "table"});
    mode_ = name == "table"
                ? Mode::Table
                : (name == "encrypt" ? Mode::Encrypt : (name == "none" ? Mode::None : Mode::Xor));
    hasOwnCookie_ = name == "process-xor";
    reportsUsage_ = setup.flag("usage");
  }

  void onExec() override {
    cookie_ = kKernelCookie;
    if (hasOwnCookie_) {
      cookie_ =
          (randomValue<std::uint64_t>() & ~kLowBits) | (1 + (randomValue<std::uint32_t>() % 3));
    }
    tokenState_ = randomValue<std::uint64_t>();
    cipher32_ = Speck<std::uint32_t>(randomValue<Speck<std::uint32_t>::Key>());
    cipher64_ = Speck<std::uint64_t>(randomValue<Speck<std::uint64_t>::Key>());
  }

  void onWindowSpill(WindowFrame& frame) override {
    if (mode_ == Mode::Xor) {
      frame.setReturnAddress(frame.returnAddress() ^ cookie_);
    } else if (mode_ == Mode::Table) {
      seal(frame);
    } else if (mode_ == Mode::Encrypt) {
      encrypt(frame);
    }
  }

  void onWindowFill(WindowFrame& frame) override {
    if (frame.origin() != WindowFrame::Origin::Spill) [[unlikely]] {
      checkOpen(frame);
    } else if (mode_ == Mode::Xor) {
      const std::uint64_t returnAddress = frame.returnAddress() ^ cookie_;
      if ((returnAddress & kLowBits) != 0) [[unlikely]] {
        stopSealed(frame);
      } else {
        frame.setReturnAddress(returnAddress & wordMask(frame));
      }
    } else if (mode_ == Mode::Table) {
      unseal(frame);
    } else if (mode_ == Mode::Encrypt) {
      decrypt(frame);
    }
  }

  void onWindowFlush(WindowFrame& frame) override {
    if (mode_ != Mode::None) {
      open_.record(frame);
    }
  }

  void onProcessEnd(const ProcessEnd& /*end*/) override {
    std::size_t sealed = 0;
    for (const std::vector<Sealed>& table : tables_) {
      sealed += table.size();
    }
    if (reportsUsage_) {
      report(
          {.message = fillIn("room for {} sealed frames, at most {} open ones",
                             {toText(sealed), toText(open_.peak())}),
           .details = {{"sealed", unsignedValue(sealed)}, {"open", unsignedValue(open_.peak())}}});
    }
  }

 private:
  enum class Mode : std::uint8_t { Xor, Table, Encrypt, None };

  struct Sealed {
    Link link;
    std::uint64_t token = 0;
  };

  // Spills and fills nest, so a thread's table is a stack, and what lies above depth() is free.
  void seal(WindowFrame& frame) {
    if (frame.thread() >= tables_.size() || frame.depth() >= tables_[frame.thread()].size())
        [[unlikely]] {
      growAndSeal(frame);
      return;
    }
    // Knowing a token gains nothing, since the address that is used comes from the table.
    tokenState_ = (tokenState_ * 6364136223846793005U) + 1442695040888963407U;
    Sealed& entry = tables_[frame.thread()][frame.depth()];
    entry.link.framePointer = frame.framePointer();
    entry.token = (tokenState_ >> 32U) | 1U;
    entry.link.returnAddress = frame.returnAddress();
    frame.setReturnAddress(entry.token);
  }

  [[gnu::noinline]] void growAndSeal(WindowFrame& frame) {
    tables_.resize(std::max(tables_.size(), frame.thread() + 1));
    tables_[frame.thread()].resize((2 * frame.depth()) + 1);
    seal(frame);
  }

  void unseal(WindowFrame& frame) {
    const Sealed& entry = tables_[frame.thread()][frame.depth()];
    if (frame.returnAddress() != entry.token || frame.framePointer() != entry.link.framePointer)
        [[unlikely]] {
      stopSealed(frame);
    } else {
      frame.setReturnAddress(entry.link.returnAddress);
    }
  }

  // The frame's address goes into the block, so that a block is good in one place only.
  template <class Word>
  static Link encrypted(const Speck<Word>& cipher, const Link& link, Address at) {
    const auto block = cipher.encrypt({static_cast<Word>(link.framePointer),
                                       static_cast<Word>(link.returnAddress ^ (toNumber(at) * 4))});
    return {block.x, block.y};
  }

  template <class Word>
  static std::optional<Link> decrypted(const Speck<Word>& cipher, const Link& link, Address at,
                                       std::uint64_t bias) {
    const auto block = cipher.decrypt(
        {static_cast<Word>(link.framePointer), static_cast<Word>(link.returnAddress)});
    const Link plain{block.x, static_cast<Word>(block.y ^ (toNumber(at) * 4))};
    // A changed block decrypts to noise, which rarely looks like two aligned addresses.
    const bool isPlausible = (plain.returnAddress & kLowBits) == 0 &&
                             plain.returnAddress >> 44U == 0 && plain.framePointer >> 44U == 0 &&
                             (plain.framePointer == 0 || (plain.framePointer + bias) % 8 == 0);
    return isPlausible ? std::optional(plain) : std::nullopt;
  }

  [[gnu::noinline]] void encrypt(WindowFrame& frame) const {
    setLink(frame, frame.wordSize() == 8 ? encrypted(cipher64_, linkOf(frame), frame.address())
                                         : encrypted(cipher32_, linkOf(frame), frame.address()));
  }

  [[gnu::noinline]] void decrypt(WindowFrame& frame) {
    if (const std::optional<Link> link = opened(frame, linkOf(frame), frame.address())) {
      setLink(frame, *link);
    } else {
      stopSealed(frame);
    }
  }

  // The true link of a frame that a cookie or the cipher has sealed, unless it is damaged.
  [[nodiscard]] std::optional<Link> opened(const WindowFrame& frame, Link link, Address at) const {
    if (mode_ == Mode::Encrypt) {
      return frame.wordSize() == 8 ? decrypted(cipher64_, link, at, frame.stackBias())
                                   : decrypted(cipher32_, link, at, 0);
    }
    link.returnAddress = (link.returnAddress ^ cookie_) & wordMask(frame);
    return (link.returnAddress & kLowBits) == 0 ? std::optional(link) : std::nullopt;
  }

  [[gnu::noinline]] void checkOpen(WindowFrame& frame) {
    if (mode_ == Mode::None) {
      return;
    }
    if (const std::optional<Violation> violation = open_.check(*this, frame)) {
      stop(frame, *violation);
    }
  }

  [[gnu::noinline, gnu::cold]] void stopSealed(const WindowFrame& frame) {
    Violation violation{frame.address(), frame.programCounter(), std::nullopt, linkOf(frame)};
    if (mode_ == Mode::Table) {
      const Sealed& entry = tables_[frame.thread()][frame.depth()];
      violation.expected = entry.link;
      if (violation.found.returnAddress == entry.token) {
        violation.found.returnAddress = entry.link.returnAddress;
      }
    }
    stop(frame, violation);
  }

  // From the damaged frame outwards, as far as the links can be trusted.
  [[nodiscard]] std::vector<std::uint64_t> backtrace(const WindowFrame& frame,
                                                     const Violation& violation) const {
    std::vector<std::uint64_t> calls{violation.programCounter};
    std::optional<Link> link = violation.expected;
    for (std::size_t depth = frame.depth();
         link && link->returnAddress != 0 && calls.size() < kMaxBacktrace;) {
      calls.push_back(link->returnAddress);
      link = depth > 0 ? tables_[frame.thread()][--depth].link
                       : open_.find(Address{link->framePointer + frame.stackBias()});
    }
    return calls;
  }

  [[gnu::cold]] void stop(const WindowFrame& frame, const Violation& violation) {
    const Link& found = violation.found;
    const std::optional<Link>& expected = violation.expected;
    const std::string function = frame.nameOf(violation.programCounter);
    std::string message = fillIn(
        "the frame of {} at {} was overwritten: found return address {} and frame pointer {}",
        {function, hex(toNumber(violation.frame)), hex(found.returnAddress),
         hex(found.framePointer)});
    std::vector<Field> details{{"function", textValue(function.substr(0, function.rfind("+0x")))},
                               {"frame", symbolValue(hex(toNumber(violation.frame)))},
                               {"found", linkValue(found)}};
    if (expected) {
      message += fillIn(", expected {} and {}",
                        {hex(expected->returnAddress), hex(expected->framePointer)});
      details.push_back({"expected", linkValue(*expected)});
    }
    Value calls{.kind = Value::Kind::List};
    for (const std::uint64_t call : backtrace(frame, violation)) {
      message += calls.fields.empty() ? "; backtrace: " : " < ";
      message += calls.fields.emplace_back("", textValue(frame.nameOf(call))).value.text;
    }
    details.push_back({"backtrace", std::move(calls)});
    report({.action = Action::Kill, .message = std::move(message), .details = std::move(details)});
    // Not kill(), whose event has no details. This hook runs inside the process.
    std::raise(SIGKILL);
    std::_Exit(128 + SIGKILL);  // the first process of a PID namespace survives that
  }

  Mode mode_ = Mode::Table;
  bool hasOwnCookie_ = false;
  bool reportsUsage_ = false;
  std::uint64_t cookie_ = 0;
  std::uint64_t tokenState_ = 0;
  std::vector<std::vector<Sealed>> tables_;  // by thread, then by depth
  Speck<std::uint32_t> cipher32_;
  Speck<std::uint64_t> cipher64_;
  OpenFrames open_;
};

}  // namespace
}  // namespace chaperone::stackghost

CHAPERONE_SUPERVISOR(chaperone::stackghost::StackGhost, "stackghost",
                     "guards the return addresses of a SPARC program")
