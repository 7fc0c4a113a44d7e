// Makes chosen calls fail, to test how a program copes.

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <system_error>

#include "chaperone/chaperone.h"

namespace {

using namespace chaperone;

std::optional<std::int64_t> parsePositive(const std::string& text) {
  std::int64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  return error == std::errc{} && stop == end && number > 0 ? std::optional(number) : std::nullopt;
}

int parseErrno(const std::string& text) {
  constexpr int kLargest = 4095;  // the C library takes any other result for a success
  if (const auto code = findErrno(text)) {
    return *code;
  }
  if (const auto number = parsePositive(text); number && *number <= kLargest) {
    return static_cast<int>(*number);
  }
  throw Error("parameter 'errno' cannot be '" + text +
              "'; use a name from errno(3), such as EIO or ENOSPC, or a number from 1 to 4095");
}

// Which of the matching calls fail.
struct Turns {
  std::int64_t first = 1;
  bool andLater = true;

  static Turns parse(const std::string& text) {
    const bool open = text.ends_with('+');
    const auto number = parsePositive(text.substr(0, text.size() - (open ? 1 : 0)));
    if (!number) {
      throw Error("parameter 'nth' cannot be '" + text +
                  "'; use 3 for only the third matching call, or 3+ for it and all later ones");
    }
    return {*number, open};
  }

  [[nodiscard]] bool include(std::int64_t turn) const {
    return andLater ? turn >= first : turn == first;
  }
};

bool namesFile(const Call& call, const Glob& glob) {
  const auto args = call.info().args;
  for (std::size_t i = 0; i < args.size(); ++i) {
    try {
      if (args[i].kind == ArgKind::Path) {
        const auto path = call.arg<Path>(i);
        if (glob.matches(path.entry()) || glob.matches(path.resolved())) {
          return true;
        }
      } else if (args[i].meaning == IntMeaning::Descriptor &&
                 glob.matches(call.arg<Integer>(i).path())) {
        return true;
      }
    } catch (const ArgumentError&) {
      continue;  // it names no file, and the kernel will say so
    }
  }
  return false;
}

class Inject final : public Supervisor {
 public:
  static constexpr std::array kParameters{
      Parameter{"calls", "", "calls and classes to fail, separated by commas (required)"},
      Parameter{"errno", "EIO", "the error, by name or number"},
      Parameter{"nth", "1+", "which matching calls fail: 3 is the third, 3+ also all later ones"},
      Parameter{"path", "", "match only calls on a path or descriptor that fits this glob"},
  };

  void configure(Setup& setup) override {
    if (setup.text("calls").empty()) {
      throw Error("parameter 'calls' is required; name the calls to fail, as in -p calls=write");
    }
    setup.setRole(Role::Intervene);
    setup.entries() = parseCallList(setup.text("calls"));
    error_ = parseErrno(setup.text("errno"));
    turns_ = Turns::parse(setup.text("nth"));
    if (!setup.text("path").empty()) {
      path_ = std::make_shared<Glob>(setup.text("path"), setup.startDirectory());
    }
  }

  void any_entry(Call& call) override {
    if (call.isRecheck() || (path_ && !namesFile(call, *path_))) {
      return;
    }
    if (turns_.include(++*matched_)) {
      abort(error_, "injected at matching call " + std::to_string(*matched_));
    }
  }

 private:
  int error_ = EIO;
  Turns turns_;
  std::shared_ptr<const Glob> path_;  // not copied at each fork
  Shared<std::int64_t> matched_;
};

}  // namespace

CHAPERONE_SUPERVISOR(Inject, "inject", "makes chosen calls fail, to test how a program copes")
